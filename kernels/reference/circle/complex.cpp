// Operators on complex tensors, which are held as reals with a last axis of two parts.

#include <cmath>

#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/evaluation.h"
#include "kernels/reference/circle/layout.h"

namespace circlet::circle {
namespace {

TensorType part_type(TensorType pairs) {
  require(is_floating(pairs.dtype) && !pairs.shape.empty() && pairs.shape.back() == 2, "the operand is not complex");
  pairs.shape.pop_back();
  return pairs;
}

TensorType pair_type(TensorType part) {
  part.shape.push_back(2);
  return part;
}

TensorType part_rule(const Operands& operands) { return part_type(operands.type(0)); }

Tensor part_of(const Tensor& pairs, std::int64_t which) {
  return pick(pairs, {progression(pairs.size() / 2, which, 2)}).reshaped(part_type(pairs.type()).shape);
}

Tensor paired(const Tensor& real, const Tensor& imaginary) {
  const Reals first(real), second(imaginary);
  Result<double> y(pair_type({DType::Float32, real.shape()}));
  for (std::int64_t i = 0; i < first.size(); ++i) {
    y[2 * i] = first[i];
    y[2 * i + 1] = second[i];
  }
  return y.finish();
}

Tensor magnitude(Call& call, const TensorType& type) {
  const Reals x(call.input(0));
  Result<double> y(type);
  for (std::int64_t i = 0; i < y.size(); ++i) y[i] = std::hypot(x[2 * i], x[2 * i + 1]);
  return y.finish();
}

// A node like `node` under its name for reals, which reads and gives single parts.
Graph on_parts(const Node& node, const TensorType& result) {
  Graph graph{.values = {{.type = result}}, .nodes = {node}};
  graph.nodes[0].op.erase(0, node.op.find('.') + 1);
  graph.nodes[0].outputs = {0};
  return graph;
}

// An operator that moves its first operand's elements moves each part alike.
void define_by_parts(Definitions& d, const std::string& op) {
  const Definition plain = d.all().at(op);
  const auto rule = [plain](const Operands& operands) {
    std::vector<KnownOperand> known{{true, part_type(operands.type(0))}};
    for (std::size_t slot = 1; slot < operands.count(); ++slot)
      known.push_back(operands.has(slot) ? KnownOperand{true, operands.type(slot), operands.content(slot)}
                                         : KnownOperand());
    const Graph graph = on_parts(operands.node(), part_type(operands.declared()));
    return pair_type(plain.rule({graph, graph.nodes[0], known})[0]);
  };
  d.add(("complex." + op).c_str(), rule, [plain](Call& call, const TensorType& type) {
    const Graph graph = on_parts(call.node(), part_type(type));
    const auto moved = [&](std::int64_t which) {
      Tensors inputs = call.inputs();
      inputs[0] = part_of(inputs[0], which);
      Call part(graph, graph.nodes[0], std::move(inputs), call.parallel());
      return evaluate(plain, part)[0];
    };
    return paired(moved(0), moved(1));
  });
}

// To a real type, the imaginary part is dropped.
TensorType cast_rule(const Operands& operands) {
  const bool from_pairs = operands.is_complex(operands.node().inputs.at(0));
  const TensorType part{operands.declared().dtype, from_pairs ? part_rule(operands).shape : operands.shape(0)};
  return operands.is_complex(operands.node().outputs[0]) ? pair_type(part) : part;
}

Tensor cast(Call& call, const TensorType& type) {
  const Tensor& x = call.input(0);
  if (!call.output_value(0).is_complex) return part_of(x, 0).cast(type.dtype).widened();
  return call.input_value(0).is_complex ? x : paired(x, Tensor::zeros(x.dtype(), x.shape()));
}

TensorType product_rule(const Operands& operands) {
  return pair_type({DType::Float32, broadcast_shape(part_rule(operands).shape, part_type(operands.type(1)).shape)});
}

Tensor product(Call& call, const TensorType& type) {
  const Reals a(broadcast(call.input(0), type.shape)), b(broadcast(call.input(1), type.shape));
  Result<double> y(type);
  for (std::int64_t i = 0; i < y.size(); i += 2) {
    y[i] = a[i] * b[i] - a[i + 1] * b[i + 1];
    y[i + 1] = a[i] * b[i + 1] + a[i + 1] * b[i];
  }
  call.note_terms(2);
  return y.finish();
}

TensorType shape_rule(const Operands& operands) {
  return {operands.index_dtype("out_type", DType::Int32), {std::ssize(part_rule(operands).shape)}};
}

}  // namespace

void define_complex(Definitions& d) {
  d.add("REAL", part_rule, [](Call& call, const TensorType&) { return part_of(call.input(0), 0); });
  d.add("IMAG", part_rule, [](Call& call, const TensorType&) { return part_of(call.input(0), 1); });
  d.add("COMPLEX_ABS", part_rule, magnitude);
  for (const char* op : {"BROADCAST_TO", "EXPAND_DIMS", "RESHAPE", "SQUEEZE", "TRANSPOSE"}) define_by_parts(d, op);
  d.add("complex.CAST", cast_rule, cast);
  d.add("complex.MUL", product_rule, product);
  d.add("complex.SHAPE", shape_rule, [](Call& call, const TensorType& type) {
    return Tensor::of_integers(type.dtype, type.shape, part_type(call.input(0).type()).shape);
  });
}

}  // namespace circlet::circle
