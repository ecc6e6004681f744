// The runner role: the suite is the host and the engine.

#include <algorithm>
#include <csignal>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/conformance/expectation.h"
#include "baton/conformance/roles/roles.h"
#include "baton/conformance/subject_process.h"
#include "baton/handoff/coordinates.h"

namespace baton::conformance {
namespace {

// What a case's engine is given. `reply FIELDS` writes a result, and `finish OUTPUT` a completed
// one; `note TEXT` is observed; `watch PID` asks whether a process outlives the runner; and `ready`
// has the runner signalled.
constexpr std::string_view kPrelude = R"(dir=$1 out=$2 id=$3 kind=$4
usage='"steps":4,"usage":{"prompt_tokens":90,"completion_tokens":30,"total_tokens":120,"prompt_cache_hit_tokens":0,"prompt_cache_miss_tokens":90,"cost_usd":0.25}'
reply() { printf '{"version":1,"request_id":"%s",%s}' "$id" "$1" >"$out.tmp" && mv "$out.tmp" "$out"; }
finish() { reply "\"status\":\"completed\",\"output\":$1,$usage"; }
note() { printf '%s\n' "$*" >>"$dir/notes"; }
watch() { echo "$1" >>"$dir/pids"; }
ready() { echo >"$dir/ready"; }
printf '%s\n' "$out" >>"$dir/result-files"
printf '%s\n' "$id" >>"$dir/ids"
)";
constexpr std::string_view kReadRequest = R"(head -n 1 >"$dir/request-$id"
)";

std::vector<std::string> ReadLines(const TestContext& context, std::string_view name) {
  return absl::StrSplit(context.ReadText(name), '\n', absl::SkipEmpty());
}

std::string MakeHandoffText(const TestContext& context, const RunnerRun& run, int generation) {
  if (run.has_raw_handoff()) return run.raw_handoff();
  Json handoff = {{"v", 2},
                  {"transport", "result_file"},
                  {"exe", "sh"},
                  {"child_args",
                   {context.GetPath("engine.sh"), context.directory, "{result_file}", "{child}",
                    "{kind}", "--both={kind}+{child}"}},
                  {"child_id", "run7-sr-{n}"},
                  {"ids", {5 + 100 * generation, 32}},
                  {"journal", context.GetPath("journal")},
                  {"events", context.GetPath("events")}};
  handoff.update(ParseCaseJson(run.handoff(), context.observed));
  handoff.erase(Str(Get(handoff, "omit")));
  handoff.erase("omit");
  // The case's own numbers keep their spelling.
  const JsonDoc changes =
      JsonDoc::Parse(SubstitutePaths(run.handoff(), context.observed)).value_or(JsonDoc());
  JsonObject text;
  for (const auto& [key, value] : handoff.items())
    text.Set(key,
             changes.root()[key].exists() ? JsonText(changes.root()[key]) : JsonText::Of(value));
  return text.Done().str();
}

std::string MakeJournalText(const RunnerRun& run) {
  std::string text = run.journal();
  for (Json call : ParseCaseJson(run.finished(), {}, Json::array())) {
    const Json attempt = {{"attempt_id", "earlier"},
                          {"steps_used", 0},
                          {"prompt_tokens", 0},
                          {"completion_tokens", 0}};
    const Json outcome =
        Json::array({"Finished", {{"value", Get(call, "value")}, {"attempt", attempt}}});
    call.erase("value");
    call.emplace("label", "earlier");
    call.emplace("input", Json::object());
    call.emplace("scope", "");
    absl::StrAppend(&text, Dump({{"v", 1}, {"e", {{"call", call}, {"outcome", outcome}}}}), "\n");
  }
  return text;
}

Json MakePlan(const TestContext& context, const RunnerRun& run) {
  Json plan = {{"calls", ParseCaseJson(run.calls(), {{"padding", context.observed["padding"]}},
                                       Json::array())}};
  for (Json& call : plan["calls"]) {
    call.emplace("label", call["kind"]);
    call.emplace("input", Json::object());
  }
  if (run.parallel()) plan["parallel"] = true;
  for (const std::string& name : run.extension()) plan["extensions"].push_back(name);
  return plan;
}

int64_t CountBrokenLines(const TestContext& context, std::string_view name) {
  return std::ranges::count_if(ReadLines(context, name), [](const std::string& line) {
    return !IsBlank(line) && !ParseJson(line).ok();
  });
}

int CountAlive(const TestContext& context) {
  // One that has been sent SIGKILL may take a moment to go.
  for (const Deadline limit = Deadline::After(absl::Seconds(2));;) {
    int alive = 0;
    for (const std::string& pid : ReadLines(context, "pids")) {
      const absl::StatusOr<std::string> stat = ReadFile("/proc/" + pid + "/stat");
      alive += stat.ok() && !absl::StrContains(*stat, ") Z ") ? 1 : 0;
    }
    if (alive == 0 || limit.HasExpired()) return alive;
    Wait({}, Deadline::After(absl::Milliseconds(20)));
  }
}

absl::Status RunGeneration(TestContext& context, const Options& options, const RunnerRun& run,
                           int generation) {
  for (const char* name : {"ids", "notes", "pids"}) RemoveTree(context.GetPath(name));
  ABSL_RETURN_IF_ERROR(WriteFile(context.GetPath("engine.sh"),
                                 absl::StrCat(kPrelude, run.ignores_request() ? "" : kReadRequest,
                                              run.engine().empty() ? "finish 1" : run.engine())));
  if (const std::string text = MakeJournalText(run); !text.empty()) {
    ABSL_RETURN_IF_ERROR(WriteFile(context.GetPath("journal"), text));
  }
  const std::string handoff = MakeHandoffText(context, run, generation);
  context.Log(kHandoffVariable, handoff);

  const ReadySignal ready(context.GetPath("ready"));
  int alive = 0;
  ABSL_ASSIGN_OR_RETURN(
      Json observed,
      RunSubject(context, {.argv = options.command,
                           .env_changes = {absl::StrCat(kHandoffVariable, "=", handoff),
                                           "BATON_CONFORM_MARK=inherited"},
                           .input = Dump(MakePlan(context, run)) + "\n",
                           .trigger = ready.token(),
                           .signal = run.on_ready() == RunnerRun::KILL ? SIGKILL : SIGTERM,
                           .on_exit = [&] { alive = CountAlive(context); }}));
  observed.update(ObserveRecords(context));
  observed.update(
      {{"alive", alive},
       {"notes", ReadLines(context, "notes")},
       {"journal", ToUtf8(context.ReadText("journal"))},
       {"journal_lines", ParseJsonLines(context.ReadText("journal"))},
       {"broken_lines", CountBrokenLines(context, "journal") + CountBrokenLines(context, "events")},
       {"ids", ReadLines(context, "ids")}});
  std::set<std::string> ids;
  for (const std::string& id : ReadLines(context, "ids")) {
    ids.insert(id);
    const std::string line = context.ReadText("request-" + id);
    context.Log("request", line);
    const Json request = ParseJson(line).value_or(Json());
    observed["request"][Str(Get(request, "kind"))] = request;
  }
  observed["sorted_ids"] = ids;
  const std::vector<std::string> files = ReadLines(context, "result-files");
  observed["reused_paths"] = files.size() - std::set(files.begin(), files.end()).size();
  observed["directories_left"] = std::ranges::count_if(
      files, [](const std::string& file) { return PathExists(GetDirName(file)); });
  for (const char* name : {"events", "journal"}) context.Log(name, context.ReadText(name));
  context.observed[run.as()] = std::move(observed);
  return absl::OkStatus();
}

}  // namespace

absl::Status RunRunnerCase(TestContext& context, const Options& options) {
  context.observed = {{"dir", context.directory},
                      {"cwd", GetAbsolutePath(".")},
                      {"padding", std::string(200'000, 'x')}};
  int generation = 0;
  for (const RunnerRun& run : context.spec.run()) {
    ABSL_RETURN_IF_ERROR(RunGeneration(context, options, run, generation++));
  }
  return absl::OkStatus();
}

}  // namespace baton::conformance
