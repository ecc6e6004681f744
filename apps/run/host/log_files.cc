#include "baton/apps/run/host/log_files.h"

#include <sys/stat.h>

#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "baton/base/file_util.h"
#include "baton/base/posix_io.h"

namespace baton::run {
namespace {

// Maps a pipe, as /proc names it, to the descriptor directory of each process whose stdin it is.
using PipeReaders = std::multimap<std::string, std::string>;

PipeReaders FindPipeReaders() {
  PipeReaders readers;
  for (const std::string& name : ListDir("/proc")) {
    if (!absl::ascii_isdigit(name[0])) continue;
    const std::string directory = "/proc/" + name + "/fd/";
    const std::string target = posix::ReadLink(directory + "0").value_or("");
    if (target.starts_with("pipe:")) readers.emplace(target, directory);
  }
  return readers;
}

}  // namespace

std::vector<std::string> FindLogFiles() {
  std::vector<std::string> files;
  std::optional<PipeReaders> readers;
  for (std::vector<std::string> links = {"/proc/self/fd/1", "/proc/self/fd/2"}; !links.empty();) {
    const std::string link = std::move(links.back());
    links.pop_back();
    // The permissions of such a link are the descriptor's access mode.
    struct stat info = {};
    if (lstat(link.c_str(), &info) != 0 || (info.st_mode & S_IWUSR) == 0 ||
        stat(link.c_str(), &info) != 0)
      continue;
    const std::string target = posix::ReadLink(link).value_or("");
    if (S_ISREG(info.st_mode)) files.push_back(target);
    if (!S_ISFIFO(info.st_mode)) continue;
    if (!readers) readers = FindPipeReaders();
    while (const auto reader = readers->extract(target)) {
      for (const std::string& name : ListDir(reader.mapped()))
        links.push_back(reader.mapped() + name);
    }
  }
  return files;
}

}  // namespace baton::run
