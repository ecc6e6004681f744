#include "baton/runner/runner.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <filesystem>
#include <mutex>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "baton/base/file_util.h"
#include "baton/base/mutex.h"
#include "baton/base/status.h"
#include "baton/contract/wire.h"
#include "baton/runner/child.h"
#include "baton/sidecar/follower.h"
#include "baton/sidecar/sidecar.h"

namespace baton {
namespace {

ChildStatus ToChildStatus(Outcome::Kind kind) {
  switch (kind) {
    case Outcome::Kind::kFinished:
      return ChildStatus::kCaptured;
    case Outcome::Kind::kNoReport:
      return ChildStatus::kNoReport;
    case Outcome::Kind::kMaxSteps:
      return ChildStatus::kMaxSteps;
    case Outcome::Kind::kContextYield:
      return ChildStatus::kContextYield;
    case Outcome::Kind::kTimedOut:
      return ChildStatus::kTimedOut;
    case Outcome::Kind::kSkipped:
    case Outcome::Kind::kFailed:
      break;
  }
  return ChildStatus::kFailed;
}

ChildFinished MakeFinishEvent(const std::string& id, const Outcome& outcome) {
  const Attempt attempt = outcome.attempt.value_or(Attempt());
  return {id, ToChildStatus(outcome.kind), attempt.steps, attempt.tokens(), attempt.unaccounted};
}

ChildFinished MakeFinishEvent(const std::string& id, const absl::Status& reason) {
  return {.child = id,
          .status = absl::IsCancelled(reason) ? ChildStatus::kCancelled : ChildStatus::kFailed,
          .unaccounted = absl::StrCat("no result was read: ", reason.message())};
}

bool IsEmptyDirectory(const std::string& path) {
  std::error_code error;
  return std::filesystem::directory_iterator(path, error) ==
             std::filesystem::directory_iterator() &&
         !error;
}

EngineCommand GetEngineCommand(const Coordinates& host) {
  EngineCommand engine{.argv = host.child_args, .cwd = host.cwd, .deadline = host.deadline};
  engine.argv.insert(engine.argv.begin(), host.exe);
  return engine;
}

}  // namespace

struct ProcessRunner::Shared {
  Sidecar sidecar;
  std::optional<Handoff> handoff;
  std::atomic<int64_t> standalone_ids = 0;
  // The pairs that a dead process left open, read at the first recovery.
  std::once_flag read_open_pairs;
  std::set<std::string> open_pairs;
  Mutex mutex;
  std::vector<std::string> spare_directories ABSL_GUARDED_BY(mutex);

  // Fails if `path` exists, since it might hold an old result.
  absl::Status MakeDirectory(const std::string& path) {
    std::string spare;
    if (const MutexLock lock(mutex); !spare_directories.empty()) {
      spare = std::move(spare_directories.back());
      spare_directories.pop_back();
    }
    if (!spare.empty() &&
        renameat2(AT_FDCWD, spare.c_str(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE) == 0) {
      if (IsEmptyDirectory(path)) return absl::OkStatus();
      RemoveTree(path);
    }
    return mkdir(path.c_str(), 0700) == 0 ? absl::OkStatus()
                                          : ErrnoError("cannot create the directory ", path);
  }
};

ProcessRunner::ProcessRunner(EngineCommand engine, std::string events)
    : engine_(std::move(engine)), shared_(new Shared{.sidecar = Sidecar(std::move(events))}) {}

ProcessRunner::ProcessRunner(const Handoff& handoff)
    : ProcessRunner(GetEngineCommand(handoff.coordinates()), handoff.coordinates().events) {
  shared_->handoff = handoff;
}

ProcessRunner ProcessRunner::With(EngineCommand engine) const {
  ProcessRunner copy = *this;
  copy.engine_ = std::move(engine);
  return copy;
}

std::optional<std::string> ProcessRunner::NextId() {
  if (shared_->handoff) return shared_->handoff->TakeChildId();
  return absl::StrCat("cr-", ++shared_->standalone_ids);
}

absl::StatusOr<Outcome> ProcessRunner::Run(const Call& call, const Launch& launch,
                                           const std::stop_token& stop) {
  if (stop.stop_requested()) return absl::CancelledError("cancelled");
  Launch named = launch;
  if (named.id.empty()) {
    std::optional<std::string> id = NextId();
    if (!id) return Outcome::OutOfIds();
    named.id = *std::move(id);
  }
  AnnounceStart(call, named.id);
  std::optional<absl::StatusOr<TempDir>> temporary;
  absl::Status created;
  if (named.directory.empty()) {
    created = temporary.emplace(TempDir::Make()).status();
    // Nothing can recover such a launch, so it needs no lock.
    if (created.ok()) named = {.id = named.id, .directory = (*temporary)->path()};
  } else {
    created = shared_->MakeDirectory(named.directory);
  }
  absl::StatusOr<Outcome> outcome = created.ok() ? RunChild(engine_, call, named, stop)
                                                 : MakeLaunchFailure(named.id, created.message());
  AnnounceEnd(named.id, outcome);
  return outcome;
}

std::optional<Attempt> ProcessRunner::ReadUsage(const Launch& launch) {
  if (launch.directory.empty()) return std::nullopt;
  absl::StatusOr<Result> result = ReadResult(launch.id, GetResultPath(launch.directory));
  return result.ok() ? ToOutcome(launch.id, *std::move(result)).attempt : std::nullopt;
}

void ProcessRunner::Release(const Launch& launch) {
  if (unlink(GetResultPath(launch.directory).c_str()) != 0) return Runner::Release(launch);
  const MutexLock lock(shared_->mutex);
  shared_->spare_directories.push_back(launch.directory);
}

void ProcessRunner::AnnounceStart(const Call& call, const std::string& id) const {
  shared_->sidecar.Write(ChildStarted{id, call.kind, call.label});
}

void ProcessRunner::AnnounceEnd(const std::string& id,
                                const absl::StatusOr<Outcome>& outcome) const {
  shared_->sidecar.Write(outcome.ok() ? MakeFinishEvent(id, *outcome)
                                      : MakeFinishEvent(id, outcome.status()));
}

void ProcessRunner::AnnounceRecovery(const std::string& id,
                                     const std::optional<Outcome>& outcome) const {
  std::call_once(shared_->read_open_pairs,
                 [&] { shared_->open_pairs = UnfinishedChildren(shared_->sidecar.path()); });
  if (!shared_->open_pairs.contains(id)) return;
  AnnounceEnd(
      id, outcome ? absl::StatusOr<Outcome>(*outcome) : absl::AbortedError("its runner crashed"));
}

absl::StatusOr<std::optional<Outcome>> ProcessRunner::Recover(const Call& /*call*/,
                                                              const Launch& launch,
                                                              const std::stop_token& stop) {
  ABSL_ASSIGN_OR_RETURN(std::optional<Outcome> outcome, RecoverChild(engine_, launch, stop));
  AnnounceRecovery(launch.id, outcome);
  return outcome;
}

std::string GetResultPath(const std::string& directory) { return directory + "/result.json"; }

}  // namespace baton
