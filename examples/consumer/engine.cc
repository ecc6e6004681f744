#include "baton/contract/engine.h"

int main(int, char** argv) {
  return baton::ServeRequest({.result_file = argv[1]}, [](const baton::Request& request, auto) {
    return baton::Result::Completed(request.input);
  });
}
