#include "baton/benchmarks/floors.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <map>
#include <vector>

#include "simdjson.h"

namespace baton::benchmarks {
namespace {

pid_t Spawn(const std::string& child, const std::string& result, int64_t id) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return -1;
  dprintf(ends[1], "{\"version\":1,\"request_id\":\"c-%ld\",\"kind\":\"k\",\"input\":{}}\n", id);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
  const char* argv[] = {child.c_str(), result.c_str(), nullptr};
  pid_t pid = -1;
  posix_spawn(&pid, argv[0], &actions, nullptr, const_cast<char**>(argv), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[0]);
  close(ends[1]);
  return pid;
}

}  // namespace

int64_t SpawnFloor(const std::string& child, const std::string& dir, int64_t count) {
  std::map<pid_t, std::string> running;
  int64_t answered = 0;
  for (int64_t started = 0; started < count || !running.empty();) {
    for (; started < count && running.size() < 4; ++started) {
      const std::string result = dir + "/" + std::to_string(started);
      running[Spawn(child, result, started)] = result;
    }
    const auto ended = running.extract(wait(nullptr));
    if (ended.empty()) break;
    char text[256];
    const int file = open(ended.mapped().c_str(), O_RDONLY);
    answered += read(file, text, sizeof text) > 0 ? 1 : 0;
    close(file);
  }
  return answered;
}

int64_t SyncFloor(const std::string& path, int64_t count) {
  const std::string line = std::string(299, 'x') + "\n";
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  int64_t synced = 0;
  while (synced < count && write(file, line.data(), line.size()) > 0 && fdatasync(file) == 0)
    ++synced;
  close(file);
  return synced;
}

int64_t ParseFloor(const std::string& journal) {
  constexpr size_t kChunk = 256 << 10;
  std::vector<char> buffer(kChunk + simdjson::SIMDJSON_PADDING);
  simdjson::dom::parser parser;
  const int file = open(journal.c_str(), O_RDONLY);
  int64_t entries = 0;
  size_t kept = 0;
  for (ssize_t count = 0; (count = read(file, &buffer[kept], kChunk - kept)) > 0;) {
    std::string_view text(buffer.data(), kept + count);
    for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos;
         text.remove_prefix(end + 1)) {
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): `end` is its size
      entries += parser.parse(text.data(), end, false)["e"].is_object() ? 1 : 0;
    }
    kept = text.size();
    std::memmove(buffer.data(), text.data(), kept);
  }
  close(file);
  return entries;
}

}  // namespace baton::benchmarks
