#include "baton/base/json.h"

#include <random>

#include "baton/base/testing/testing.h"

namespace baton {
namespace {

std::string Canonical(std::string_view text) {
  std::string out;
  GetValueOrDie(JsonDoc::Parse(text)).root().AppendCanonical(out);
  return out;
}

TEST(JsonText, KeepsOrderAndSpellingOnOneLine) {
  EXPECT_EQ(
      GetValueOrDie(JsonText::Parse("{ \"z\" : 1.0,\r\n \"a\": [1e400, \"x \\u0041\"] }")).str(),
      R"({"z":1.0,"a":[1e400,"x \u0041"]})");
}

TEST(JsonText, CarriesWhatParsersRefuse) {
  for (const char* text :
       {"123456789012345678901234567890", R"("cut \ud83d")", R"({"\udc00":1})"}) {
    EXPECT_EQ(GetValueOrDie(JsonText::Parse(text)).str(), text);
  }
  EXPECT_EQ(GetValueOrDie(ParseJson(R"("cut \ud83d")")), "cut \uFFFD");
}

TEST(JsonDoc, RefusesWhatIsNotOneValue) {
  for (const char* text :
       {"",         " ",     "1,2",  "1],[2",      "1]",    "[1",      "{\"a\"}",   "[\"a\":1]",
        "01",       "1.",    "-",    "nul",        "truex", "\"\\x\"", "\"\\u12\"", "\"\n\"",
        "\"\xFF\"", "{} {}", "[1,]", "{\"a\":1,}", "{1:2}", "]",       "[}",        "1,"}) {
    EXPECT_THAT(JsonDoc::Parse(text), FailsWith("not JSON")) << text;
  }
}

TEST(JsonDoc, LimitsNesting) {
  const auto nested = [](int n) { return std::string(n, '[') + std::string(n, ']'); };
  EXPECT_THAT(JsonDoc::Parse(nested(256)), IsOk());
  EXPECT_THAT(JsonDoc::Parse(nested(257)), FailsWith("256"));
  EXPECT_THAT(JsonDoc::Parse(nested(1000000)), FailsWith("256"));
}

TEST(JsonDoc, AgreesWithAnotherParserOnMutatedText) {
  const std::string sample = R"({"a":[1,-2.5,true,false,null,"x\n\u00e9"],"b":{"c":{},"d":[]}})";
  const std::string alphabet = "{}[]\",:\\ \n0-.tn";
  std::mt19937 random(1);
  for (int round = 0; round < 20000; ++round) {
    std::string text = sample;
    for (int edits = 1 + round % 3; edits > 0; --edits) {
      text.replace(random() % text.size(), random() % 3, random() % 2,
                   alphabet[random() % alphabet.size()]);
    }
    const absl::StatusOr<Json> ours = ParseJson(text);
    const Json theirs = Json::parse(text, nullptr, false);
    ASSERT_EQ(ours.ok(), !theirs.is_discarded()) << text;
    if (ours.ok()) {
      ASSERT_EQ(*ours, theirs) << text;
    }
  }
}

TEST(JsonView, ReadsWholeNumbersHoweverSpelled) {
  const JsonDoc doc =
      GetValueOrDie(JsonDoc::Parse(R"([2, 2.0, 20e-1, 0.2e1, 2.5, "2", 9223372036854775808])"));
  for (int i = 0; i < 7; ++i) {
    EXPECT_EQ(doc.root().at(i).Int(), i < 4 ? std::optional<int64_t>(2) : std::nullopt) << i;
  }
}

TEST(JsonView, FindsTheLastOfAKeyThroughEscapes) {
  const JsonDoc doc = GetValueOrDie(JsonDoc::Parse(R"({"id":1,"idle":3,"i\u0064":2})"));
  EXPECT_EQ(doc.root()["id"].Int(), 2);
  EXPECT_FALSE(doc.root()["i"]["j"].exists());
}

TEST(JsonView, CanonicalBytesMatchExactlyForEqualValues) {
  const std::vector<std::vector<std::string>> classes = {
      {R"({"a":1,"b":[2]})", R"({ "b":[2.0], "\u0061":10e-1 })", R"({"a":0,"b":[2],"a":1})"},
      {"0", "-0", "0.0e5"},
      {"1e30", "1000000000000000000000000000000"},
      {"1000000000000000000000000000001"},
      {"0.1", "1e-1"},
      {"-0.1"},
      {R"("\ud83d")"},
      {R"("\ud83e")"},
      {R"("\ud83d\ude00")", "\"\U0001F600\""},
      {R"(["a","b"])"},
      {R"(["a\"b"])"},
      {R"("1")"},
      {"1"},
      {"[[],1]"},
      {"[[1]]"},
      {"null"},
      {"false"}};
  for (const auto& left : classes) {
    for (const auto& right : classes) {
      for (const std::string& text : right) {
        EXPECT_EQ(Canonical(left[0]) == Canonical(text), &left == &right) << left[0] << " " << text;
      }
    }
  }
}

TEST(JsonObject, WritesMembersInOrder) {
  EXPECT_EQ(JsonObject()
                .Set("z", "M\374ller\n")
                .Set("none", std::optional<int>())
                .Set("a", std::vector<int>{1, 2})
                .Set("t", true)
                .Line(),
            "{\"z\":\"M\uFFFDller\\n\",\"a\":[1,2],\"t\":true}\n");
}

TEST(ToUtf8, ReplacesOnlyBadBytes) { EXPECT_EQ(ToUtf8("M\374ller é"), "M\uFFFDller é"); }

}  // namespace
}  // namespace baton
