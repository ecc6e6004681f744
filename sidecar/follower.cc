#include "baton/sidecar/follower.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <filesystem>

#include "baton/base/deadline.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/sidecar/sidecar.h"

namespace baton {

absl::StatusOr<std::optional<std::string>> Follower::ReadLine() {
  if (!reader_) {
    if (!PathExists(path_)) return std::nullopt;
    ABSL_ASSIGN_OR_RETURN(file_, Open(path_, O_RDONLY));
    lseek(file_.get(), static_cast<off_t>(offset_), SEEK_SET);
    reader_.emplace(file_.get());
  }
  while (true) {
    ABSL_ASSIGN_OR_RETURN(const std::optional<Line> line, reader_->NextWhole());
    if (!line) return std::nullopt;
    if (!IsBlank(line->text)) return std::string(line->text);
  }
}

absl::StatusOr<std::optional<std::string>> Follower::Next(absl::Duration wait,
                                                          const std::stop_token& stop) {
  const Deadline deadline = Deadline::After(wait);
  while (true) {
    ABSL_ASSIGN_OR_RETURN(std::optional<std::string> line, ReadLine());
    if (line || deadline.HasExpired() || stop.stop_requested()) return line;
    if (changes_.valid()) {
      WaitReadable(changes_.get(), deadline, stop);
      char events[4096];
      std::ignore = read(changes_.get(), events, sizeof events);
      continue;
    }
    // The loop reads again before it waits, in case a line came before the watch began.
    const std::string directory = GetDirName(GetAbsolutePath(path_));
    Fd changes(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    if (!changes.valid() || inotify_add_watch(changes.get(), directory.c_str(),
                                              IN_CREATE | IN_MOVED_TO | IN_MODIFY) < 0) {
      return ErrnoError("cannot watch ", directory);
    }
    changes_ = std::move(changes);
  }
}

std::set<std::string> UnfinishedChildren(const std::string& path) {
  std::set<std::string> children;
  // Reading a pipe would take events from its real reader.
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return children;
  Follower follower(path);
  while (const std::optional<std::string> line = follower.Next().value_or(std::nullopt)) {
    const std::optional<SidecarEvent> event = ParseSidecarLine(*line);
    if (!event) continue;
    if (const auto* started = std::get_if<ChildStarted>(&*event)) children.insert(started->child);
    if (const auto* finished = std::get_if<ChildFinished>(&*event)) children.erase(finished->child);
  }
  return children;
}

}  // namespace baton
