// The least that an at-most-once step can cost: `floor_client PROGRAM` syncs an intent to
// ./journal, runs PROGRAM, and syncs its result.

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

extern char** environ;

static int AppendRecord(int journal) {
  static const char kRecord[350];
  return write(journal, kRecord, sizeof kRecord) == sizeof kRecord && fdatasync(journal) == 0;
}

int main(int argc, char** argv) {
  const int journal = open("journal", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  pid_t child = 0;
  int status = 1;
  if (argc < 2 || !AppendRecord(journal) ||
      posix_spawn(&child, argv[1], NULL, NULL, argv + 1, environ) != 0)
    return 1;
  return waitpid(child, &status, 0) == child && AppendRecord(journal) && status == 0 ? 0 : 1;
}
