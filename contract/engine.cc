#include "baton/contract/engine.h"

#include <unistd.h>

#include <cstdio>
#include <print>

#include "baton/base/deadline.h"
#include "baton/base/file_util.h"
#include "baton/base/line_reader.h"
#include "baton/base/process/stop_on_signal.h"
#include "baton/base/status.h"
#include "baton/base/thread_group.h"

namespace baton {
namespace {

Result HandleRequest(const EngineOptions& options, const Engine& engine, JsonView document,
                     LineReader& input, const std::stop_token& signalled) {
  const absl::StatusOr<Request> request = DecodeRequest(document);
  if (!request.ok()) return Result::Failed(std::string(request.status().message()), Effect::kNone);
  if (!request->schema.is_null() && !options.honours_schema) {
    return Result::Failed("this engine cannot honour a `schema`", Effect::kNone);
  }
  StopScope scope(signalled);
  const std::optional<std::jthread> watcher = StartThread([&](const std::stop_token& done) {
    while (input.Next(Deadline::Never(), done).value_or(std::nullopt)) {
    }
    scope.Stop();
  });
  if (!watcher) return Result::Failed("cannot create a thread", Effect::kNone);
  return engine(*request, scope.token());
}

absl::Status ReadAndHandleRequest(const EngineOptions& options, const Engine& engine) {
  ABSL_ASSIGN_OR_RETURN(const StopOnSignal signals, ToStatus(StopOnSignal::Create()));
  LineReader input(STDIN_FILENO);
  ABSL_ASSIGN_OR_RETURN(const std::optional<Line> line,
                        input.Next(Deadline::Never(), signals.token()));
  if (!line) return InvalidError("there is no request on stdin");
  const absl::StatusOr<JsonDoc> document = JsonDoc::Parse(line->text, 2 * kMaxJsonDepth);
  if (!document.ok()) return AnnotateStatus("the request", document.status());
  const std::optional<std::string> id = document->root()["request_id"].String();
  if (!id) return InvalidError("the request has no `request_id`");
  Result result = HandleRequest(options, engine, document->root(), input, signals.token());
  // Work that never began is known to have cost nothing.
  if (result.effect == Effect::kNone && !result.usage) result.usage = Usage{.cost_usd = 0};
  const std::string text = EncodeResult(*id, result);
  return options.result_file.empty() ? WriteAll(STDOUT_FILENO, text)
                                     : WriteFile(options.result_file, text);
}

}  // namespace

int ServeRequest(const EngineOptions& options, const Engine& engine) {
  const absl::Status status = ReadAndHandleRequest(options, engine);
  if (status.ok()) return 0;
  std::println(stderr, "engine: {}", status.message());
  return 1;
}

}  // namespace baton
