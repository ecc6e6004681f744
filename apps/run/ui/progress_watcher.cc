#include "baton/apps/run/ui/progress_watcher.h"

#include <filesystem>
#include <optional>
#include <variant>

#include "baton/base/json_doc.h"
#include "baton/sidecar/sidecar.h"

namespace baton::run {
namespace {

// Reading anything but a regular file would consume its owner's data.
Follower FollowFromEnd(const std::string& path) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  if (!error) return Follower(path, size);
  return Follower(error == std::errc::no_such_file_or_directory ? path : "");
}

}  // namespace

ProgressWatcher::ProgressWatcher(const std::string& events_path, const std::string& progress_path,
                                 ProgressDisplay& display)
    : events_(FollowFromEnd(events_path)), progress_(progress_path), display_(display) {}

void ProgressWatcher::ShowNewEvents(absl::FunctionRef<bool()> is_host_writing) {
  if (is_host_writing()) return;
  while (const std::optional<std::string> line = progress_.Next().value_or(std::nullopt)) {
    const JsonDoc doc = JsonDoc::Parse(*line).value_or(JsonDoc());
    if (const auto title = doc.root()["phase"].String()) display_.ShowPhase(*title);
    if (const auto message = doc.root()["log"].String()) display_.ShowMessage(*message);
    if (const auto count = doc.root()["replayed"].Int()) {
      display_.ShowReplay("", *count);
      has_replay_count_ = true;
    }
  }
  while (const std::optional<std::string> line = events_.Next().value_or(std::nullopt)) {
    // Checked after the read, since the host may have started a step meanwhile.
    if (is_host_writing()) return;
    const std::optional<SidecarEvent> event = ParseSidecarLine(*line);
    if (!event) continue;
    display_.NoteAgentCall();
    if (const auto* started = std::get_if<ChildStarted>(&*event)) {
      display_.ShowStart(started->child, started->label);
    } else if (const auto* finished = std::get_if<ChildFinished>(&*event)) {
      display_.ShowEnd(
          finished->child, finished->status == ChildStatus::kCaptured ? "" : Name(finished->status),
          {.tokens = finished->tokens, .unknown_tokens = finished->unaccounted.empty() ? 0 : 1});
    }
  }
}

}  // namespace baton::run
