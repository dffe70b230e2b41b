#include "runtime/io/circle/operator_versions.h"

#include <algorithm>
#include <map>
#include <sstream>

#include "runtime/ir/circle_operator.h"

namespace circlet::circle_io {
namespace {

// Operators, and what each later version added, as TensorFlow's tools/versioning/op_version.cc has it. A word is the
// data's type, an option that is set, or one of the features below.
constexpr std::pair<std::string_view, std::string_view> kVersions[] = {
    {"ABS", "int8 2 uint8 2 int16 3 plain_int16 4 int32 5"},
    {"ADD", "int8 2 int16 3 int64 4 plain_int16 5"},
    {"ARG_MAX ARG_MIN", "int8 2 bool 3"},
    {"AVERAGE_POOL_2D MAX_POOL_2D BATCH_MATMUL LOGISTIC TANH SOFTMAX MEAN MIRROR_PAD REDUCE_MAX REDUCE_MIN RELU6 RSQRT",
     "int8 2 int16 3"},
    {"BATCH_MATMUL", "asymmetric_quantize_inputs 4"},
    {"BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND", "int8 2 rank_3 3 int16 4"},
    {"BROADCAST_TO", "always 2 int8 3 int16 3"},
    {"CAST",
     "uint32 2 to_uint32 2 int8 3 to_int8 3 uint16 4 to_uint16 4 float16 5 to_float16 5 float64 5 to_float64 5 "
     "int4 6 bfloat16 7 to_bfloat16 7"},
    {"CONCATENATION PACK", "int8 2 int16 3 uint32 4"},
    {"CONV_2D", "hybrid 2 int8 3 int16 4 hybrid_per_channel 5 grouped 6 second_int4 7"},
    {"DEPTHWISE_CONV_2D", "dilated 2 int8 3 hybrid 4 int16 5 hybrid_per_channel 6 second_int4 7"},
    {"DEPTH_TO_SPACE SPACE_TO_DEPTH SPLIT_V SUM LOG_SOFTMAX L2_NORMALIZATION SQUARED_DIFFERENCE", "int8 2"},
    {"DEQUANTIZE", "int8 2 int16 3 float16 3 per_channel 5 int4 6"},
    {"DIV", "broadcast_above_4 2"},
    {"DYNAMIC_UPDATE_SLICE", "float16 3 int16 4"},
    {"EMBEDDING_LOOKUP", "int4 4 per_channel 4"},
    {"EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL", "int8 2"},
    {"EXP LOG REDUCE_PROD SQRT FLOOR_MOD", "int8 2 int16 2"},
    {"FAKE_QUANT", "narrow_range 2"},
    {"FILL", "bool 2 int8 3 int16 3 float16 4"},
    {"FLOOR_DIV", "float32 2 int8 3 int16 3"},
    {"FULLY_CONNECTED",
     "hybrid 3 int8 4 keep_num_dims 5 two_operands 6 int16 7 asymmetric_quantize_inputs 9 "
     "second_int4 10 hybrid_per_channel 12"},
    {"GATHER", "int8 2 bool 3 int16 4 batch_dims 5 second_int16 6 int4 7"},
    {"GATHER_ND", "int16 3 second_int16 4 bool 5"},
    {"GELU", "int8 2 uint8 2"},
    {"LEAKY_RELU", "int16 2"},
    {"MAXIMUM MINIMUM", "int8 2 broadcast_above_4 3 int16 4"},
    {"MUL", "int8 2 enlarging 3 int16 4 int64 5 plain_int16 7 uint32 7"},
    {"PAD PADV2", "int8 2 int16 3 rank_above_4 4 bool 5"},
    {"QUANTIZE", "to_int16 2 to_per_channel 3"},
    {"RANGE", "int64 2"},
    {"RELU", "int8 2 uint8 2 int16 3"},
    {"RESIZE_BILINEAR", "int8 2 half_pixel_centers 3 int16 4"},
    {"RESIZE_NEAREST_NEIGHBOR", "int8 2 half_pixel_centers 3 align_corners 3 int16 4"},
    {"REVERSE_V2", "bool 2 int8 3"},
    {"SELECT", "rank_above_4 3"},
    {"SIGN", "int32 2"},
    {"SLICE", "int8 2 int16 4 rank_above_4 5 uint32 6"},
    {"SPLIT", "int8 2 int32 3 int16 4"},
    {"STRIDED_SLICE", "int8 2 bool 3 rank_above_4 4 ellipsis_mask 6 new_axis_mask 6 uint32 7 offset 8"},
    {"SUB", "int8 2 broadcast_above_4 3 int64 4 int16 5"},
    {"SVDF", "hybrid 2 int8 3 asymmetric_quantize_inputs 4"},
    {"TILE", "int8 3"},
    {"TOPK_V2", "int8 2 int16 3"},
    {"TRANSPOSE", "int8 2 bool 3 rank_above_4 4 int16 5 rank_above_5 6"},
    {"TRANSPOSE_CONV", "second_int8 2 bias 3 activation 4"},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", "asymmetric_quantize_inputs 3 diagonal_recurrent_tensors 4 int16 5"},
    {"UNPACK", "int8 2 uint8 2 bool 3 int16 4"},
    {"WHERE", "not_bool 2"},
};

using Additions = std::vector<std::pair<std::string, std::int32_t>>;

std::map<std::string, Additions> additions_by_operator() {
  std::map<std::string, Additions> table;
  for (const auto& [operators, additions] : kVersions) {
    std::istringstream names{std::string(operators)};
    for (std::string name; names >> name;) {
      std::istringstream words{std::string(additions)};
      for (Additions::value_type addition; words >> addition.first >> addition.second;) table[name].push_back(addition);
    }
  }
  return table;
}

std::size_t scale_count(const Value& value) { return value.quantization ? value.quantization->scales.size() : 0; }

std::vector<std::string> features_of(const Graph& graph, const Node& node) {
  const Value absent;
  const auto operand = [&](std::size_t slot) -> const Value& {
    return slot < node.inputs.size() && node.inputs[slot] != kNoValue ? graph.value(node.inputs[slot]) : absent;
  };
  const Value &data = operand(circle_operator(node.op).operands.data), &second = operand(1);
  const Value& result = node.outputs.empty() ? absent : graph.value(node.outputs[0]);
  const Shape &shape = data.type.shape, &other = second.type.shape;
  const auto type_of = [](const Value& value) { return std::string(dtype_name(value.type.dtype)); };
  std::vector<std::string> features{"always", type_of(data), "second_" + type_of(second), "to_" + type_of(result)};
  const auto note = [&](bool holds, std::string_view feature) {
    if (holds) features.emplace_back(feature);
  };
  for (const auto& [name, value] : node.attributes) {
    const bool is_number = value.is<bool>() || value.is<std::int64_t>();
    note(is_number && value.integer() != 0, name);
    note(is_number && name.starts_with("dilation") && value.integer() != 1, "dilated");
  }
  note(has_activation(node), "activation");
  note(data.type.dtype != DType::Bool, "not_bool");
  note(data.type.dtype == DType::Int16 && scale_count(data) == 0, "plain_int16");
  note(shape.size() == 3, "rank_3");
  note(shape.size() > 4, "rank_above_4");
  note(shape.size() > 5, "rank_above_5");
  note(shape != other && result.type.shape.size() > 4, "broadcast_above_4");
  note(shape.size() == 4 && other.size() == 4 && shape[3] != other[3], "grouped");
  note(node.inputs.size() == 2, "two_operands");
  note(&operand(3) != &absent, "bias");
  note(scale_count(data) > 1, "per_channel");
  note(scale_count(result) > 1, "to_per_channel");
  const bool is_hybrid = is_floating(data.type.dtype) && second.type.dtype == DType::Int8;
  note(is_hybrid, "hybrid");
  note(is_hybrid && scale_count(second) > 1, "hybrid_per_channel");
  const auto scale = [](const Value& value) { return scale_count(value) > 0 ? value.quantization->scales[0] : 0.0F; };
  note(scale(result) > 0 && scale(data) * scale(second) >= scale(result), "enlarging");
  return features;
}

}  // namespace

std::int32_t operator_version(const Graph& graph, const Node& node) {
  static const std::map<std::string, Additions> table = additions_by_operator();
  const auto row = table.find(node.op);
  if (row == table.end()) return 1;
  const std::vector<std::string> features = features_of(graph, node);
  std::int32_t version = 1;
  for (const auto& [feature, added_in] : row->second) {
    if (std::find(features.begin(), features.end(), feature) != features.end()) version = std::max(version, added_in);
  }
  return version;
}

}  // namespace circlet::circle_io
