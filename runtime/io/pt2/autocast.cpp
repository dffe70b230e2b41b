#include "runtime/io/pt2/autocast.h"

#include <algorithm>

namespace circlet::pt2 {
namespace {

// The operators that autocast runs in half precision, and the composites that are made of them, by their prefixes.
constexpr std::string_view kNarrowed[] = {"_convolution",
                                          "addbmm.",
                                          "addmm.",
                                          "addmv.",
                                          "addr.",
                                          "baddbmm.",
                                          "bilinear.",
                                          "bmm.",
                                          "conv",
                                          "einsum.",
                                          "gru",
                                          "inner.",
                                          "linalg_matmul.",
                                          "linalg_multi_dot.",
                                          "linalg_vecdot.",
                                          "linear.",
                                          "lstm",
                                          "matmul.",
                                          "mm.",
                                          "mv.",
                                          "prelu.",
                                          "rnn_",
                                          "scaled_dot_product_attention.",
                                          "tensordot."};

bool is_narrowed(std::string_view op) {
  return std::any_of(std::begin(kNarrowed), std::end(kNarrowed),
                     [&](std::string_view prefix) { return op.substr(op.find('.') + 1).starts_with(prefix); });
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
