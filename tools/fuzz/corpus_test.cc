// The fuzzers' starting points, and every input that once broke a reader.

#include "baton/base/testing/testing.h"
#include "baton/tools/fuzz/readers.h"

namespace baton::fuzz {
namespace {

TEST(Corpus, EveryReaderKeepsItsInvariantsOnEveryPrefix) {
  for (const auto& [name, read] : Readers()) {
    const std::string folder = "tools/fuzz/corpus/" + name;
    EXPECT_THAT(ListDir(folder), testing::Not(testing::IsEmpty())) << name;
    for (const std::string& file : ListDir(folder)) {
      const std::string text = GetValueOrDie(ReadFile(folder + "/" + file));
      for (size_t size = 0; size <= text.size(); ++size) read(text.substr(0, size));
    }
  }
}

}  // namespace
}  // namespace baton::fuzz
