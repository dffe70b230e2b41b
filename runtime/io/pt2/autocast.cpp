#include "runtime/io/pt2/autocast.h"

namespace circlet::pt2 {
namespace {

// The operators that autocast runs in half precision, and the composites that are made of them.
constexpr std::string_view kNarrowed =
    " _convolution addbmm addmm addmv addr affine_grid_generator baddbmm bilinear bmm conv1d conv2d conv3d"
    " conv_transpose1d conv_transpose2d conv_transpose3d convolution einsum gru gru_cell inner linalg_matmul"
    " linalg_multi_dot linalg_vecdot linear lstm lstm_cell matmul matrix_power mm mv prelu rnn_relu rnn_relu_cell"
    " rnn_tanh rnn_tanh_cell scaled_dot_product_attention tensordot ";

bool is_narrowed(std::string_view op) {
  constexpr std::string_view kSpace = "aten.";
  if (!op.starts_with(kSpace)) return false;
  const std::string name(op.substr(kSpace.size(), op.rfind('.') - kSpace.size()));
  return kNarrowed.find(" " + name + " ") != std::string_view::npos;
}

}  // namespace

DType autocast_type(const Graph& graph, const Node& node, std::size_t slot) {
  const DType own = graph.value(node.inputs[slot]).type.dtype;
  if (node.outputs.empty() || !is_floating(own) || own == DType::Float64 || node.op.starts_with("higher_order."))
    return own;
  const DType result = graph.value(node.outputs[0]).type.dtype;
  if (node.aliases || !node.writes.empty() || !is_floating(result) || result == DType::Float64) return own;
  if (result != DType::Float32) return is_narrowed(node.op) ? result : own;
  // Widening changes no value, so it needs no list. An operator that is told its type converts by itself.
  return node.attributes.get_or("dtype", {}).is_none() ? result : own;
}

}  // namespace circlet::pt2
