#include "baton/apps/engines/engines.h"

namespace baton::engines {

Result RunEcho(const Request& request) {
  if (!request.schema.is_null()) {
    return Result::Failed("the echo engine cannot honour a `schema`", Effect::kNone);
  }
  const JsonDoc input = request.input.Doc();
  const JsonView prompt = input.root()["query"];
  Result result = Result::Completed(
      JsonObject().Set("answer", prompt.is_string() ? JsonText(prompt) : request.input).Done());
  result.usage = Usage{.cost_usd = 0};
  result.steps = 0;
  return result;
}

}  // namespace baton::engines
