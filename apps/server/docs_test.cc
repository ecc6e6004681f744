// Runs the examples in docs/server.md.

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "baton/apps/server/fixture.h"
#include "baton/base/file_util.h"

namespace baton::server {
namespace {

class Docs : public ServerTest {
 protected:
  const std::string page_ = GetValueOrDie(ReadFile("docs/server.md"));
};

TEST_F(Docs, EachCallGivesWhatIsShown) {
  Json output;
  std::string job;
  int shown = 0;
  for (std::string_view line : absl::StrSplit(page_, '\n')) {
    const auto json = [&](std::string_view text) {
      return absl::StrReplaceAll(text, {{"JOB", job}});
    };
    if (absl::ConsumePrefix(&line, "→ ")) {
      const size_t space = line.find(' ');
      output = Call(line.substr(0, space), J(json(line.substr(space))))["output"];
      if (const Json& id = Get(output, "execution", "job_id"); id.is_string()) job = Str(id);
    } else if (absl::ConsumePrefix(&line, "← ")) {
      EXPECT_THAT(output, Has(json(line)));
      ++shown;
    }
  }
  EXPECT_GT(shown, 0);
}

TEST_F(Docs, EachClientsCommandLineStartsAServer) {
  int started = 0;
  for (const std::string_view line : absl::StrSplit(page_, '\n')) {
    std::vector<std::string> argv;
    if (absl::StrContains(line, " mcp add ")) {
      argv = absl::StrSplit(line.substr(line.find(" -- ") + 4), ' ');
    } else if (line.starts_with(R"({"mcpServers")")) {
      Json entry = J(absl::StrReplaceAll(
          line, {{"/path/to/project", project_.path()}}))["mcpServers"]["baton"];
      argv = entry["args"].get<std::vector<std::string>>();
      argv.insert(argv.begin(), entry["command"]);
    } else {
      continue;
    }
    client_ = Stdio({.argv = argv,
                     .cwd = project_.path(),
                     .env_changes = {"PATH=/usr/bin:/bin:" + GetDirName(program_),
                                     "XDG_STATE_HOME=" + state_.path()}});
    EXPECT_EQ(Shell("test -p gate")["execution"]["outcome"], "passed") << line;
    ++started;
  }
  EXPECT_EQ(started, 3);
}

TEST_F(Docs, EveryToolAndArgumentIsMentioned) {
  Json listed = GetValueOrDie(
      GetValueOrDie(client_->Request("tools/list", {}, {.version = "2025-11-25"})).Result());
  for (Json& tool : listed["tools"]) {
    EXPECT_TRUE(absl::StrContains(page_, absl::StrCat("| `", Str(tool["name"]), "` |")))
        << tool["name"];
    for (const auto& [name, schema] : tool["inputSchema"]["properties"].items()) {
      EXPECT_TRUE(absl::StrContains(page_, absl::StrCat("`", name, "`"))) << name;
    }
  }
}

}  // namespace
}  // namespace baton::server
