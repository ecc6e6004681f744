#include "baton/base/diagnostics.h"

#include "gtest/gtest.h"

namespace baton {
namespace {

TEST(EscapeControlCharacters, EscapesC0AndC1InBothEncodings) {
  EXPECT_EQ(EscapeControlCharacters("a\x1b[2J\n\x7f"), R"(a\x1b[2J\n\x7f)");
  EXPECT_EQ(EscapeControlCharacters("\xc2\x9b|\x9b|\xe2\x9b"), R"(\xc2\x9b|\x9b|\xe2\x9b)");
}

TEST(EscapeControlCharacters, PreservesUtf8AndAllowedCharacters) {
  EXPECT_EQ(EscapeControlCharacters("é ś 😀\n", "\n"), "é ś 😀\n");
}

TEST(EscapeControlCharactersInJson, UsesUnicodeEscapes) {
  EXPECT_EQ(EscapeControlCharactersInJson("\"\xc2\x9b\x7f ś\"\n"), "\"\\u009b\\u007f ś\"\n");
}

}  // namespace
}  // namespace baton
