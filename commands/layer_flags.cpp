#include "commands/layer_flags.h"

#include <algorithm>
#include <cctype>

#include "runtime/core/error.h"

namespace circlet {
namespace {

struct LayerType {
  std::string_view name;
  DType data;
  std::optional<Codes> weights;
};

constexpr LayerType kTypes[] = {
    {"float", DType::Float32},
    {"float32", DType::Float32},
    {"uint8", DType::UInt8},
    {"int8", DType::Int8},
    {"int16", DType::Int16},
    {"int16x8", DType::Int16, Codes::Int8},
    {"float16", DType::Float32, Codes::Float16},
    {"int8", DType::Float32, Codes::Int8},
    {"int8-weights", DType::Float32, Codes::Int8},
    {"int4", DType::Float32, Codes::Int4},
    {"q8_0", DType::Float32, Codes::GgmlQ8_0},
    {"q4_0", DType::Float32, Codes::GgmlQ4_0},
};

const LayerType* type_named(std::string_view name, bool quantizes) {
  const auto* found = std::find_if(std::begin(kTypes), std::end(kTypes), [&](const LayerType& type) {
    return type.name == name && (quantizes || type.data == DType::Float32);
  });
  return found == std::end(kTypes) ? nullptr : found;
}

std::string quoted_for_shell(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_.=/:-").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (std::all_of(word.begin(), word.end(), is_plain)) return word;
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

}  // namespace

std::optional<Codes> weights_named(const std::string& name) {
  const LayerType* type = type_named(name, false);
  return type == nullptr ? std::nullopt : type->weights;
}

LayerChoice parse_layer(const std::string& text, bool quantizes) {
  const std::size_t split = text.rfind('=');
  const LayerType* type =
      split == std::string::npos || split == 0 ? nullptr : type_named(text.substr(split + 1), quantizes);
  require(type != nullptr, "--layer takes NAME=TYPE, not '{}'. The types are float, {}, float16, int4, q8_0 and q4_0",
          text, quantizes ? "int16, int16x8, int8, uint8, int8-weights" : "int8");
  return {text.substr(0, split), type->data, type->weights};
}

std::string layer_flag(const LayerChoice& choice, bool quantizes) {
  const auto* type = std::find_if(std::begin(kTypes), std::end(kTypes), [&](const LayerType& one) {
    return one.data == choice.dtype && one.weights == choice.weights && type_named(one.name, quantizes) == &one;
  });
  return "--layer " + quoted_for_shell(fmt::format("{}={}", choice.pattern, type->name));
}

}  // namespace circlet
