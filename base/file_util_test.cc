#include "baton/base/file_util.h"

#include <fcntl.h>

#include "baton/base/testing/testing.h"

namespace baton {
namespace {

TEST(FileUtil, WriteReplacesAndLeavesNoSibling) {
  const TestDirectory dir;
  dir.Write("a b/é", "old");
  ASSERT_THAT(WriteFile(dir.Path("a b/é"), "new", Durability::kSynced), IsOk());
  EXPECT_EQ(dir.Read("a b/é"), "new");
  EXPECT_THAT(ListDir(dir.Path("a b")), testing::ElementsAre("é"));
}

TEST(FileUtil, ErrorsNameThePath) {
  const TestDirectory dir;
  EXPECT_THAT(ReadFile(dir.Path("missing")), FailsWith("missing"));
  EXPECT_THAT(ReadFile(dir.Write("long", "12345"), 4), FailsWith("long: over the limit of 4"));
  EXPECT_THAT(MakeDirs(dir.Path("long/sub")), FailsWith("long/sub"));
}

TEST(FileUtil, ALockLastsUntilItsDescriptorCloses) {
  const TestDirectory dir;
  const std::string path = dir.Path("lock");
  Fd first = GetValueOrDie(Open(path, O_RDWR | O_CREAT));
  EXPECT_FALSE(GetValueOrDie(IsLocked(path)));
  ASSERT_TRUE(GetValueOrDie(TryLock(first.get())));
  EXPECT_TRUE(GetValueOrDie(IsLocked(path)));
  EXPECT_FALSE(GetValueOrDie(TryLock(GetValueOrDie(Open(path, O_RDWR | O_CREAT)).get())));
  first.Close();
  EXPECT_FALSE(GetValueOrDie(IsLocked(path)));
}

TEST(FileUtil, LockFailureIsAnErrorAndNotContention) {
  EXPECT_THAT(TryLock(-1), FailsWith("cannot lock: Bad file descriptor"));
}

}  // namespace
}  // namespace baton
