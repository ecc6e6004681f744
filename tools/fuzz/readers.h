// Feeds any bytes to each reader that Baton has. A broken invariant aborts.

#ifndef BATON_TOOLS_FUZZ_READERS_H_
#define BATON_TOOLS_FUZZ_READERS_H_

#include <map>
#include <string>
#include <string_view>

namespace baton::fuzz {

// By name: handoff, result, journal, mcp and view.
const std::map<std::string, void (*)(std::string_view)>& Readers();

}  // namespace baton::fuzz

#endif  // BATON_TOOLS_FUZZ_READERS_H_
