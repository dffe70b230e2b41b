#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace reflection {
struct Enum;
struct Object;
}  // namespace reflection

namespace circlet {

// A builtin operator, as the schema's reflection data describes it.
struct BuiltinInfo {
  std::string_view name;
  std::int32_t code = 0;
  const reflection::Object* options = nullptr;  // null if it takes no table
  std::uint8_t options_tag = 0;                 // the table's value in the union BuiltinOptions
  bool in_second_union = false;                 // or in BuiltinOptions2
};

// Null for an operator that the schema does not know.
const BuiltinInfo* find_builtin(std::string_view name);
const BuiltinInfo* find_builtin(std::int32_t code);

// The enumeration that a field's type refers to.
const reflection::Enum& schema_enum(std::int32_t index);

}  // namespace circlet
