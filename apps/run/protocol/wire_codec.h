// The binary encoding of the messages between a host and its step client. Unlike JSON it carries
// any bytes, as arguments and variables are, and it needs only the standard library.
//
// A message is a struct whose `Fields` method ties its members. A member is an integer, an enum, a
// string, a vector, a variant or such a struct.

#ifndef BATON_APPS_RUN_PROTOCOL_WIRE_CODEC_H_
#define BATON_APPS_RUN_PROTOCOL_WIRE_CODEC_H_

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace baton::run {
namespace wire_internal {

template <typename T>
concept Scalar = std::is_integral_v<T> || std::is_enum_v<T>;
template <typename T>
concept Vector = std::is_same_v<T, std::vector<typename T::value_type>>;
template <typename T>
concept Variant = requires(T value) { value.valueless_by_exception(); };

template <typename T>
void Append(const T& value, std::string& output) {
  if constexpr (Scalar<T>) {
    const auto number = static_cast<int64_t>(value);
    output.append(reinterpret_cast<const char*>(&number), sizeof number);
  } else if constexpr (std::is_same_v<T, std::string>) {
    Append(value.size(), output);
    output += value;
  } else if constexpr (Vector<T>) {
    Append(value.size(), output);
    for (const auto& element : value) Append(element, output);
  } else if constexpr (Variant<T>) {
    Append(value.index(), output);
    std::visit([&](const auto& alternative) { Append(alternative, output); }, value);
  } else if constexpr (!std::is_empty_v<T>) {
    std::apply([&](const auto&... fields) { (Append(fields, output), ...); }, value.Fields());
  }
}

// Removes the encoding of `value` from the start of `input`. Returns false if it is malformed.
template <typename T>
bool Consume(std::string_view& input, T& value) {
  if constexpr (Scalar<T>) {
    int64_t number = 0;
    if (input.size() < sizeof number) return false;
    std::memcpy(&number, input.data(), sizeof number);
    input.remove_prefix(sizeof number);
    value = static_cast<T>(number);
    return true;
  } else if constexpr (std::is_same_v<T, std::string>) {
    size_t size = 0;
    if (!Consume(input, size) || size > input.size()) return false;
    value = input.substr(0, size);
    input.remove_prefix(size);
    return true;
  } else if constexpr (Vector<T>) {
    size_t size = 0;
    if (!Consume(input, size) || size > input.size()) return false;
    value.resize(size);
    for (auto& element : value) {
      if (!Consume(input, element)) return false;
    }
    return true;
  } else if constexpr (Variant<T>) {
    size_t index = 0;
    const auto consume_alternative = [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return ((index == kIndex && Consume(input, value.template emplace<kIndex>())) || ...);
    };
    return Consume(input, index) &&
           consume_alternative(std::make_index_sequence<std::variant_size_v<T>>());
  } else if constexpr (std::is_empty_v<T>) {
    return true;
  } else {
    return std::apply([&](auto&... fields) { return (Consume(input, fields) && ...); },
                      value.Fields());
  }
}

}  // namespace wire_internal

template <typename Message>
std::string EncodeMessage(const Message& message) {
  std::string bytes;
  wire_internal::Append(message, bytes);
  return bytes;
}

// Returns std::nullopt unless `bytes` is exactly one Message.
template <typename Message>
std::optional<Message> DecodeMessage(std::string_view bytes) {
  Message message;
  if (!wire_internal::Consume(bytes, message) || !bytes.empty()) return std::nullopt;
  return message;
}

}  // namespace baton::run

#endif  // BATON_APPS_RUN_PROTOCOL_WIRE_CODEC_H_
