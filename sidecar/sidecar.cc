#include "baton/sidecar/sidecar.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "baton/base/file_util.h"
#include "baton/base/json_doc.h"
#include "baton/base/json_text.h"

namespace baton {
namespace {

constexpr std::array<std::string_view, 7> kStatusNames = {
    "captured", "no_report", "max_steps", "context_yield", "timed_out", "failed", "cancelled"};

}  // namespace

std::string_view Name(ChildStatus status) { return kStatusNames[static_cast<size_t>(status)]; }

std::optional<SidecarEvent> ParseSidecarLine(std::string_view line) {
  const absl::StatusOr<JsonDoc> doc = JsonDoc::Parse(line);
  const JsonView json = doc.ok() ? doc->root() : JsonView();
  if (!json["child"].is_string()) return std::nullopt;
  if (json["event"].Is("agent_started")) {
    return ChildStarted{json["child"].Str(), json["kind"].Str(), json["label"].Str()};
  }
  for (size_t i = 0; i < kStatusNames.size() && json["event"].Is("agent_finished"); ++i) {
    if (!json["status"].Is(kStatusNames[i])) continue;
    return ChildFinished{json["child"].Str(), static_cast<ChildStatus>(i),
                         json["steps"].Int().value_or(0), json["tokens"].Int().value_or(0),
                         json["unaccounted"].Str()};
  }
  return std::nullopt;
}

void Sidecar::Write(const ChildStarted& event) const {
  if (path_.empty()) return;
  Append(JsonObject()
             .Set("event", "agent_started")
             .Set("child", event.child)
             .Set("kind", event.kind)
             .Set("label", event.label)
             .Line());
}

void Sidecar::Write(const ChildFinished& event) const {
  if (path_.empty()) return;
  Append(JsonObject()
             .Set("event", "agent_finished")
             .Set("child", event.child)
             .Set("status", Name(event.status))
             .Set("steps", event.steps)
             .Set("tokens", event.tokens)
             .SetUnlessEmpty("unaccounted", event.unaccounted)
             .Line());
}

void Sidecar::Append(std::string line) const {
  const MutexLock lock(mutex_);
  if (!file_.valid()) {
    // Should the path be a named pipe, these flags keep it from blocking us or raising SIGPIPE.
    file_ = Open(path_, O_RDWR | O_NONBLOCK | O_APPEND | O_CREAT).value_or(Fd());
    const off_t size = lseek(file_.get(), 0, SEEK_END);
    torn_ = size > 0 && ReadAt(file_.get(), size - 1, 1).value_or("") != "\n";
  }
  if (torn_) line.insert(0, "\n");
  // One write, so that lines from several processes do not mix.
  const ssize_t written = write(file_.get(), line.data(), line.size());
  if (written > 0) torn_ = line[written - 1] != '\n';
}

}  // namespace baton
