#ifndef BATON_APPS_RUN_CLIENT_INVOCATION_H_
#define BATON_APPS_RUN_CLIENT_INVOCATION_H_

#include <string>
#include <vector>

#include "baton/apps/run/protocol/client_protocol.h"

namespace baton::run {

// Describes this process. It consumes no input.
Expected<Invocation> DescribeInvocation(std::vector<std::string> arguments);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_CLIENT_INVOCATION_H_
