#include "baton/apps/run/client/invocation.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <string_view>

#include "baton/base/posix_io.h"

namespace baton::run {
namespace {

using enum StreamInfo::Kind;

// Programs that run one command with their own stdin, and do not read it.
constexpr std::string_view kWrappers[] = {"doas", "flock", "strace", "sudo", "time", "timeout"};

bool IsStdinEmpty(StreamInfo::Kind kind) {
  int buffered_size = 0;
  if (ioctl(STDIN_FILENO, FIONREAD, &buffered_size) != 0 || buffered_size != 0) return false;
  pollfd hangup{.fd = STDIN_FILENO, .events = POLLRDHUP};
  return kind == kFile || poll(&hangup, 1, 0) > 0;
}

bool IsStdinShared(const StreamInfo& in) {
  // dash redirects in the parent, so only the offset shows whether a loop has read from a file.
  if (in.kind == kFile) return lseek(STDIN_FILENO, 0, SEEK_CUR) > 0;
  std::optional<ProcessInfo> caller = ReadProcessInfo(getppid());
  while (caller && std::ranges::contains(kWrappers, caller->name))
    caller = ReadProcessInfo(caller->parent_pid);
  struct stat info = {};
  return caller &&
         stat(("/proc/" + std::to_string(caller->id.pid) + "/fd/0").c_str(), &info) == 0 &&
         info.st_dev == in.device && info.st_ino == in.inode;
}

}  // namespace

Expected<Invocation> DescribeInvocation(std::vector<std::string> arguments) {
  char directory[PATH_MAX];
  if (getcwd(directory, sizeof directory) == nullptr) {
    return MakeSystemError(errno, "cannot determine the working directory");
  }
  Invocation invocation{.arguments = std::move(arguments),
                        .environment = GetEnvironment(),
                        .working_directory = directory,
                        .in = StreamInfo::Of(STDIN_FILENO),
                        .out = StreamInfo::Of(STDOUT_FILENO),
                        .err = StreamInfo::Of(STDERR_FILENO)};
  if (const StreamInfo::Kind kind = invocation.in.kind;
      kind == kPipe || kind == kSocket || kind == kFile) {
    invocation.stdin_is_empty = IsStdinEmpty(kind);
    invocation.stdin_is_shared = !invocation.stdin_is_empty && IsStdinShared(invocation.in);
  }
  if (invocation.in.kind == kFile)
    invocation.stdin_path = posix::ReadLink("/proc/self/fd/0").value_or("");
  if (invocation.out.kind == kFile)
    invocation.stdout_path = posix::ReadLink("/proc/self/fd/1").value_or("");
  return invocation;
}

}  // namespace baton::run
