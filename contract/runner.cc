#include "baton/contract/runner.h"

#include "baton/base/file_util.h"

namespace baton {

void Runner::Release(const Launch& launch) { RemoveTree(launch.directory); }

}  // namespace baton
