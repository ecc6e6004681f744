#include "baton/base/testing/testing.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "baton/base/deadline.h"

namespace baton {

std::string TestDirectory::Path(std::string_view name) const {
  return absl::StrCat(path(), "/", name);
}

std::string TestDirectory::Write(std::string_view name, std::string_view text) const {
  std::string file = Path(name);
  EXPECT_THAT(MakeDirs(GetDirName(file)), IsOk());
  EXPECT_THAT(WriteFile(file, text), IsOk());
  if (text.starts_with("#!")) chmod(file.c_str(), 0700);
  return file;
}

std::string TestDirectory::Read(std::string_view name) const {
  return ReadFile(Path(name)).value_or("");
}

std::vector<std::string> TestDirectory::Lines(std::string_view name) const {
  return absl::StrSplit(Read(name), '\n', absl::SkipEmpty());
}

Fifo::Fifo(std::string path) : path_(std::move(path)) {
  EXPECT_EQ(mkfifo(path_.c_str(), 0600), 0);
  // Open both ways, so that neither side's open waits for the other.
  fd_ = GetValueOrDie(Open(path_, O_RDWR));
}

void Fifo::Send(std::string_view line) const {
  EXPECT_THAT(WriteAll(fd_.get(), absl::StrCat(line, "\n")), IsOk());
}

std::string Fifo::Receive() const {
  const Deadline deadline = Deadline::After(std::chrono::seconds(30));
  std::string line;
  for (char c = 0;
       WaitReadable(fd_.get(), deadline) == WaitResult::kReady && read(fd_.get(), &c, 1) == 1;
       line += c) {
    if (c == '\n') return line;
  }
  ADD_FAILURE() << "timed out reading " << path_;
  return line;
}

bool IsRunning(std::string_view pid) {
  EXPECT_FALSE(pid.empty());
  const absl::StatusOr<std::string> stat = ReadFile(absl::StrCat("/proc/", pid, "/stat"));
  return stat.ok() && !absl::StrContains(*stat, ") Z ") && !absl::StrContains(*stat, ") X ");
}

}  // namespace baton
