#include "baton/apps/run/host/batch_item.h"

#include <random>
#include <string>
#include <vector>

#include "baton/base/process/supervised_process.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace baton::run {
namespace {

using testing::ElementsAre;

TEST(SplitColumnsTest, QuotedColumnMayContainSeparatorAndQuotes) {
  EXPECT_THAT(*SplitColumns(R"(a,"b,""c""",,d)", ","), ElementsAre("a", R"(b,"c")", "", "d"));
  EXPECT_THAT(*SplitColumns(R"("a"::b)", "::"), ElementsAre(R"("a")", "b"));
  EXPECT_FALSE(SplitColumns(R"(a,"b)", ",").ok());
}

TEST(FillCommandTest, ItemIsAppendedIfThereIsNoPlaceholder) {
  EXPECT_THAT(*FillCommand({"rm", "-f"}, {.text = "a b"}, true), ElementsAre("rm", "-f", "a b"));
  EXPECT_THAT(
      *FillCommand({"mv", "{2}", "x/{1}"}, {.text = "a,{1}", .columns = {"a", "{1}"}}, true),
      ElementsAre("mv", "{1}", "x/a"));
  EXPECT_FALSE(FillCommand({"echo", "{3}"}, {.text = "a,b", .columns = {"a", "b"}}, true).ok());
}

TEST(FillCommandTest, ShellReceivesAnyItemAsOneLiteralWord) {
  constexpr std::string_view kAlphabet = "a '\"$`\\;|&*(){}#~\n";
  std::mt19937 random(1);
  for (int i = 0; i < 25; ++i) {
    BatchItem item;
    for (int size = 1 + random() % 8; size > 0; --size)
      item.text += kAlphabet[random() % kAlphabet.size()];
    const std::vector<std::string> argv = {
        "sh", "-c", R"sh(printf '<%s>' {} "{}" '{}' x{}y "$(printf %s. {})")sh"};
    ASSERT_TRUE(CheckCommandPlaceholders(argv, false).ok());
    std::string output;
    ASSERT_TRUE(RunProcess({.spawn = {.argv = *FillCommand(argv, item, true)},
                            .on_stdout = [&](std::string_view bytes) { output += bytes; }})
                    .ok());
    const std::string& text = item.text;
    EXPECT_EQ(output, "<" + text + "><" + text + "><" + text + "><x" + text + "y><" + text + ".>");
  }
}

TEST(FillCommandTest, ScriptThatEvaluatesAgainIsRejected) {
  for (const char* script : {"eval echo {}", "echo `cat {}`", "echo $(({} + 1))", "ssh host rm {}",
                             "sh -c 'echo {}'", "echo ${x:-{}}", "cat <<E\n{}\nE"}) {
    EXPECT_FALSE(CheckCommandPlaceholders({"bash", "-c", script}, false).ok()) << script;
  }
}

}  // namespace
}  // namespace baton::run
