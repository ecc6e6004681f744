#include "baton/apps/engines/schema_converter.h"

#include "gtest/gtest.h"

namespace baton::engines {
namespace {

std::string Convert(std::string_view schema) {
  return ConvertToDraft7(JsonDoc::Parse(schema).value().root()).str();
}

TEST(ConvertToDraft7, RewritesNewerKeywordsAtAnyDepth) {
  EXPECT_EQ(Convert(R"({"$schema":"https://json-schema.org/draft/2020-12/schema",)"
                    R"("$defs":{"pair":{"items":false,"prefixItems":[{"const":1.0}]}}})"),
            R"({"$defs":{"pair":{"additionalItems":false,"items":[{"const":1.0}]}}})");
  EXPECT_EQ(
      Convert(R"({"dependentRequired":{"a":["b"]},"allOf":[true],"dependentSchemas":{"a":{}}})"),
      R"({"allOf":[{"dependencies":{"a":["b"]}},true,{"dependencies":{"a":{}}}]})");
}

TEST(ConvertToDraft7, KeepsDataAndKeywordsWithoutACounterpart) {
  for (const std::string_view schema :
       {R"({"properties":{"prefixItems":{"const":{"$schema":"/draft/2020-12"}}}})",
        R"({"$schema":"http://json-schema.org/draft-07/schema#","items":{"type":"string"}})",
        R"({"unevaluatedProperties":false,"maximum":18446744073709551616})"}) {
    EXPECT_EQ(Convert(schema), schema);
  }
}

}  // namespace
}  // namespace baton::engines
