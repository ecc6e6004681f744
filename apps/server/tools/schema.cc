#include "baton/apps/server/tools/schema.h"

#include <algorithm>
#include <cstdint>
#include <set>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "baton/apps/server/tools/arguments.pb.h"
#include "baton/base/status.h"

namespace baton::server {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::Message;
using Field = google::protobuf::FieldDescriptor;

const Rule& GetRule(const Field& field) { return field.options().GetExtension(rule); }

bool IsRequired(const Field& field) {
  return field.is_required() || (field.is_repeated() && GetRule(field).min() > 0);
}

std::vector<std::string_view> ListChoices(const Field& field) {
  std::vector<std::string_view> names(field.enum_type()->value_count());
  for (int i = 0; i < std::ssize(names); ++i) names[i] = field.enum_type()->value(i)->name();
  return names;
}

void DescribeObject(const Descriptor& type, const std::optional<JsonText>& wc, JsonObject& schema);

void DescribeValue(const Field& field, JsonObject& schema) {
  const Rule& limits = GetRule(field);
  switch (field.cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      return DescribeObject(*field.message_type(), std::nullopt, schema);
    case Field::CPPTYPE_BOOL:
      schema.Set("type", "boolean");
      return;
    case Field::CPPTYPE_ENUM:
      schema.Set("type", "string").Set("enum", ListChoices(field));
      return;
    case Field::CPPTYPE_STRING:
      schema.Set("type", "string");
      return;
    default:
      schema.Set("type", field.cpp_type() == Field::CPPTYPE_DOUBLE ? "number" : "integer");
      if (limits.has_min()) schema.Set("minimum", limits.min());
      if (limits.has_max() && !limits.clamp()) schema.Set("maximum", limits.max());
      if (field.has_default_value()) schema.Set("default", field.default_value_int64());
  }
}

void DescribeFields(const Descriptor& type, JsonObject& properties,
                    std::vector<std::string_view>& required) {
  for (int i = 0; i < type.field_count(); ++i) {
    const Field& field = *type.field(i);
    const Rule& limits = GetRule(field);
    if (limits.inlined()) DescribeFields(*field.message_type(), properties, required);
    if (limits.inlined()) continue;
    JsonObject schema;
    if (limits.is_object()) {
      schema.Set("type", "object")
          .Set("additionalProperties", JsonObject().Set("type", "string").Done());
    } else if (field.is_repeated()) {
      JsonObject element;
      DescribeValue(field, element);
      schema.Set("type", "array").Set("items", element.Done()).Set("maxItems", limits.max());
    } else {
      DescribeValue(field, schema);
    }
    properties.Set(field.name(), schema.SetUnlessEmpty("description", limits.doc()).Done());
    if (IsRequired(field)) required.push_back(field.name());
  }
}

void DescribeObject(const Descriptor& type, const std::optional<JsonText>& wc, JsonObject& schema) {
  schema.Set("type", "object");
  if (type.field_count() == 0) return;
  JsonObject properties;
  std::vector<std::string_view> required;
  DescribeFields(type, properties, required);
  schema.Set("properties", properties.Set("_wc", wc).Done());
  if (!required.empty()) schema.Set("required", required);
  schema.Set("additionalProperties", false);
}

// Below here, an error's message starts with the path to the value, or a space if that is empty.
absl::Status PrefixPath(std::string_view step, const absl::Status& status) {
  return status.ok() ? status : InvalidError(step, status.message());
}

absl::Status CheckRange(double value, const Rule& limits, std::string_view unit) {
  if (limits.has_min() && value < static_cast<double>(limits.min())) {
    return InvalidError(" must be at least ", limits.min(), unit);
  }
  if (limits.has_max() && !limits.clamp() && value > static_cast<double>(limits.max())) {
    return InvalidError(" is over the limit of ", limits.max(), unit);
  }
  return absl::OkStatus();
}

absl::Status ParseObject(JsonView object, Message& message, bool top);

// A number stands for its own spelling, as in the arguments of a program.
std::optional<std::string> GetText(JsonView value) {
  return value.is_number() ? std::string(value.raw()) : value.String();
}

std::vector<std::string_view> ListNames(const Descriptor& type) {
  std::vector<std::string_view> names;
  for (int i = 0; i < type.field_count(); ++i) {
    const Field& field = *type.field(i);
    if (GetRule(field).inlined()) {
      names.append_range(ListNames(*field.message_type()));
    } else {
      names.push_back(field.name());
    }
  }
  return names;
}

absl::Status ParseNumber(JsonView value, const Field& field, Message& message) {
  const Rule& limits = GetRule(field);
  const bool whole = field.cpp_type() == Field::CPPTYPE_INT64;
  std::optional<double> number = value.Double();
  if (!number) return InvalidError(" must be a number");
  ABSL_RETURN_IF_ERROR(CheckRange(*number, limits, ""));
  const bool clamped = limits.clamp() && *number > static_cast<double>(limits.max());
  if (!whole) {
    message.GetReflection()->SetDouble(&message, &field,
                                       clamped ? static_cast<double>(limits.max()) : *number);
    return absl::OkStatus();
  }
  const std::optional<int64_t> integer = clamped ? limits.max() : value.Int();
  if (!integer) return InvalidError(" must be a whole number");
  message.GetReflection()->SetInt64(&message, &field, *integer);
  return absl::OkStatus();
}

// Sets the field, or adds one element to it.
absl::Status ParseValue(JsonView value, const Field& field, Message& message) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  const bool is_text =
      field.cpp_type() == Field::CPPTYPE_STRING || field.cpp_type() == Field::CPPTYPE_ENUM;
  const JsonDoc decoded = is_text ? JsonDoc() : DecodeJsonString(value);
  if (!decoded.root().absent()) value = decoded.root();
  switch (field.cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      if (!value.is_object()) return InvalidError(" must be an object");
      if (field.message_type()->field_count() == 0) return absl::OkStatus();
      return PrefixPath(".",
                        ParseObject(value,
                                    field.is_repeated() ? *fields.AddMessage(&message, &field)
                                                        : *fields.MutableMessage(&message, &field),
                                    /*top=*/false));
    case Field::CPPTYPE_BOOL:
      if (!value.is_true() && value.raw() != "false") return InvalidError(" must be true or false");
      fields.SetBool(&message, &field, value.is_true());
      return absl::OkStatus();
    case Field::CPPTYPE_ENUM:
      if (const auto* choice = field.enum_type()->FindValueByName(value.Str())) {
        fields.SetEnum(&message, &field, choice);
        return absl::OkStatus();
      }
      return InvalidError(" must be one of ", absl::StrJoin(ListChoices(field), ", "));
    case Field::CPPTYPE_STRING: {
      std::optional<std::string> text = GetText(value);
      if (!text) return InvalidError(" must be a string");
      if (absl::StrContains(*text, '\0') && field.name() != "data")
        return InvalidError(" has a NUL character");
      if (field.is_repeated()) {
        fields.AddString(&message, &field, *std::move(text));
        return absl::OkStatus();
      }
      ABSL_RETURN_IF_ERROR(
          CheckRange(static_cast<double>(text->size()), GetRule(field), " byte(s)"));
      fields.SetString(&message, &field, *std::move(text));
      return absl::OkStatus();
    }
    default:
      return ParseNumber(value, field, message);
  }
}

absl::Status ParseVariables(JsonView object, const Field& field, Message& message) {
  if (!object.is_object()) return InvalidError(" must be an object of names and values");
  absl::Status status = PrefixPath(".", CheckKeysDiffer(object));
  std::set<std::string> entries;
  object.ForEachMember([&](JsonView key, JsonView value) {
    const std::string name = key.Str();
    const std::optional<std::string> text =
        value.raw() == "false" || value.is_true() ? std::string(value.raw()) : GetText(value);
    if (name.empty() || name.contains('=') || !text || (name + *text).contains('\0'))
      status.Update(InvalidError(": ", QuoteKey(key),
                                 " needs a name without = and a string value, with no NUL"));
    entries.insert(absl::StrCat(name, "=", text.value_or("")));
  });
  ABSL_RETURN_IF_ERROR(status);
  for (const std::string& entry : entries)
    message.GetReflection()->AddString(&message, &field, entry);
  return CheckRange(static_cast<double>(entries.size()), GetRule(field), " member(s)");
}

absl::Status ParseField(JsonView value, const Field& field, Message& message) {
  message.GetReflection()->ClearField(&message, &field);
  if (value.absent() || (value.Is("") && !IsRequired(field))) return absl::OkStatus();
  if (!field.is_repeated()) return ParseValue(value, field, message);
  const JsonDoc decoded = DecodeJsonString(value);
  if (!decoded.root().absent()) value = decoded.root();
  if (GetRule(field).is_object()) return ParseVariables(value, field, message);
  if (!value.is_array()) return InvalidError(" must be an array");
  const std::vector<JsonView> elements = value.Elements();
  ABSL_RETURN_IF_ERROR(
      CheckRange(static_cast<double>(elements.size()), GetRule(field), " item(s)"));
  for (size_t i = 0; i < elements.size(); ++i) {
    ABSL_RETURN_IF_ERROR(
        PrefixPath(absl::StrCat("[", i, "]"), ParseValue(elements[i], field, message)));
  }
  return absl::OkStatus();
}

absl::Status ParseMember(JsonView key, JsonView value, Message& message) {
  const Descriptor& type = *message.GetDescriptor();
  for (int i = 0; i < type.field_count(); ++i) {
    const Field& field = *type.field(i);
    // An inlined field is the last.
    if (GetRule(field).inlined()) {
      return ParseMember(key, value, *message.GetReflection()->MutableMessage(&message, &field));
    }
    if (key.Is(field.name())) return PrefixPath(field.name(), ParseField(value, field, message));
  }
  return absl::NotFoundError("");
}

absl::Status ParseObject(JsonView object, Message& message, bool top) {
  ABSL_RETURN_IF_ERROR(CheckKeysDiffer(object));
  absl::Status status;
  object.ForEachMember([&](JsonView key, JsonView value) {
    if (!status.ok() || (top && IsEnvelopeKey(key))) return;
    status = ParseMember(key, value, message);
    if (absl::IsNotFound(status))
      status = InvalidError(QuoteKey(key),
                            " is not an argument that this tool supports. The valid names are ",
                            absl::StrJoin(ListNames(*message.GetDescriptor()), ", "));
  });
  ABSL_RETURN_IF_ERROR(status);
  const Descriptor& type = *message.GetDescriptor();
  for (int i = 0; i < type.field_count(); ++i) {
    const Field& field = *type.field(i);
    if (IsRequired(field) && object[field.name()].absent()) {
      return InvalidError(field.name(), " is required");
    }
  }
  return absl::OkStatus();
}

bool HoldsDefault(const Message& message, const Field& field) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  switch (field.cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      return fields.GetMessage(message, &field).ByteSizeLong() == 0;
    case Field::CPPTYPE_BOOL:
      return fields.GetBool(message, &field) == field.default_value_bool();
    case Field::CPPTYPE_ENUM:
      return fields.GetEnum(message, &field) == field.default_value_enum();
    case Field::CPPTYPE_STRING:
      return fields.GetString(message, &field) == field.default_value_string();
    case Field::CPPTYPE_INT64:
      return fields.GetInt64(message, &field) == field.default_value_int64();
    default:
      return false;
  }
}

}  // namespace

JsonText MakeSchema(const Descriptor& type, const std::optional<JsonText>& wc) {
  JsonObject schema;
  DescribeObject(type, wc, schema);
  return schema.Done();
}

absl::Status ParseArguments(JsonView arguments, Message& message) {
  return ParseObject(arguments, message, /*top=*/true);
}

bool IsEnvelopeKey(JsonView key) {
  return key.Is("_wc") || key.Is("toolCallId") || key.Is("tool_call_id");
}

JsonDoc DecodeJsonString(JsonView value) {
  if (!value.is_string()) return {};
  std::string text = value.Str();
  if (text == "True" || text == "False") absl::AsciiStrToLower(&text);
  return JsonDoc::Parse(text).value_or(JsonDoc());
}

absl::Status CheckKeysDiffer(JsonView object) {
  absl::Status status;
  std::set<std::string> seen;
  object.ForEachMember([&](JsonView key, JsonView) {
    if (status.ok() && !seen.insert(key.Str()).second) {
      status = InvalidError(QuoteKey(key), " is given twice");
    }
  });
  return status;
}

void DropDefaults(Message& message) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  std::vector<const Field*> given;
  fields.ListFields(message, &given);
  for (const Field* field : given) {
    if (field->is_repeated() || field->is_required()) continue;
    if (field->message_type() != nullptr) DropDefaults(*fields.MutableMessage(&message, field));
    if (HoldsDefault(message, *field)) fields.ClearField(&message, field);
  }
}

std::string QuoteKey(JsonView key) {
  const std::string name = key.Str();
  const auto plain = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  return name.size() <= 64 && std::ranges::all_of(name, plain) ? absl::StrCat("`", name, "`")
                                                               : "a key";
}

}  // namespace baton::server
