// How the processes of a run find its host.

#ifndef BATON_APPS_RUN_PROTOCOL_ENDPOINTS_H_
#define BATON_APPS_RUN_PROTOCOL_ENDPOINTS_H_

#include <cstdlib>
#include <optional>
#include <string>

#include "baton/base/posix_io.h"

namespace baton::run {

inline constexpr char kSocketVariable[] = "BATON_SOCKET";

inline constexpr int kExitUsage = 2;
// The run is suspended until a step is approved.
inline constexpr int kExitWaiting = 75;
inline constexpr int kExitTimeout = 124;
// Baton refused, or an outcome is unknown.
inline constexpr int kExitRefused = 125;

// The files in the temporary directory of one attempt.
struct Endpoints {
  // Returns those of the run that this process is part of.
  static std::optional<Endpoints> FromEnvironment() {
    const char* socket = std::getenv(kSocketVariable);
    if (socket == nullptr || *socket == '\0') return std::nullopt;
    return Endpoints{posix::GetDirName(socket)};
  }

  // Speaks script_protocol.h. It is the value of kSocketVariable.
  std::string script_socket() const { return directory + "/socket"; }
  // Speaks client_protocol.h.
  std::string client_socket() const { return directory + "/client"; }
  // First on the program's PATH.
  std::string bin_directory() const { return directory + "/bin"; }
  // The program's BASH_ENV.
  std::string bash_startup_file() const { return directory + "/bash_env"; }
  // A hosted C++ program appends its progress here.
  std::string progress_file() const { return directory + "/progress.jsonl"; }
  // A symbolic link to the run's heartbeat file.
  std::string heartbeat_link() const { return directory + "/heartbeat"; }
  // A client that cannot reach the host creates this symbolic link, whose target is the reason.
  // That needs no descriptor.
  std::string client_failure_link() const { return directory + "/client_failure"; }
  // Marks the program's process tree.
  std::string program_marker() const { return posix::GetBaseName(directory); }

  std::string directory;
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_PROTOCOL_ENDPOINTS_H_
