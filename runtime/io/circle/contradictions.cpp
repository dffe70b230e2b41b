#include "runtime/io/circle/contradictions.h"

#include <flatbuffers/reflection_generated.h>

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/io/circle/options.h"
#include "runtime/ir/circle_operator.h"
#include "schema/circle_generated.h"

namespace circlet::circle_io {
namespace {

// By their count: the operators whose rows do not say how many operands they take.
constexpr std::string_view kFixedCounts[] = {
    "",
    " AVERAGE_POOL_2D DEPTH_TO_SPACE L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOG_SOFTMAX MAX_POOL_2D"
    " RANK SHAPE SOFTMAX SPACE_TO_DEPTH SQUEEZE UNPACK WHERE ZEROS_LIKE ",
    " ARG_MAX ARG_MIN BATCH_MATMUL BROADCAST_TO CUMSUM EMBEDDING_LOOKUP EXPAND_DIMS FILL GATHER GATHER_ND MIRROR_PAD"
    " RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SPLIT TILE TOPK_V2 TRANSPOSE ",
    " BATCH_TO_SPACE_ND DYNAMIC_UPDATE_SLICE INSTANCE_NORM RANGE SCATTER_ND SELECT SLICE SPACE_TO_BATCH_ND SPLIT_V ",
    " ONE_HOT STRIDED_SLICE "};

std::size_t most_operands(const std::string& op) {
  for (std::size_t count = 1; count < std::size(kFixedCounts); ++count) {
    if (kFixedCounts[count].find(" " + op + " ") != std::string_view::npos) return count;
  }
  const CircleOperator::Operands& row = circle_operator(op).operands;
  if (row.weighted) return row.weighted->bias + 1;
  if (row.family == Family::Unary || row.family == Family::Broadcasts) return row.data + row.data_count;
  if (row.family == Family::Reduces) return 2;
  return row.family == Family::Pads ? 3 : SIZE_MAX;
}

// Options that were never filled in say float32 twice.
void check_cast(const Attributes& options, const Graph& graph, const Node& node) {
  const DType from = options.at("in_data_type").dtype(), to = options.at("out_data_type").dtype();
  if ((from == DType::Float32 && to == from) || node.inputs.empty() || node.inputs[0] == kNoValue) return;
  require(from == graph.value(node.inputs[0]).type.dtype && to == graph.value(node.outputs[0]).type.dtype,
          "its options cast {} to {}, but its tensors have other types", dtype_name(from), dtype_name(to));
}

void check_operator(const wire::Operator& stored, const Graph& graph, const Node& node) {
  const BuiltinInfo* builtin = find_builtin(node.op);
  if (builtin == nullptr || node.outputs.empty()) return;
  require(node.inputs.size() <= most_operands(node.op), "it has {} operands, but takes at most {}", node.inputs.size(),
          most_operands(node.op));
  require(node.op != "TOPK_V2" || node.outputs.size() == 2, "it must have two results");
  const auto kind = static_cast<std::uint8_t>(stored.builtin_options_type());
  // LiteRT reads a table of the wrong kind as zeros, and ONE's runtimes crash. Where there is no option, none looks.
  if (kind == 0 || builtin->options == nullptr || builtin->options->fields()->size() == 0) return;
  require(kind == builtin->options_tag, "its options are those of another operator");
  if (node.op == "CAST")
    check_cast(read_options(*builtin, static_cast<const flatbuffers::Table*>(stored.builtin_options())), graph, node);
}

// Runtimes allocate by the shape, and Circlet goes by the signature.
void check_signature(const wire::Tensor& stored, const Value& value) {
  const auto *shape = stored.shape(), *signature = stored.shape_signature();
  if (flatbuffers::VectorLength(signature) == 0 || shape == nullptr) return;
  const auto agree = [](std::int32_t size, std::int32_t stated) { return stated == size || stated == kDynamic; };
  require(std::equal(shape->begin(), shape->end(), signature->begin(), signature->end(), agree),
          "tensor '{}': its shape does not fit its shape signature", value.name);
}

}  // namespace

void refuse_contradictions(const wire::SubGraph& stored, const Graph& graph) {
  for (flatbuffers::uoffset_t i = 0; i < flatbuffers::VectorLength(stored.tensors()); ++i)
    check_signature(*stored.tensors()->Get(i), graph.values[i]);
  for (flatbuffers::uoffset_t i = 0; i < flatbuffers::VectorLength(stored.operators()); ++i) {
    const Node& node = graph.nodes[i];
    try {
      check_operator(*stored.operators()->Get(i), graph, node);
    } catch (Error& error) {
      error.at_node(node.name, node.op, "");
      throw;
    }
  }
}

}  // namespace circlet::circle_io
