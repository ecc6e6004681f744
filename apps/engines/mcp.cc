#include "baton/apps/engines/mcp.h"

#include "absl/strings/str_cat.h"

namespace baton::engines {
namespace {

// Returns the command as a command line, as far as it is known.
std::vector<std::string> ListCommandWords(const Json& arguments) {
  if (const Json& command = Get(arguments, "command"); command.is_string())
    return {"sh", "-c", std::string(Str(command))};
  if (!Get(arguments, "executable").is_string()) return {};
  std::vector<std::string> words = {std::string(Str(Get(arguments, "executable")))};
  for (const Json& word : Get(arguments, "args")) words.emplace_back(Str(word));
  return words;
}

Result RunCommand(const Request& request, const std::stop_token& stop,
                  const remote::ReplyReader& reader) {
  const Json input = ToJson(request.input);
  const Json& arguments = Get(input, "arguments");
  if (!request.schema.is_null()) {
    return Result::Failed("the mcp engine cannot honour a `schema`", Effect::kNone);
  }
  if (!Get(input, "url").is_string() || !Get(input, "tool").is_string() || !arguments.is_object()) {
    return Result::Failed("the input needs `url`, `tool` and `arguments`", Effect::kNone);
  }
  const auto client = remote::ConnectToServer(std::string(Str(input["url"])),
                                              std::string(Str(Get(input, "token_file"))));
  if (!client.ok()) return Result::Failed(std::string(client.status().message()), Effect::kNone);

  const remote::RemoteClient server(**client, reader);
  const execution_view::Reading reading =
      server.AwaitCompletion(server.DispatchCommand(Str(input["tool"]), arguments, stop),
                             absl::InfiniteDuration(), arguments, stop);
  JsonObject json;
  json.Set("exit_code", reading.exit_code).SetUnlessEmpty("job_id", reading.job_id);
  const JsonText evidence = json.Set("details", reading.details).Done();
  if (reading.outcome == execution_view::Outcome::kPassed) return Result::Completed(evidence);
  if (stop.stop_requested()) return Result::Interrupted();
  return Result::Failed(absl::StrCat(remote::DescribeReading(reading), "\n", evidence.str()),
                        remote::GetEffect(reading, ListCommandWords(arguments)));
}

}  // namespace

Result RunMcp(const Request& request, const std::stop_token& stop,
              const remote::ReplyReader& reader) {
  Result result = RunCommand(request, stop, reader);
  result.usage = Usage{.cost_usd = 0};
  return result;
}

}  // namespace baton::engines
