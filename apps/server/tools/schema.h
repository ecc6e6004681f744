// A tool's JSON Schema and its parser, both from the message in arguments.proto.

#ifndef BATON_APPS_SERVER_TOOLS_SCHEMA_H_
#define BATON_APPS_SERVER_TOOLS_SCHEMA_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "baton/base/json_doc.h"
#include "baton/base/json_text.h"
#include "google/protobuf/message.h"

namespace baton::server {

// `wc` is the schema of `_wc`, for a tool that advertises it.
JsonText MakeSchema(const google::protobuf::Descriptor& type,
                    const std::optional<JsonText>& wc = {});

// Null and an empty optional string count as absent, and a value may be JSON in a string. Envelope
// keys at the top are ignored. An error names the argument.
absl::Status ParseArguments(JsonView arguments, google::protobuf::Message& message);

// Returns whether `key` is `_wc`, or an id that some clients add to every call.
bool IsEnvelopeKey(JsonView key);

// Returns the JSON that the string `value` contains; an empty document for anything else.
JsonDoc DecodeJsonString(JsonView value);

// Fails, naming the key, if `object` has one twice.
absl::Status CheckKeysDiffer(JsonView object);

// Clears each optional field, at any depth, that only spells out its default.
void DropDefaults(google::protobuf::Message& message);

// A key from a request, in a form that is safe to quote in an error.
std::string QuoteKey(JsonView key);

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_TOOLS_SCHEMA_H_
