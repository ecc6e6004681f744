#include "baton/apps/run/host/script_identity.h"

#include <string>

#include "gtest/gtest.h"

namespace baton::run {
namespace {

std::string ExtractShellLogic(std::string_view script) {
  return ExtractScriptLogic(script, /*is_shell_script=*/true).text;
}

TEST(ScriptLogicTest, IgnoresCommentsBlankLinesAndBatonCommands) {
  const std::string expected = ExtractShellLogic("set -e\nbaton exec -- make\necho done\n");
  for (const char* edited : {"# Builds.\nset -e\n\nbaton exec -- make\necho done",
                             "set -e  # Stop early.\nbaton exec -- make -j4\necho done\n",
                             "set -e\nbaton exec --label build \\\n  -- make\nbaton exec -- sh -c "
                             "'a\nb'\necho done\n"}) {
    EXPECT_EQ(ExtractShellLogic(edited), expected) << edited;
  }
}

TEST(ScriptLogicTest, SeesEveryOtherEdit) {
  const std::pair<const char*, const char*> edits[] = {
      {"cp a b\n", "cp a c\n"},
      {"echo 'a # b'\n", "echo 'a # c'\n"},
      {"echo $#a\n", "echo $#b\n"},
      {"cat >f <<END\n# a\nEND\n", "cat >f <<END\n# b\nEND\n"},
      {"baton exec -- true && cp a b\n", "baton exec -- true && cp a c\n"}};
  for (const auto& [before, after] : edits)
    EXPECT_NE(ExtractShellLogic(before), ExtractShellLogic(after)) << before;
}

TEST(ScriptLogicTest, CountsBatonCommands) {
  EXPECT_EQ(
      ExtractScriptLogic(
          "baton exec -- a\n# baton exec -- b\nif baton exec -- c; then echo baton; fi\n", true)
          .step_command_count,
      2);
}

TEST(FindScriptTest, InlineScriptsAndCompiledProgramsHaveNone) {
  EXPECT_FALSE(FindScript({"sh", "-ec", "/etc/passwd"}));
  EXPECT_FALSE(FindScript({"/bin/true", "/etc/passwd"}));
  EXPECT_EQ(FindScript({"bash", "-e", "-o", "pipefail", "/etc/passwd", "argument"})
                .value_or(Script())
                .index,
            4U);
}

}  // namespace
}  // namespace baton::run
