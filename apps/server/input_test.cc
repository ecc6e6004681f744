// Interactive Jobs.

#include "absl/strings/str_cat.h"
#include "baton/apps/server/fixture.h"

namespace baton::server {
namespace {

using ::testing::HasSubstr;

class Input : public ServerTest {
 protected:
  Json WriteInput(const std::string& job_id, std::string_view input_id, std::string_view data,
                  bool close = false) {
    return Call("job_write_input",
                {{"job_id", job_id}, {"input_id", input_id}, {"data", data}, {"close", close}});
  }
  static std::string GetError(const Json& result) { return std::string(Str(Get(result, "error"))); }
};

TEST_F(Input, EachIdIsWrittenOnceAndNeverStored) {
  const Json started =
      Compact("run_process", {{"executable", "wc"}, {"args", {"-c"}}, {"interactive", true}});
  const std::string id(Str(Get(started, "execution", "job_id")));
  for (int i = 0; i < 2; ++i) {
    EXPECT_THAT(WriteInput(id, "a", "secret"),
                Has(R"({"output": {"state": "written", "bytes_written": 6}})"));
    client_ = Stdio();
  }
  EXPECT_THAT(GetError(WriteInput(id, "a", "other")), HasSubstr("already used"));
  EXPECT_THAT(WriteInput(id, "b", std::string_view("\0", 1), true),
              Has(R"({"output": {"state": "closed"}})"));
  EXPECT_EQ(End(id)["details"]["stdout_tail"], "7\n");
  EXPECT_THAT(WriteInput(id, "a", "secret"), Has(R"({"output": {"state": "written"}})"));
  EXPECT_THAT(GetError(WriteInput(id, "c", "late")), HasSubstr("has ended"));
  EXPECT_EQ(Shell("grep -r secre[t] " + state_.path())["execution"]["exit_code"], 1);
}

TEST_F(Input, WhatTheCommandHasNotReadIsPendingAndThenWritten) {
  const std::string id = StartJob("read x <gate; wc -c", R"({"interactive": true})");
  const std::string data(65536, 'x');
  int count = 1;
  while (WriteInput(id, absl::StrCat(count), data)["output"]["state"] == "written") ++count;
  EXPECT_EQ(WriteInput(id, absl::StrCat(count), data)["output"]["state"], "pending");
  EXPECT_THAT(GetError(WriteInput(id, "next", "x")), HasSubstr("has not read"));
  gate_.Send();
  while (WriteInput(id, absl::StrCat(count), data)["output"]["state"] == "pending") {
  }
  WriteInput(id, "end", "", true);
  EXPECT_EQ(End(id)["details"]["stdout_tail"], absl::StrCat(count * 65536, "\n"));
}

TEST_F(Input, AClosedStdinIsNeverReportedAsWritten) {
  const std::string id =
      StartJob("exec <&-; echo >events; read x <gate", R"({"interactive": true})");
  events_.Receive();
  EXPECT_THAT(WriteInput(id, "a", "x"),
              Has(R"({"success": false, "output": {"state": "outcome_unknown"}})"));
  EXPECT_THAT(GetError(WriteInput(id, "b", "x")), HasSubstr("stdin is closed"));
}

TEST_F(Input, ATerminalControlsItsJobAndDoesNotEcho) {
  const std::string id = StartJob("read x </dev/tty; echo ${#x} >&2; wc -c", R"({"tty": true})");
  EXPECT_THAT(GetError(WriteInput(id, "long", std::string(5000, 'x'))), HasSubstr("would cut"));
  WriteInput(id, "a", "secret\nab", true);
  EXPECT_EQ(End(id)["details"]["stdout_tail"], "6\n2\n");
}

TEST_F(Input, OnATerminalCrlfIsOneLineEndAndALineCountsAcrossWrites) {
  const std::string id = StartJob("read a; read b; echo $a ${#b}", R"({"tty": true})");
  EXPECT_EQ(WriteInput(id, "1", "n\r\n")["output"]["bytes_written"], 3);
  WriteInput(id, "2", std::string(3000, 'x'));
  EXPECT_THAT(GetError(WriteInput(id, "3", std::string(3000, 'x'))), HasSubstr("would cut"));
  WriteInput(id, "4", "\n");
  EXPECT_EQ(End(id)["details"]["stdout_tail"], "n 3000\n");
}

TEST_F(Input, AJobThatTakesNoneRefusesIt) {
  EXPECT_THAT(GetError(WriteInput(StartJob("read x <gate"), "a", "x")), HasSubstr("`interactive`"));
  EXPECT_THAT(
      GetError(Call("run_process", {{"executable", "cat"}, {"stdin", "x"}, {"interactive", true}})),
      HasSubstr("stdin cannot"));
}

}  // namespace
}  // namespace baton::server
