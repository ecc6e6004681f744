// The handoff role: the suite is the script that a host launches.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "baton/base/file_util.h"
#include "baton/base/installation.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/conformance/expectation.h"
#include "baton/conformance/roles/roles.h"
#include "baton/conformance/subject_process.h"
#include "baton/contract/wire.h"
#include "baton/handoff/handoff.h"
#include "baton/runner/runner.h"

namespace baton::conformance {
namespace {

std::string CheckWritable(const std::string& path) {
  if (path.empty()) return "ok";
  const absl::StatusOr<Fd> file = Open(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK);
  // An empty write leaves the host's file as it is, and still fails on what takes no data.
  const absl::Status status = !file.ok()                      ? file.status()
                              : write(file->get(), "", 0) < 0 ? ErrnoError("cannot write ", path)
                                                              : absl::OkStatus();
  return status.ok() ? "ok" : std::string(status.message());
}

// Any well-formed result is an answer, since the suite cannot know what the engine can do.
std::string AskEngine(const Handoff& handoff, const Json& request, const std::string& directory) {
  ProcessRunner runner(handoff);
  EngineCommand engine = runner.engine();
  engine.deadline = absl::Seconds(12);
  engine.grace = absl::Seconds(1);
  const Launch launch{.id = runner.NextId().value_or(""), .directory = directory};
  const absl::StatusOr<Outcome> outcome = runner.With(engine).Run(
      {std::string(Str(request["kind"])), JsonText::Of(request["input"]), "probe"}, launch, {});
  const bool answered = outcome.ok() && outcome->kind != Outcome::Kind::kTimedOut &&
                        ReadResult(launch.id, GetResultPath(directory)).ok();
  return answered ? "ok" : outcome.value_or(Outcome()).Describe();
}

absl::Status LaunchHost(TestContext& context, const Options& options, int index, bool resume,
                        bool crash) {
  // Runs that are at once are of different scripts; others are of the same.
  const std::string name = absl::StrCat("script-", context.spec.launches().at_once() ? index : 0);
  const std::string script = context.GetPath(name);
  const std::string ready = context.GetPath(name + ".ready");
  const std::string request =
      context.spec.launches().ask_engine() ? Dump(MakeValidRequest(options)) : "";
  ABSL_RETURN_IF_ERROR(WriteFile(
      script,
      absl::StrCat(
          "#!/bin/sh\n",
          ShellJoin({GetBatonPath(), "conform", "probe", context.GetPath("probes"), request}),
          crash ? absl::StrCat("\necho >", ShellQuote(ready), "; exec sleep 60\n") : "\n")));
  chmod(script.c_str(), 0700);
  const std::string state =
      context.GetPath(resume || index == 0 ? "state-0" : absl::StrCat("state-", index));
  ABSL_RETURN_IF_ERROR(MakeDirs(state));
  const ReadySignal running(ready);
  SubjectRun run{.argv = options.command,
                 .env_changes = {"BATON_CONFORM_DIR=" + state, "TMPDIR=" + context.directory,
                                 "XDG_STATE_HOME=" + context.GetPath("state"),
                                 resume ? "BATON_CONFORM_RESUME=1" : "BATON_CONFORM_RESUME"},
                 .trigger = running.token(),
                 .signal = SIGKILL};
  run.argv.push_back(script);
  return RunSubject(context, run).status();
}

// The child ids that two handoffs share, judged by the ends of their blocks.
Json ListSharedIds(const Json& probes) {
  Json shared = Json::array();
  for (const Json& a : probes) {
    for (const Json& b : probes) {
      if (&a >= &b || !a.contains("first") || !b.contains("first")) continue;
      const auto id = [](const Json& probe, const Json& n) {
        return absl::StrReplaceAll(Str(probe["child_id"]), {{"{n}", Dump(n)}});
      };
      const Json& n = std::max(a["first"], b["first"]);
      if (n <= std::min(a["last"], b["last"]) && id(a, n) == id(b, n)) shared.push_back(id(a, n));
    }
  }
  return shared;
}

}  // namespace

int ProbeHandoff(const std::string& out, const std::string& request) {
  const absl::StatusOr<std::optional<Handoff>> handoff = Handoff::FromEnvironment();
  Json observed = {{"handoff", !handoff.ok() ? handoff.status().message()
                               : *handoff    ? "ok"
                                             : "WORKFLOW_HOST is not set"}};
  if (handoff.ok() && *handoff) {
    const Coordinates& host = (*handoff)->coordinates();
    const bool enterable = host.cwd.empty() || access((host.cwd + "/.").c_str(), X_OK) == 0;
    observed.update({{"child_id", host.child_id},
                     {"first", host.ids.first},
                     {"last", host.ids.first + (host.ids.count - 1)},
                     {"journal", CheckWritable(host.journal)},
                     {"events", CheckWritable(host.events)},
                     {"cwd", enterable ? "ok" : "cannot enter " + host.cwd}});
    if (const absl::StatusOr<Json> asked = ParseJson(request); asked.ok()) {
      observed["engine"] = AskEngine(**handoff, *asked, out + ".launch");
    }
  }
  const absl::StatusOr<Fd> file = Open(out, O_WRONLY | O_CREAT | O_APPEND);
  return file.ok() && WriteAll(file->get(), Dump(observed) + "\n").ok() ? 0 : 1;
}

absl::Status RunHandoffCase(TestContext& context, const Options& options) {
  const HostLaunches& plan = context.spec.launches();
  std::vector<std::future<absl::Status>> launches;
  launches.reserve(plan.count());
  for (int i = 0; i < plan.count(); ++i) {
    launches.push_back(
        std::async(plan.at_once() ? std::launch::async : std::launch::deferred, [&, i] {
          return LaunchHost(context, options, i, i > 0 && (plan.crash() || plan.resume()),
                            i == 0 && plan.crash());
        }));
  }
  for (std::future<absl::Status>& launch : launches) {
    ABSL_RETURN_IF_ERROR(launch.get());
  }
  const Json probes = ParseJsonLines(context.ReadText("probes"));
  for (const Json& probe : probes) context.Log("script", Dump(probe));
  const auto usable = [](const Json& probe) { return Get(probe, "handoff") == "ok"; };
  context.observed = {{"script", probes},
                      {"handoffs", std::count_if(probes.begin(), probes.end(), usable)},
                      {"shared_ids", ListSharedIds(probes)}};
  return absl::OkStatus();
}

}  // namespace baton::conformance
