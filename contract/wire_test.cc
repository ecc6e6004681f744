#include "baton/contract/wire.h"

#include "absl/strings/str_cat.h"
#include "baton/base/testing/testing.h"

namespace baton {
namespace {

absl::StatusOr<Result> Decode(std::string_view fields) {
  return DecodeResult("c1", absl::StrCat(R"({"version":1,"request_id":"c1",)", fields, "}"));
}

std::string WithUsage(std::string_view change) {
  return absl::StrCat(R"("status":"no_report","usage":{"prompt_tokens":9,"completion_tokens":1,)",
                      R"("total_tokens":10,"prompt_cache_hit_tokens":0,)",
                      R"("prompt_cache_miss_tokens":9,)", change, "}");
}

TEST(Request, IsOneCompactLineInAFixedOrder) {
  Request request{.id = "run7-sr-5", .kind = "explore", .input = PromptInput("Where is main?")};
  EXPECT_EQ(EncodeRequest(request), R"({"version":1,"request_id":"run7-sr-5","kind":"explore",)"
                                    R"("input":{"query":"Where is main?"}})"
                                    "\n");
  request.max_steps = 24;
  request.schema = GetValueOrDie(JsonText::Parse(R"({"type": "object"})"));
  const std::string line = EncodeRequest(request);
  EXPECT_THAT(line, testing::EndsWith(R"(,"limits":{"max_steps":24},"schema":{"type":"object"}})"
                                      "\n"));
  EXPECT_EQ(EncodeRequest(GetValueOrDie(DecodeRequest(GetValueOrDie(JsonDoc::Parse(line)).root()))),
            line);
}

TEST(Result, EachBrokenRuleIsNamed) {
  const std::pair<std::string, std::string> cases[] = {
      {R"("status":"no_report","version":2)", "`version`"},
      {R"("status":"no_report","request_id":"c2")", "`request_id`"},
      {R"("status":"done")", "`status`"},
      {R"("status":"completed")", "`output`"},
      {R"("status":"context_yield")", "`reason`"},
      {R"("status":"aborted")", "`reason`"},
      {R"("status":"interrupted","reason":null)", "`reason`"},
      {R"("status":"failed","reason":3)", "`reason`"},
      {R"("status":"no_report","steps":-1)", "`steps`"},
      {R"("status":"no_report","steps":1.5)", "`steps`"},
      {R"("status":"no_report","usage":{"prompt_tokens":1})", "completion_tokens"},
      {WithUsage(R"("prompt_tokens":-1)"), "prompt_tokens"},
      {WithUsage(R"("total_tokens":0.5)"), "total_tokens"},
      {WithUsage(R"("cost_usd":-0.1)"), "cost_usd"},
      {WithUsage(R"("cost_usd":1e999)"), "cost_usd"}};
  for (const auto& [fields, named] : cases) EXPECT_THAT(Decode(fields), FailsWith(named)) << fields;
}

TEST(Result, NullIsAReportAndUnknownFieldsAreIgnored) {
  EXPECT_TRUE(ToOutcome("c1", GetValueOrDie(Decode(R"("status":"completed","output":null,"x":1)")))
                  .finished());
}

TEST(Result, AbsentCostIsUnknownAndStepsCountWithoutUsage) {
  const Attempt counted = *ToOutcome("c1", GetValueOrDie(Decode(WithUsage(R"("x":0)")))).attempt;
  EXPECT_EQ(counted.tokens(), 10);
  EXPECT_EQ(counted.cost_usd, std::nullopt);
  EXPECT_EQ(counted.unaccounted, "");
  const Attempt bare =
      *ToOutcome("c1", GetValueOrDie(Decode(R"("status":"no_report","steps":3)"))).attempt;
  EXPECT_EQ(bare.steps, 3);
  EXPECT_NE(bare.unaccounted, "");
}

TEST(Result, OnlyAFailureCanSayWhatBecameOfTheWork) {
  const std::string rest = R"(,"reason":"r","baton":{"effect":"ended"})";
  EXPECT_EQ(GetValueOrDie(Decode(R"("status":"failed")" + rest)).effect, Effect::kEnded);
  EXPECT_EQ(GetValueOrDie(Decode(R"("status":"interrupted")" + rest)).effect, Effect::kUnknown);
}

TEST(Result, EveryStatusSurvivesARoundTrip) {
  for (int status = 0; status < 7; ++status) {
    const std::string text = EncodeResult("c1", {.status = static_cast<Result::Status>(status),
                                                 .output = JsonText::Of("é"),
                                                 .reason = "why",
                                                 .usage = Usage{1, 2, 3, 4, 5, 0.25},
                                                 .steps = 6,
                                                 .effect = Effect::kNone});
    EXPECT_EQ(EncodeResult("c1", GetValueOrDie(DecodeResult("c1", "\xEF\xBB\xBF" + text + "\r\n"))),
              text);
  }
}

}  // namespace
}  // namespace baton
