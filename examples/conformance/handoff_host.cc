// A whole workflow host: it reserves ids, writes a handoff and becomes the script.
//
//   handoff_host STORE ENGINE SCRIPT      ENGINE takes the path of its result file.

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>

#include "baton/handoff/host.h"

int main(int argc, char** argv) {
  if (argc < 4) {
    std::cerr << "usage: handoff_host STORE ENGINE SCRIPT [ARG...]\n";
    return 2;
  }
  const std::string store = std::filesystem::absolute(argv[1]);
  const absl::StatusOr<baton::IdBlock> ids = baton::ReserveIds(store + "/ids", 1000);
  const absl::StatusOr<std::string> handoff =
      !ids.ok() ? ids.status()
                : baton::WriteHandoff({.exe = argv[2],
                                       .child_args = {"{result_file}"},
                                       .child_id = "child-{n}",
                                       .ids = *ids,
                                       .journal = store + "/journal.jsonl",
                                       .events = store + "/events.jsonl"});
  if (!handoff.ok()) {
    std::cerr << handoff.status().message() << "\n";
    return 1;
  }
  setenv(baton::kHandoffVariable, handoff->c_str(), 1);
  execvp(argv[3], argv + 3);
  std::cerr << "cannot start " << argv[3] << "\n";
  return 127;
}
