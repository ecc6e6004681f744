#include "baton/base/line_reader.h"

#include <fcntl.h>

#include <random>

#include "baton/base/diagnostics.h"
#include "baton/base/string_util.h"
#include "baton/base/testing/testing.h"

namespace baton {
namespace {

using ::testing::ElementsAre;

std::vector<std::string> Split(std::string_view text, size_t limit = SIZE_MAX) {
  const TestDirectory dir;
  const Fd file = GetValueOrDie(Open(dir.Write("f", text), O_RDONLY));
  LineReader reader(file.get(), limit);
  std::vector<std::string> lines;
  while (true) {
    const absl::StatusOr<std::optional<Line>> line = reader.Next();
    if (line.ok() && !*line) return lines;
    lines.emplace_back(line.ok() ? (*line)->text : "<long>");
    if (line.ok()) {
      EXPECT_EQ(text.substr((*line)->offset, lines.back().size()), lines.back());
    }
  }
}

TEST(LineReader, ReadsFilesAsPeopleSaveThem) {
  EXPECT_THAT(Split("\xEF\xBB\xBFone\r\n\r\ntwo"), ElementsAre("one", "", "two"));
}

TEST(LineReader, GivesRandomLinesBackAndSkipsLongOnes) {
  std::mt19937 random(2);
  std::string text;
  std::vector<std::string> expected;
  for (int i = 0; i < 500; ++i) {
    const std::string line(random() % 12000, static_cast<char>('a' + i % 26));
    text += line + "\n";
    expected.push_back(line.size() > 9000 ? "<long>" : line);
  }
  EXPECT_EQ(Split(text, 9000), expected);
}

TEST(LineReader, GoesOnAfterADeadlineOrAStop) {
  const Pipe pipe = GetValueOrDie(MakePipe());
  LineReader reader(pipe.read.get());
  ASSERT_THAT(WriteAll(pipe.write.get(), "ha"), IsOk());
  EXPECT_TRUE(
      absl::IsDeadlineExceeded(reader.Next(Deadline::After(absl::ZeroDuration())).status()));
  std::stop_source stop;
  stop.request_stop();
  EXPECT_TRUE(absl::IsCancelled(reader.Next(Deadline::Never(), stop.get_token()).status()));
  ASSERT_THAT(WriteAll(pipe.write.get(), "lf\n"), IsOk());
  EXPECT_EQ(GetValueOrDie(reader.Next())->text, "half");
}

TEST(Text, CutsBetweenCharacters) {
  EXPECT_EQ(TakeFirstChars("aé😀b", 3), "aé😀");
  EXPECT_EQ(TakeLastChars("aé😀b", 2), "😀b");
  EXPECT_EQ(TakeLastChars("é", 5), "é");
}

TEST(Text, SpellsOutControls) {
  EXPECT_EQ(EscapeControlCharacters("é\x1b[2J\n\u009b"), R"(é\x1b[2J\n\xc2\x9b)");
}

TEST(Text, QuotesForAShell) {
  EXPECT_EQ(ShellJoin({"a/b", "", "it's $x"}), R"(a/b '' 'it'\''s $x')");
}

TEST(Text, SplitsAsAShellDoes) {
  EXPECT_THAT(ShellSplit(R"( a\ b '' "c\"\d"'$e' {f} )").value(),
              ElementsAre("a b", "", "c\"\\d$e", "{f}"));
  EXPECT_EQ(ShellSplit("it's"), std::nullopt);
}

}  // namespace
}  // namespace baton
