#include "runtime/io/circle/copies.h"

#include "runtime/ir/quantization.h"

namespace circlet::circle_io {

bool on_other_grids(const Value& a, const Value& b) {
  return is_quantized(a) && is_quantized(b) &&
         (a.quantization->scales != b.quantization->scales ||
          a.quantization->zero_points != b.quantization->zero_points);
}

void append_copy(Graph& graph, ValueId from, ValueId to, const Node& cause) {
  const Shape shape = graph.value(to).type.shape;
  const Tensor sizes = Tensor::of_integers(DType::Int32, {std::ssize(shape)}, shape);
  const ValueId operand = graph.add_value({graph.value(to).name + "/shape", sizes.type(), sizes});
  graph.nodes.push_back({.name = graph.value(to).name,
                         .op = "RESHAPE",
                         .inputs = {from, operand},
                         .outputs = {to},
                         .origins = cause.origins});
}

}  // namespace circlet::circle_io
