#include "runtime/io/circle/options.h"

#include <flatbuffers/reflection_generated.h>

#include <algorithm>
#include <cstring>

#include "runtime/core/error.h"
#include "runtime/io/circle/tensor_types.h"

namespace circlet::circle_io {
namespace {

using reflection::Field;
constexpr flatbuffers::uoffset_t kLongestList = 1 << 16;

std::string_view name_of(const Field& field) { return field.name()->c_str(); }
bool is_subgraph(const Field& field) { return name_of(field).ends_with("subgraph_index"); }
bool is_enum(const Field& field) { return field.type()->index() >= 0; }
bool is_tensor_type(const reflection::Enum& type) { return type.name()->str() == "circlet.wire.TensorType"; }

// Reflection sorts fields by name; attributes keep the table's order.
std::vector<const Field*> fields_of(const BuiltinInfo& builtin) {
  std::vector<const Field*> fields;
  if (builtin.options == nullptr) return fields;
  for (const Field* field : *builtin.options->fields()) {
    if (!field->deprecated()) fields.push_back(field);
  }
  std::sort(fields.begin(), fields.end(), [](const Field* a, const Field* b) { return a->id() < b->id(); });
  return fields;
}

template <typename T>
T read_scalar(const Field& field, const flatbuffers::Table* table) {
  const T fallback =
      std::is_floating_point_v<T> ? static_cast<T>(field.default_real()) : static_cast<T>(field.default_integer());
  return table != nullptr ? table->GetField<T>(field.offset(), fallback) : fallback;
}

template <typename Stored, typename Held>
Attribute read_list(const Field& field, const flatbuffers::Table& table) {
  Attribute::List list;
  const auto& values = *table.GetPointer<const flatbuffers::Vector<Stored>*>(field.offset());
  require(values.size() <= kLongestList, "the option '{}' has {} entries", name_of(field), values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    Stored value{};  // copied, since the file need not align it
    std::memcpy(&value, values.Data() + i * sizeof value, sizeof value);
    list.emplace_back(Held{value});
  }
  return list;
}

Attribute interpret_integer(const Field& field, std::int64_t value) {
  if (is_subgraph(field)) {
    require(value >= 0, "the option '{}' is {}", name_of(field), value);
    return Subgraph{static_cast<std::size_t>(value)};
  }
  if (!is_enum(field)) return value;
  const reflection::Enum& type = schema_enum(field.type()->index());
  if (is_tensor_type(type)) return dtype_of_code(static_cast<std::int8_t>(value));
  const auto* member = type.values()->LookupByKey(value);
  require(member != nullptr, "the option '{}' has the unknown value {}", name_of(field), value);
  return member->name()->str();
}

// None for an absent list or string, which is not the same as an empty one.
Attribute read_field(const Field& field, const flatbuffers::Table* table) {
  switch (field.type()->base_type()) {
    case reflection::Bool:
      return read_scalar<std::uint8_t>(field, table) != 0;
    case reflection::Float:
      return double{read_scalar<float>(field, table)};
    case reflection::Byte:
      return interpret_integer(field, read_scalar<std::int8_t>(field, table));
    case reflection::Int:
    case reflection::UInt:
      return interpret_integer(field, read_scalar<std::int32_t>(field, table));
    case reflection::Long:
      return read_scalar<std::int64_t>(field, table);
    default:
      break;
  }
  if (table == nullptr || !table->CheckField(field.offset())) return {};
  if (field.type()->base_type() == reflection::String) {
    return table->GetPointer<const flatbuffers::String*>(field.offset())->str();
  }
  if (field.type()->element() == reflection::Float) return read_list<float, double>(field, *table);
  if (field.type()->element() == reflection::Long) return read_list<std::int64_t, std::int64_t>(field, *table);
  return read_list<std::int32_t, std::int64_t>(field, *table);
}

std::int64_t integer_of(const Field& field, const Attribute& value) {
  if (value.is<Subgraph>()) return static_cast<std::int64_t>(value.subgraph().index);
  if (value.is<DType>()) return code_of_dtype(value.dtype());
  if (!is_enum(field)) return value.integer();
  for (const auto* member : *schema_enum(field.type()->index()).values()) {
    if (value.string() == member->name()->c_str()) return member->value();
  }
  fail(ErrorKind::Internal, "the option '{}' has no value {}", name_of(field), value.string());
}

std::int32_t narrow(const Field& field, std::int64_t value) {
  if (value < INT32_MIN || value > INT32_MAX) {
    fail(ErrorKind::Unsupported, "the option '{}' is {}, but Circle holds it in 32 bits", name_of(field), value);
  }
  return static_cast<std::int32_t>(value);
}

flatbuffers::Offset<void> write_out_of_line(const Field& field, const Attribute& value,
                                            flatbuffers::FlatBufferBuilder& builder) {
  if (field.type()->base_type() == reflection::String) return builder.CreateString(value.string()).Union();
  if (field.type()->base_type() != reflection::Vector) return {};
  const Attribute::List& list = value.list();
  if (field.type()->element() == reflection::Float) {
    std::vector<float> reals;
    for (const Attribute& item : list) reals.push_back(static_cast<float>(item.real()));
    return builder.CreateVector(reals).Union();
  }
  if (field.type()->element() == reflection::Long) return builder.CreateVector(value.integers()).Union();
  std::vector<std::int32_t> integers;
  for (const Attribute& item : list) integers.push_back(narrow(field, item.integer()));
  return builder.CreateVector(integers).Union();
}

void write_scalar(const Field& field, const Attribute& value, flatbuffers::FlatBufferBuilder& builder) {
  const std::int64_t fallback = field.default_integer();
  switch (field.type()->base_type()) {
    case reflection::Bool:
      return builder.AddElement<std::uint8_t>(field.offset(), value.boolean() ? 1 : 0, fallback != 0 ? 1 : 0);
    case reflection::Float:
      return builder.AddElement(field.offset(), static_cast<float>(value.real()),
                                static_cast<float>(field.default_real()));
    case reflection::Byte:
      return builder.AddElement(field.offset(), static_cast<std::int8_t>(integer_of(field, value)),
                                static_cast<std::int8_t>(fallback));
    case reflection::Long:
      return builder.AddElement(field.offset(), value.integer(), fallback);
    default:
      return builder.AddElement(field.offset(), narrow(field, integer_of(field, value)), narrow(field, fallback));
  }
}

// Runtimes trust these options over the tensors, so they are derived here and cannot disagree.
Attributes with_implied_options(const Graph& graph, const Node& node) {
  Attributes options = node.attributes;
  const auto has = [&](std::size_t slot) { return slot < node.inputs.size() && node.inputs[slot] != kNoValue; };
  const auto input = [&](std::size_t slot) -> const Value& { return graph.value(node.inputs[slot]); };
  const auto imply = [&](std::string_view name, Attribute value) {
    if (options.find(name) == nullptr) options.set(name, std::move(value));
  };
  if (!has(0) || node.outputs.empty()) return options;
  const DType result = graph.value(node.outputs[0]).type.dtype;
  const auto results = static_cast<std::int64_t>(node.outputs.size());

  if (node.op == "CAST") {
    options.set("in_data_type", input(0).type.dtype);
    options.set("out_data_type", result);
  }
  if (node.op == "ARG_MAX" || node.op == "ARG_MIN") imply("output_type", result);
  if (node.op == "SHAPE") imply("out_type", result);
  if (node.op == "PACK") options.set("values_count", static_cast<std::int64_t>(node.inputs.size()));
  if (node.op == "UNPACK") options.set("num", results);
  if (node.op == "SPLIT" || node.op == "SPLIT_V") options.set("num_splits", results);
  if (node.op == "RESHAPE" && has(1) && input(1).is_constant())
    options.set("new_shape", input(1).constant.to_integers());
  if (node.op == "DEPTHWISE_CONV_2D" && has(1)) {
    const Shape &image = input(0).type.shape, &filter = input(1).type.shape;
    if (image.size() == 4 && filter.size() == 4 && image[3] > 0) imply("depth_multiplier", filter[3] / image[3]);
  }
  return options;
}

}  // namespace

Attributes read_options(const BuiltinInfo& builtin, const flatbuffers::Table* table) {
  Attributes options;
  for (const Field* field : fields_of(builtin)) {
    Attribute value = read_field(*field, table);
    if (!value.is_none()) options.set(name_of(*field), std::move(value));
  }
  return options;
}

flatbuffers::Offset<void> write_options(const BuiltinInfo& builtin, const Graph& graph, const Node& node,
                                        flatbuffers::FlatBufferBuilder& builder) {
  const Attributes options = with_implied_options(graph, node);
  for (const auto& [name, value] : options) {
    if (builtin.options == nullptr || builtin.options->fields()->LookupByKey(name.c_str()) == nullptr) {
      fail(ErrorKind::Internal, "{} has no option '{}'", builtin.name, name);
    }
  }
  if (builtin.options == nullptr) return {};

  struct Pending {
    const Field* field;
    const Attribute* value;
    flatbuffers::Offset<void> out_of_line;
  };
  std::vector<Pending> pending;
  for (const Field* field : fields_of(builtin)) {
    const Attribute* value = options.find(name_of(*field));
    if (value == nullptr || value->is_none()) continue;
    pending.push_back({field, value, write_out_of_line(*field, *value, builder)});
  }
  const auto start = builder.StartTable();
  for (const Pending& option : pending) {
    if (option.out_of_line.IsNull()) {
      write_scalar(*option.field, *option.value, builder);
    } else {
      builder.AddOffset(option.field->offset(), option.out_of_line);
    }
  }
  return {builder.EndTable(start)};
}

}  // namespace circlet::circle_io
