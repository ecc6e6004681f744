#include "baton/sidecar/sidecar.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "baton/base/testing/testing.h"
#include "baton/sidecar/follower.h"

namespace baton {
namespace {

using ::testing::ElementsAre;

TEST(Sidecar, WritesAPair) {
  const TestDirectory dir;
  const Sidecar sidecar(dir.Path("events"));
  sidecar.Write(ChildStarted{"run7-sr-5", "explore", "survey:api"});
  EXPECT_THAT(UnfinishedChildren(sidecar.path()), ElementsAre("run7-sr-5"));
  sidecar.Write(ChildFinished{"run7-sr-5", ChildStatus::kCaptured, 4, 120});
  EXPECT_THAT(UnfinishedChildren(sidecar.path()), ElementsAre());
  EXPECT_THAT(
      dir.Lines("events"),
      ElementsAre(
          R"({"event":"agent_started","child":"run7-sr-5","kind":"explore","label":"survey:api"})",
          R"({"event":"agent_finished","child":"run7-sr-5","status":"captured","steps":4,"tokens":120})"));
}

TEST(Sidecar, HasSevenStatusesAndSaysWhatIsUnaccounted) {
  const TestDirectory dir;
  const Sidecar sidecar(dir.Path("events"));
  for (int i = 0; i < 7; ++i) {
    sidecar.Write(ChildFinished{.status = static_cast<ChildStatus>(i), .unaccounted = "a\nb"});
  }
  std::vector<std::string_view> names;
  for (const std::string& line : dir.Lines("events")) {
    const auto event = std::get<ChildFinished>(ParseSidecarLine(line).value());
    EXPECT_EQ(event.unaccounted, "a\nb");
    names.push_back(Name(event.status));
  }
  EXPECT_THAT(names, ElementsAre("captured", "no_report", "max_steps", "context_yield", "timed_out",
                                 "failed", "cancelled"));
}

TEST(Sidecar, GoesOnAfterAWriteThatCannotBeMade) {
  const TestDirectory dir;
  mkfifo(dir.Path("unread").c_str(), 0600);
  for (const std::string& path : {std::string("/dev/full"), dir.Path("unread")}) {
    const Sidecar sidecar(path);
    for (int i = 0; i < 5000; ++i) sidecar.Write(ChildStarted{"c"});
  }
  const Sidecar sidecar(dir.Path("later/events"));
  sidecar.Write(ChildStarted{"dropped"});
  ASSERT_THAT(MakeDirs(dir.Path("later")), IsOk());
  sidecar.Write(ChildStarted{"kept"});
  EXPECT_THAT(UnfinishedChildren(sidecar.path()), ElementsAre("kept"));
}

TEST(Sidecar, DoesNotJoinATornLine) {
  const TestDirectory dir;
  Sidecar(dir.Write("events", R"({"event":"agent_st)")).Write(ChildStarted{"c"});
  EXPECT_THAT(UnfinishedChildren(dir.Path("events")), ElementsAre("c"));
}

TEST(Follower, GivesEachWholeLineOnceHoweverTheBytesArrive) {
  const TestDirectory dir;
  Follower follower(dir.Path("events"));
  EXPECT_EQ(GetValueOrDie(follower.Next(absl::Milliseconds(1))), std::nullopt);
  std::string text;
  for (int i = 0; i < 2000; ++i) absl::StrAppend(&text, "line ", i, i % 2 ? "\r\n" : "\n\n");
  text += "unfinished";
  std::jthread writer([&] {
    const Fd file = GetValueOrDie(Open(dir.Path("events"), O_WRONLY | O_CREAT));
    std::mt19937 random(3);
    for (size_t at = 0, size = 0; at < text.size(); at += size) {
      size = 1 + random() % 20;
      EXPECT_THAT(WriteAll(file.get(), text.substr(at, size)), IsOk());
    }
  });
  for (int i = 0; i < 2000; ++i) {
    ASSERT_EQ(GetValueOrDie(follower.Next(absl::InfiniteDuration())), absl::StrCat("line ", i));
  }
  writer.join();
  EXPECT_EQ(GetValueOrDie(follower.Next()), std::nullopt);
}

}  // namespace
}  // namespace baton
