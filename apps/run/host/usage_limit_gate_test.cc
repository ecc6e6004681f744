#include "baton/apps/run/host/usage_limit_gate.h"

#include "gtest/gtest.h"

namespace baton::run {
namespace {

using enum UsageLimitGate::Action;

absl::Time MakeTime(int64_t seconds) { return absl::FromUnixSeconds(seconds); }

TEST(UsageLimitGate, WaitsOfOneEngineShareTheBudget) {
  UsageLimitGate gate(absl::Seconds(100));
  EXPECT_EQ(gate.ReportLimit("a", {1060}, MakeTime(1000)), kWait);
  EXPECT_EQ(gate.ReportLimit("a", {1060}, MakeTime(1001)), kJoinWait);
  EXPECT_EQ(gate.ReportLimit("a", {0}, MakeTime(1002)), kJoinWait);
  EXPECT_EQ(gate.ReportLimit("a", {1100}, MakeTime(1003)), kWait);
  EXPECT_EQ(gate.GetOpeningTime("a"), MakeTime(1100));
  EXPECT_EQ(gate.GetOpeningTime("b"), absl::InfinitePast());
  EXPECT_EQ(gate.ReportLimit("a", {2001}, MakeTime(2000)), kSuspend);
  EXPECT_EQ(gate.GetOpeningTime("a"), absl::InfiniteFuture());
}

TEST(UsageLimitGate, BacksOffWithoutAResetTimeInTheFuture) {
  UsageLimitGate gate(absl::Hours(1));
  gate.ReportLimit("a", {0}, MakeTime(1000));
  EXPECT_EQ(gate.GetOpeningTime("a"), MakeTime(1002));
  gate.ReportLimit("a", {1002}, MakeTime(1002));
  EXPECT_EQ(gate.GetOpeningTime("a"), MakeTime(1006));
  gate.ReportPass("a");
  gate.ReportLimit("a", {0}, MakeTime(1010));
  EXPECT_EQ(gate.GetOpeningTime("a"), MakeTime(1012));
}

TEST(UsageLimitGate, SuspendsWithoutABudget) {
  EXPECT_EQ(UsageLimitGate(absl::ZeroDuration()).ReportLimit("a", {0}, MakeTime(1000)), kSuspend);
}

}  // namespace
}  // namespace baton::run
