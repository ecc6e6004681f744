// The engine role: the suite is the runner.

#include <sys/inotify.h>
#include <unistd.h>

#include <set>

#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "baton/base/clock.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/conformance/expectation.h"
#include "baton/conformance/roles/roles.h"
#include "baton/conformance/subject_process.h"
#include "baton/contract/wire.h"

namespace baton::conformance {
namespace {

constexpr char kResultName[] = "result.json";
constexpr double kGracePeriodSeconds = 5;

// Returns one word for each time that the result was "renamed" from a sibling, "moved" from another
// directory or "written" in place.
Json ListArrivals(const Fd& watch) {
  Json arrivals = Json::array();
  std::set<uint32_t> sibling_cookies;
  alignas(inotify_event) char buffer[16 << 10];
  for (ssize_t size = 0; (size = read(watch.get(), buffer, sizeof buffer)) > 0;) {
    for (const char* position = buffer; position < buffer + size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(position);
      position += sizeof *event + event->len;
      if ((event->mask & IN_MOVED_FROM) != 0) {
        sibling_cookies.insert(event->cookie);
      } else if (event->len > 0 && event->name == std::string_view(kResultName)) {
        arrivals.push_back((event->mask & IN_MOVED_TO) == 0          ? "written"
                           : sibling_cookies.contains(event->cookie) ? "renamed"
                                                                     : "moved");
      }
    }
  }
  return arrivals;
}

// The members are in the contract's order, on which shell engines rely.
std::string MakeRequestLine(const Options& options, const EngineRun& run) {
  if (run.has_raw()) return run.raw().empty() ? "" : run.raw() + "\n";
  const Json request = MakeValidRequest(options);
  const JsonDoc changes =
      JsonDoc::Parse(SubstitutePaths(run.change(), {{"padding", std::string(2'000'000, 'x')}}))
          .value_or(JsonDoc());
  JsonObject line;
  for (const char* key : {"version", "request_id", "kind", "input"}) {
    const JsonView change = changes.root()[key];
    if (!changes.root()["omit"].Is(key))
      line.Set(key, change.exists() ? JsonText(change) : JsonText::Of(request[key]));
  }
  changes.root().ForEachMember([&](JsonView key, JsonView value) {
    if (!request.contains(key.Str()) && !key.Is("omit")) line.Set(key.Str(), JsonText(value));
  });
  return line.Line();
}

absl::Status RunRequest(TestContext& context, const Options& options, const EngineRun& run) {
  const std::string line = MakeRequestLine(options, run);
  const Json request = ParseJson(line).value_or(MakeValidRequest(options));
  const std::string id(Str(Get(request, "request_id")));
  const std::string directory = context.GetPath(run.as());
  const std::string path = absl::StrCat(directory, "/", kResultName);
  ABSL_RETURN_IF_ERROR(MakeDirs(directory));
  const Fd watch(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  if (inotify_add_watch(watch.get(), directory.c_str(), IN_MOVE | IN_CREATE | IN_MODIFY) < 0)
    return ErrnoError("cannot watch ", directory);
  const size_t first_size = run.split() ? line.size() / 2 : line.size();
  SubjectRun subject{.argv = options.command,
                     .input = line.substr(0, first_size),
                     .keep_stdin_open = !run.close_input(),
                     .delayed_input = line.substr(first_size)};
  const Json kind = MakeValidRequest(options)["kind"];
  for (std::string& word : subject.argv) {
    absl::StrReplaceAll({{"{kind}", Str(kind)}, {"{child}", id}, {"{result_file}", path}}, &word);
  }
  const absl::Duration start = GetMonotonicTime();
  ABSL_ASSIGN_OR_RETURN(Json observed, RunSubject(context, subject));
  const double seconds = absl::ToDoubleSeconds(GetMonotonicTime() - start);
  // A request called "start" does no work, and so shows how long the program takes to start.
  const Json& start_seconds = Get(context.observed, "start", "seconds");
  if (start_seconds.is_number())
    observed["within_grace"] = seconds < kGracePeriodSeconds + start_seconds.get<double>() + 1;
  const std::string text = ReadFile(path, kMaxResultBytes).value_or("");
  context.Log("result", text);
  const absl::Status status = ReadResult(id, path).status();
  observed.update({{"seconds", seconds},
                   {"arrivals", ListArrivals(watch)},
                   {"files", ListDir(directory)},
                   {"verdict", status.ok()                ? "well-formed"
                               : absl::IsNotFound(status) ? "no result"
                                                          : status.message()}});
  if (status.ok()) observed["result"] = ParseJson(StripBom(text)).value_or(Json());
  context.observed[run.as()] = std::move(observed);
  return absl::OkStatus();
}

}  // namespace

Json MakeValidRequest(const Options& options) {
  return {{"version", 1},
          {"request_id", "conform-7"},
          {"kind", options.kind.empty() ? "echo" : options.kind},
          {"input",
           ParseJson(options.input).value_or(ToJson(PromptInput("Answer with the word: ready")))}};
}

absl::Status RunEngineCase(TestContext& context, const Options& options) {
  for (const EngineRun& run : context.spec.request()) {
    ABSL_RETURN_IF_ERROR(RunRequest(context, options, run));
  }
  return absl::OkStatus();
}

}  // namespace baton::conformance
