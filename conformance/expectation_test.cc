#include "baton/conformance/expectation.h"

#include "gtest/gtest.h"

namespace baton::conformance {
namespace {

TEST(EvaluateExpectation, ComparesJsonAsValues) {
  const Json observed =
      ParseJson(R"({"a":{"n":1.0,"s":"é","z":null},"list":[{"x":1,"y":2}]})").value();
  for (const char* line :
       {R"(a = {"z":null, "s":"\u00e9", "n":1})", R"(a has {"n":1,"missing":null})",
        R"(list has [{"x":1}])", "list.# = 1", "a.z present", "b absent", "a.n >= 1",
        "a.n <= ${list.0.y}", "a.s ~ ^é$", "b !~ x", "b != 1", "b present || a.n = 1"}) {
    EXPECT_FALSE(EvaluateExpectation(line, observed).has_value()) << line;
  }
  for (const char* line : {R"(a = {"n":1})", R"(a has {"n":"1"})", R"(a has {"n":null})",
                           "list has []", "a.z absent", "a.s >= 0", "b <= 1", "a.n = ${b}",
                           "a.n != ${b}", "a.n == 1", "a.s !~ (", "b present || a.n = 2"}) {
    EXPECT_TRUE(EvaluateExpectation(line, observed).has_value()) << line;
  }
}

TEST(ValidateExpectation, RejectsWhatCouldNeverHold) {
  EXPECT_TRUE(ValidateExpectation(R"(a = "${b}" || c ~ ^${d}$ # a meaning)").ok());
  for (const char* line : {"a", "a == 1", "a = word", "a ~ (", "a present 1"})
    EXPECT_FALSE(ValidateExpectation(line).ok()) << line;
}

}  // namespace
}  // namespace baton::conformance
