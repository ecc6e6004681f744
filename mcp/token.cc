#include "baton/mcp/token.h"

#include <fcntl.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "baton/base/digest.h"
#include "baton/base/file_descriptor.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"

namespace baton::mcp {

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, 4096));
  return ParseToken(text, path);
}

absl::StatusOr<std::string> ParseToken(std::string_view text, const std::string& path) {
  const std::string_view token = absl::StripAsciiWhitespace(StripBom(text));
  if (token.empty() || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return InvalidError(path, " must hold one token: printable ASCII, without spaces");
  }
  return std::string(token);
}

absl::StatusOr<std::string> ReadOrMakeToken(const std::string& path) {
  if (PathExists(path)) return ReadToken(path);
  ABSL_RETURN_IF_ERROR(MakeDirs(GetDirName(path)));
  // Servers that start together must agree on it.
  ABSL_ASSIGN_OR_RETURN(const Fd lock, LockFile(path + ".lock"));
  if (!PathExists(path)) {
    ABSL_RETURN_IF_ERROR(WriteFile(path, GenerateRandomHex(32) + "\n", Durability::kSynced));
  }
  return ReadToken(path);
}

}  // namespace baton::mcp
