// Bearer tokens, kept in files.

#ifndef BATON_MCP_TOKEN_H_
#define BATON_MCP_TOKEN_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace baton::mcp {

// Returns the one word in `text`, which is the content of the file `path`. Errors never quote it.
absl::StatusOr<std::string> ParseToken(std::string_view text, const std::string& path);

absl::StatusOr<std::string> ReadToken(const std::string& path);

// As ReadToken, but first saves a random token if there is no such file.
absl::StatusOr<std::string> ReadOrMakeToken(const std::string& path);

}  // namespace baton::mcp

#endif  // BATON_MCP_TOKEN_H_
