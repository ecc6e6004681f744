// The names and numbers of the Model Context Protocol that both sides use.

#ifndef BATON_MCP_PROTOCOL_H_
#define BATON_MCP_PROTOCOL_H_

#include <algorithm>
#include <cstddef>
#include <string_view>

namespace baton::mcp {

// The modern revision has no handshake: every request says what it speaks.
enum class Era { kLegacy, kModern };

inline constexpr std::string_view kModernVersion = "2026-07-28";
inline constexpr std::string_view kLegacyVersions[] = {"2025-11-25", "2025-06-18", "2025-03-26",
                                                       "2024-11-05"};

inline bool IsLegacy(std::string_view version) {
  return std::ranges::find(kLegacyVersions, version) != std::end(kLegacyVersions);
}

inline constexpr size_t kMaxMessageBytes = 16 << 20;
inline constexpr std::string_view kTooLarge = "a message is over the limit of 16 MiB";
// How many requests a server has open at once.
inline constexpr size_t kMaxRequests = 2048;

// Keys of `_meta`.
inline constexpr std::string_view kVersionKey = "io.modelcontextprotocol/protocolVersion";
inline constexpr std::string_view kCapabilitiesKey = "io.modelcontextprotocol/clientCapabilities";
inline constexpr std::string_view kClientKey = "io.modelcontextprotocol/clientInfo";
inline constexpr std::string_view kServerKey = "io.modelcontextprotocol/serverInfo";
inline constexpr std::string_view kSubscriptionKey = "io.modelcontextprotocol/subscriptionId";

// HTTP headers.
inline constexpr char kVersionHeader[] = "MCP-Protocol-Version";
inline constexpr char kMethodHeader[] = "Mcp-Method";
inline constexpr char kNameHeader[] = "Mcp-Name";
inline constexpr char kSessionHeader[] = "Mcp-Session-Id";

// JSON-RPC error codes.
inline constexpr int kParseError = -32700;
inline constexpr int kInvalidRequest = -32600;
inline constexpr int kMethodNotFound = -32601;
inline constexpr int kInvalidParams = -32602;
inline constexpr int kInternalError = -32603;
inline constexpr int kHeaderMismatch = -32020;
inline constexpr int kUnsupportedVersion = -32022;

}  // namespace baton::mcp

#endif  // BATON_MCP_PROTOCOL_H_
