// A libFuzzer target for the reader that $READER names. tools/fuzz/run starts it.

#include <cstdint>
#include <cstdlib>

#include "baton/tools/fuzz/readers.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto read = baton::fuzz::Readers().at(std::getenv("READER"));
  read({reinterpret_cast<const char*>(data), size});
  return 0;
}
