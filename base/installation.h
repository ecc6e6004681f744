// Baton is two executables in one directory. `baton` is the step client, which starts in a fraction
// of a millisecond, and executes `baton-main` for every other subcommand.

#ifndef BATON_BASE_INSTALLATION_H_
#define BATON_BASE_INSTALLATION_H_

#include <string>

#include "baton/base/posix_io.h"
#include "baton/base/process/subprocess.h"

namespace baton {

inline std::string GetBatonPath() { return posix::GetDirName(GetExecutablePath()) + "/baton"; }
inline std::string GetBatonMainPath() { return GetBatonPath() + "-main"; }

}  // namespace baton

#endif  // BATON_BASE_INSTALLATION_H_
