#include "baton/apps/run/protocol/client_protocol.h"

#include <string>

#include "baton/apps/run/protocol/wire_codec.h"
#include "gtest/gtest.h"

namespace baton::run {
namespace {

TEST(ClientProtocolTest, InvocationSurvivesEncodingWithAnyBytes) {
  const Invocation sent{.arguments = {"exec", "", std::string("a\0\xff", 3)}};
  const std::optional<Invocation> received = DecodeMessage<Invocation>(EncodeMessage(sent));
  ASSERT_TRUE(received);
  EXPECT_EQ(received->arguments, sent.arguments);
}

TEST(ClientProtocolTest, VariantKeepsItsAlternative) {
  const std::optional<HostRequest> received =
      DecodeMessage<HostRequest>(EncodeMessage(HostRequest(ExitRequest{75})));
  ASSERT_TRUE(received && std::holds_alternative<ExitRequest>(*received));
  EXPECT_EQ(std::get<ExitRequest>(*received).exit_code, 75);
}

TEST(ClientProtocolTest, TruncatedOrExtendedMessageIsRejected) {
  const std::string encoded = EncodeMessage(Invocation{.arguments = {"exec", "--", "true"}});
  for (size_t size = 0; size < encoded.size(); ++size)
    EXPECT_FALSE(DecodeMessage<Invocation>(encoded.substr(0, size))) << size;
  EXPECT_FALSE(DecodeMessage<Invocation>(encoded + "x"));
}

}  // namespace
}  // namespace baton::run
