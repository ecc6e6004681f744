#include "baton/apps/run/protocol/client_protocol.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "baton/apps/run/protocol/wire_codec.h"
#include "baton/base/posix_io.h"

namespace baton::run {

StreamInfo StreamInfo::Of(int fd) {
  struct stat info = {};
  if (fstat(fd, &info) != 0) return {};
  if (S_ISCHR(info.st_mode)) {
    if (info.st_rdev == makedev(1, 3)) return {};
    return {isatty(fd) != 0 ? Kind::kTerminal : Kind::kOther, info.st_rdev};
  }
  const Kind kind = S_ISFIFO(info.st_mode)   ? Kind::kPipe
                    : S_ISSOCK(info.st_mode) ? Kind::kSocket
                    : S_ISREG(info.st_mode)  ? Kind::kFile
                                             : Kind::kOther;
  return {kind, info.st_dev, info.st_ino};
}

Expected<> SaveCommandResult(const std::string& path, const CommandResult& result) {
  BATON_RETURN_IF_UNEXPECTED(posix::MakeDirs(posix::GetDirName(path), Durability::kCached));
  return posix::WriteFile(path, EncodeMessage(result), Durability::kCached);
}

}  // namespace baton::run
