// The main loop of an engine: a child that reads one request and writes one result.
//
//   int main(int, char** argv) {
//     return baton::ServeRequest({.result_file = argv[1]}, [](const baton::Request& request, auto)
//     {
//       return baton::Result::Completed(request.input);
//     });
//   }

#ifndef BATON_CONTRACT_ENGINE_H_
#define BATON_CONTRACT_ENGINE_H_

#include <functional>
#include <stop_token>
#include <string>

#include "baton/contract/wire.h"

namespace baton {

// Does the work. When `stop` is requested it should return soon, with Result::Interrupted and
// whatever usage it knows.
using Engine = std::function<Result(const Request& request, const std::stop_token& stop)>;

struct EngineOptions {
  // Empty to print the result, as one line.
  std::string result_file;
  // Unless this is set, a request with a schema is refused before the engine sees it.
  bool honours_schema = false;
};

// Reads the request from stdin, runs `engine`, and writes its result. End of input, SIGINT, SIGTERM
// and SIGHUP request a stop. Call it before starting any thread. Returns the exit code: 0 if a
// result was written, and otherwise 1, with the reason on stderr.
int ServeRequest(const EngineOptions& options, const Engine& engine);

}  // namespace baton

#endif  // BATON_CONTRACT_ENGINE_H_
