// The processes of a Job that no SupervisedProcess watches any more.

#ifndef BATON_APPS_SERVER_JOBS_DESCENDANTS_H_
#define BATON_APPS_SERVER_JOBS_DESCENDANTS_H_

#include <sys/types.h>

#include "baton/apps/server/jobs/store.h"

namespace baton::server {

// Returns false only if the command, whose process was `pid`, has left nothing running. It is much
// faster than a scan of /proc.
bool MayHaveDescendants(const Receipt& receipt, pid_t pid);

// Returns when the processes of a lost Job have exited, which it enforces at the Job's timeout.
void EnforceTimeout(const Receipt& receipt);

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_JOBS_DESCENDANTS_H_
