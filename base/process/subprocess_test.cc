#include "baton/base/process/subprocess.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "baton/base/process/process_lock.h"
#include "baton/base/process/syscalls.h"
#include "baton/base/status.h"
#include "baton/base/testing/testing.h"

namespace baton {
namespace {

absl::StatusOr<Subprocess> Spawn(const SpawnOptions& options) {
  return ToStatus(Subprocess::Spawn(options));
}

ProcessResult RunToExit(const SpawnOptions& options) {
  return GetValueOrDie(Spawn(options)).Wait();
}

TEST(Subprocess, DistinguishesAnExitFromASignal) {
  EXPECT_EQ(RunToExit({.argv = {"sh", "-c", "exit 7"}}).ToString(), "exit status 7");
  EXPECT_EQ(RunToExit({.argv = {"sh", "-c", "kill -KILL $$"}}).ToString(), "signal SIGKILL");
}

TEST(Subprocess, ReportsWhyItCouldNotStart) {
  EXPECT_THAT(Spawn({.argv = {"no-such-program"}}), FailsWith("no-such-program: No such"));
  EXPECT_THAT(Spawn({.argv = {"true"}, .cwd = "/no/such"}), FailsWith("directory /no/such"));
  EXPECT_THAT(Spawn({.argv = {"/dev/null"}}), FailsWith("Permission denied"));
}

TEST(Subprocess, SearchesThePathAndDirectoryOfTheChild) {
  const TestDirectory directory;
  directory.Write("bin/hello", "#!/bin/sh\necho \"$A-${B-unset}\" >output");
  RunToExit({.argv = {"hello"},
             .cwd = directory.path(),
             .env = {{"PATH=bin", "A=0", "B=2"}},
             .env_changes = {"A=1", "B"}});
  EXPECT_EQ(directory.Read("output"), "1-unset\n");
}

TEST(Subprocess, PassesOtherDescriptorsOnlyToAForegroundChild) {
  const Fd inheritable(open("/dev/null", O_RDONLY));
  const std::string path = "/proc/self/fd/" + std::to_string(inheritable.get());
  EXPECT_FALSE(RunToExit({.argv = {"test", "-e", path}}).ok());
  EXPECT_TRUE(RunToExit({.argv = {"test", "-e", path}, .foreground = true}).ok());
}

TEST(Subprocess, RefusesToStartIfPidfdCallsAreDenied) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto spawn_under_filter = [](unsigned denied_syscall) {
    sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, denied_syscall, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const sock_fprog program{std::size(filter), filter};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
    const Expected<Subprocess> child = Subprocess::Spawn({.argv = {"true"}});
    if (child) _exit(0);
    _exit(ProcessResult{.kind = ProcessResult::Kind::kNotStarted, .error = child.error()}
              .GetShellExitCode());
  };
  EXPECT_EXIT(spawn_under_filter(kSysPidfdOpen), testing::ExitedWithCode(125), "");
  EXPECT_EXIT(spawn_under_filter(kSysPidfdSendSignal), testing::ExitedWithCode(125), "");
}

TEST(ProcessLock, IsHeldByTheChildAndNotByItsDescendants) {
  const TestDirectory directory;
  const Fifo gate(directory.Path("gate"));
  const Fifo never(directory.Path("never"));
  const ProcessLock lock{directory.Path("lock"), "first"};
  Subprocess child = GetValueOrDie(Spawn({.argv = {"sh", "-c", "read x <never & read x <gate"},
                                          .cwd = directory.path(),
                                          .lock = lock}));
  EXPECT_EQ(IsProcessLockHeld(lock), true);
  EXPECT_EQ(IsProcessLockHeld({lock.path, "second"}), false);
  gate.Send();
  EXPECT_EQ(WaitForProcessLock(lock, Deadline::Never(), {}), WaitResult::kReady);
  child.KillTree();
}

TEST(ProcessLock, IsHeldEvenIfTheHolderHasNoPid) {
  const TestDirectory directory;
  const ProcessLock lock{directory.Write("lock", "")};
  // F_GETLK reports no pid for an open file description lock, as for one of another namespace.
  const Fd file = GetValueOrDie(Open(lock.path, O_RDONLY));
  struct flock range = MakeLockRange(lock, F_RDLCK);
  ASSERT_EQ(fcntl(file.get(), F_OFD_SETLK, &range), 0);
  EXPECT_EQ(IsProcessLockHeld(lock), true);
  EXPECT_EQ(WaitForProcessLock(lock, Deadline::After(std::chrono::milliseconds(1)), {}),
            WaitResult::kDeadline);
}

TEST(ProcessTree, FindsOrphansByTheirMarker) {
  const TestDirectory directory;
  const Fifo pids(directory.Path("pids"));
  const Fifo never(directory.Path("never"));
  const std::string marker = "m" + std::to_string(getpid());
  RunToExit({.argv = {"sh", "-c", "env -i setsid sh -c 'echo $$ >pids; read x <never' &"},
             .cwd = directory.path(),
             .marker = marker});
  const std::string orphan = pids.Receive();

  EXPECT_TRUE(ProcessTree("m").empty());
  EXPECT_TRUE(ProcessTree(marker, {.excluded_markers = {marker}}).empty());
  ProcessTree(marker).Kill();
  EXPECT_FALSE(IsRunning(orphan));
}

}  // namespace
}  // namespace baton
