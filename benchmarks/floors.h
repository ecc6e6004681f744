// The least that the kernel, or a bare parser, needs for each kind of work. None uses Baton. Each
// returns how many units it saw through.

#ifndef BATON_BENCHMARKS_FLOORS_H_
#define BATON_BENCHMARKS_FLOORS_H_

#include <cstdint>
#include <string>

namespace baton::benchmarks {

// A posix_spawn loop, four at a time: a request through a pipe, and the result read from `dir`.
int64_t SpawnFloor(const std::string& child, const std::string& dir, int64_t count);

// One append and one fdatasync for each.
int64_t SyncFloor(const std::string& path, int64_t count);

// Parses each line with simdjson, and counts the entries.
int64_t ParseFloor(const std::string& journal);

}  // namespace baton::benchmarks

#endif  // BATON_BENCHMARKS_FLOORS_H_
