#include "baton/apps/remote/exit_status.h"

#include <vector>

#include "gtest/gtest.h"

namespace baton::remote {
namespace {

bool IsOwnVerdict(int exit_code, const std::vector<std::string>& argv) {
  return InterpretExitStatus(exit_code, argv).effect == Effect::kEnded;
}

TEST(InterpretExitStatus, StatusOfAKilledChildIsNoVerdict) {
  for (const int exit_code : {129, 130, 134, 137, 139, 143})
    EXPECT_FALSE(IsOwnVerdict(exit_code, {"npm", "run", "deploy"}));
  for (const int exit_code : {1, 2, 123, 125, 126, 127, 128, 141, 200, 254})
    EXPECT_TRUE(IsOwnVerdict(exit_code, {"./deploy"}));
  EXPECT_TRUE(IsOwnVerdict(129, {"git", "--bad"}));
}

TEST(InterpretExitStatus, StatusOfTimeoutOrSshIsNoVerdict) {
  EXPECT_FALSE(IsOwnVerdict(124, {"/usr/bin/timeout", "5", "deploy"}));
  EXPECT_FALSE(IsOwnVerdict(255, {"ssh", "host", "exit 255"}));
  EXPECT_FALSE(IsOwnVerdict(255, {"sh", "-c", "cd x && ssh host deploy"}));
  EXPECT_FALSE(IsOwnVerdict(255, {"./deploy.sh"}));
  EXPECT_FALSE(IsOwnVerdict(124, {}));
  EXPECT_TRUE(IsOwnVerdict(255, {"aws", "s3", "cp"}));
  EXPECT_TRUE(IsOwnVerdict(124, {"sh", "-c", "exit 124"}));
}

}  // namespace
}  // namespace baton::remote
