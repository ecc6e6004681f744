// The text block of each canonical result. A client may show a model nothing else, so the text
// alone gives the outcome, the exit code and the Job's id.

#ifndef BATON_APPS_SERVER_TOOLS_RESULT_TEXT_H_
#define BATON_APPS_SERVER_TOOLS_RESULT_TEXT_H_

#include <string>

#include "baton/execution_view/execution_view.h"

namespace baton::server {

// Each takes the `output` of its tool's successful result.
using TextFormatter = std::string (*)(const Json& output);
std::string FormatObservation(const Json& output);
std::string FormatReadiness(const Json& output);
std::string FormatStop(const Json& output);
std::string FormatInput(const Json& output);
std::string FormatJobList(const Json& output);
std::string FormatLogPage(const Json& output);
std::string FormatAsJson(const Json& output);

// Takes the canonical result of a command tool, whether or not it succeeded.
std::string FormatCommand(const execution_view::ToolResult& result);

// Returns the lines for the `job_attention` of `output`, each after a newline.
std::string FormatAttention(const Json& output);

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_TOOLS_RESULT_TEXT_H_
