#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/io/onnx/fields.h"

// The messages of onnx.proto as plain data that points into the file. A graph or a tensor inside another message stays
// encoded until it is asked for, so that parsing never recurses.
namespace circlet::onnx {

using Encoded = std::string_view;
using Entries = std::vector<std::pair<std::string_view, std::string_view>>;
using Opsets = std::vector<std::pair<std::string_view, std::int64_t>>;

struct TensorMessage {
  std::string_view name;
  std::vector<std::int64_t> dims;
  std::int64_t data_type = 0;
  std::optional<std::string_view> raw;
  std::vector<double> reals;           // float_data or double_data
  std::vector<std::int64_t> integers;  // int32_data, int64_data or uint64_data
  bool is_external = false, is_segment = false;
  Entries external;
};

struct AttributeMessage {
  std::string_view name, reference;
  AttributeKind kind = AttributeKind::Undefined;
  double real = 0;
  std::int64_t integer = 0;
  std::string_view text;
  Encoded tensor, graph;
  std::vector<double> reals;
  std::vector<std::int64_t> integers;
  std::vector<std::string_view> texts;
};

struct NodeMessage {
  std::string_view name, op_type, domain, overload, doc_string;
  std::vector<std::string_view> inputs, outputs;
  std::vector<AttributeMessage> attributes;
  Entries metadata;
};

struct ValueMessage {
  struct Dimension {
    std::int64_t size = -1;
    std::string_view symbol;
  };

  std::string_view name;
  bool is_tensor = false;
  std::int64_t element_type = 0;
  std::optional<std::vector<Dimension>> shape;
};

struct GraphMessage {
  std::string_view name;
  std::vector<NodeMessage> nodes;
  std::vector<std::pair<std::string_view, Encoded>> initializers;  // by name
  std::vector<ValueMessage> inputs, outputs, values;
  bool has_sparse_initializers = false;
};

struct FunctionMessage {
  std::string_view name, domain, overload;
  std::vector<std::string_view> inputs, outputs;
  std::vector<AttributeMessage> defaults;
  std::vector<NodeMessage> nodes;
  Opsets opsets;
};

struct ModelMessage {
  std::int64_t ir_version = 0;
  std::string_view producer, producer_version;
  std::optional<Encoded> graph;
  Opsets opsets;
  std::vector<FunctionMessage> functions;
};

// Each throws BadInput for bytes that are not such a message. The domain "ai.onnx" is read as "".
ModelMessage parse_model(Encoded bytes);
GraphMessage parse_graph(Encoded bytes);
TensorMessage parse_tensor(Encoded bytes);

}  // namespace circlet::onnx
