#include "baton/handoff/handoff.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "baton/base/testing/testing.h"
#include "baton/handoff/host.h"

namespace baton {
namespace {

absl::StatusOr<std::optional<Handoff>> Read(const std::string& document) {
  setenv(kHandoffVariable, document.c_str(), 1);
  return Handoff::FromEnvironment();
}

// A complete document, in which `change` overrides what comes before it.
std::string With(std::string_view change) {
  return absl::StrCat(
      R"({"v":2,"transport":"result_file","exe":"/opt/engine",)",
      R"("child_args":["--out={result_file}"],"child_id":"run7-sr-{n}","ids":[5,32],)", change,
      "}");
}

Handoff Good(std::string_view change) { return GetValueOrDie(Read(With(change))).value(); }

TEST(Handoff, ReadsAHostsCoordinates) {
  const Coordinates read =
      Good(R"("journal":"/store/j","events":"/store/e","cwd":"/w","deadline_ms":250)")
          .coordinates();
  EXPECT_EQ(read.exe, "/opt/engine");
  EXPECT_EQ(read.ids.first, 5);
  EXPECT_EQ(read.ids.count, 32);
  EXPECT_EQ(read.journal, "/store/j");
  EXPECT_EQ(read.events, "/store/e");
  EXPECT_EQ(read.cwd, "/w");
  EXPECT_EQ(read.deadline, absl::Milliseconds(250));
}

TEST(Handoff, UnsetOrBlankIsNoHandoff) {
  EXPECT_FALSE(GetValueOrDie(Read("")));
  EXPECT_FALSE(GetValueOrDie(Read(" \r\n\t")));
  unsetenv(kHandoffVariable);
  EXPECT_FALSE(GetValueOrDie(Handoff::FromEnvironment()));
}

TEST(Handoff, FieldsAreCheckedInOrder) {
  std::string document = "{";
  for (const auto& [field, value] : std::initializer_list<std::pair<const char*, const char*>>{
           {"v", "2.0"},
           {"transport", R"("result_file")"},
           {"exe", R"("sh")"},
           {"child_args", R"(["{result_file}"])"},
           {"child_id", R"("{n}")"},
           {"ids", "[1,1]"}}) {
    EXPECT_EQ(Read(document + "}").status().message(),
              absl::StrCat("unusable WORKFLOW_HOST handoff: no `", field, "`"));
    absl::StrAppend(&document, document.size() > 1 ? "," : "", "\"", field, "\":", value);
  }
  EXPECT_THAT(Read(document + "}"), IsOk());
}

TEST(Handoff, AnythingBrokenIsAnErrorThatNamesItsField) {
  EXPECT_THAT(Read("{"), FailsWith("not JSON"));
  EXPECT_THAT(Read("null"), FailsWith("not a JSON object"));
  const std::map<std::string, std::vector<std::string>> broken = {
      {"v", {"1", R"("2")", "2.5", "null"}},
      {"transport", {R"("stdout")", "1"}},
      {"exe", {R"("")", "7"}},
      {"child_args", {"[]", R"(["run"])", R"(["{result_file}",1])", R"("{result_file}")"}},
      {"child_id", {R"("fixed")", "1"}},
      {"ids",
       {"[0,1]", "[1,0]", "[-1,5]", "[1.5,2]", "[1]", "[1,2,3]", R"(["1",2])", "{}",
        "[9223372036854775807,2]", "[1,1e30]"}},
      {"journal", {"1", "false", R"("a\u0000b")"}},
      {"events", {"[]"}},
      {"cwd", {"{}"}},
      {"deadline_ms", {"0", "-5", "1.5", R"("9")"}}};
  for (const auto& [field, values] : broken) {
    for (const std::string& value : values) {
      EXPECT_THAT(Read(With("\"" + field + "\":" + value)), FailsWith("`" + field + "`")) << value;
    }
  }
}

TEST(Handoff, NullOrEmptyMeansTheDefault) {
  const Coordinates read = Good(R"("journal":null,"events":"","deadline_ms":null)").coordinates();
  EXPECT_EQ(read.journal + read.events + read.cwd, "");
  EXPECT_EQ(read.deadline, absl::Seconds(600));
}

TEST(Handoff, ExtensionsExcludeReservedFields) {
  const Handoff handoff = Good(R"("audit":{"z":1, "a":2},"nothing":null)");
  EXPECT_EQ(handoff.extension("audit").value().str(), R"({"z":1,"a":2})");
  EXPECT_TRUE(handoff.extension("nothing").value().is_null());
  EXPECT_FALSE(handoff.extension("missing"));
  EXPECT_FALSE(handoff.extension("exe"));
}

TEST(Handoff, CopiesShareOneBlock) {
  const Handoff handoff = Good(R"("ids":[9223372036854775806,2])");
  EXPECT_EQ(Handoff(handoff).TakeChildId(), "run7-sr-9223372036854775806");
  EXPECT_EQ(handoff.TakeChildId(), "run7-sr-9223372036854775807");
  EXPECT_EQ(handoff.TakeChildId(), std::nullopt);
}

static_assert(!std::is_constructible_v<Handoff, Coordinates> &&
              !std::is_constructible_v<Handoff, JsonText> &&
              !std::is_default_constructible_v<Handoff>);

TEST(WriteHandoff, WritesWhatIsReadAndRefusesWhatWouldNotBe) {
  Coordinates run = Good(R"("journal":"/é \"q\"","x":[1.0])").coordinates();
  const std::string document = GetValueOrDie(WriteHandoff(run));
  EXPECT_EQ(GetValueOrDie(WriteHandoff(GetValueOrDie(Read(document)).value().coordinates())),
            document);
  run.child_id = "fixed";
  EXPECT_THAT(WriteHandoff(run), FailsWith("`child_id`"));
  run.extensions["ids"] = JsonText();
  EXPECT_THAT(WriteHandoff(run), FailsWith("`ids`"));
}

TEST(ReserveIds, BlocksAreDisjointAcrossProcesses) {
  const TestDirectory dir;
  const Fifo blocks(dir.Path("blocks"));
  for (int process = 0; process < 4; ++process) {
    if (fork() != 0) continue;
    for (int i = 0; i < 25; ++i)
      blocks.Send(absl::StrCat(GetValueOrDie(ReserveIds(dir.Path("ids"), 10)).first));
    _exit(0);
  }
  std::set<int> firsts;
  for (int i = 0; i < 100; ++i) firsts.insert(std::stoi(blocks.Receive()));
  while (wait(nullptr) > 0) {
  }
  EXPECT_EQ(firsts.size(), 100);
  for (const int first : firsts) EXPECT_EQ(first % 10, 1);
}

TEST(ReserveIds, NeverStartsOverFromADamagedFile) {
  const TestDirectory dir;
  EXPECT_THAT(ReserveIds(dir.Write("ids", "twelve"), 1), FailsWith("ids does not hold"));
  EXPECT_THAT(ReserveIds(dir.Write("ids", "9223372036854775800"), 9), FailsWith("run out"));
}

}  // namespace
}  // namespace baton
