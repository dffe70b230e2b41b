// Matrix products, and the rotation of pairs of channels.

#include <algorithm>

#include "kernels/reference/circle/bias.h"
#include "kernels/reference/circle/definitions.h"

namespace circlet::circle {
namespace {

// The weights are [outputs, inputs], and the operand is read as rows of `inputs` elements.
TensorType fully_connected_rule(const Operands& operands) {
  const std::string format = enum_option(operands.node(), "weights_format", "DEFAULT");
  if (format != "DEFAULT") fail(ErrorKind::Unsupported, "the weights format {} is not supported", format);
  operands.require_floating(0);
  operands.require_floating(1);
  const Shape& weights = operands.shape(1, 2);
  check_bias(operands, 2, weights[0]);
  Shape shape = operands.shape(0);
  if (!flag_option(operands.node(), "keep_num_dims")) {
    return {operands.dtype(0), {exact_quotient(size_product(shape, 0, shape.size()), weights[1]), weights[0]}};
  }
  require(!shape.empty(), "the operand is a scalar");
  same_size(shape.back(), weights[1], "the last sizes of the operand and the weights");
  shape.back() = weights[0];
  return {operands.dtype(0), shape};
}

// The weights of some of the outputs. Encoded ones are decoded when they are read.
Tensor rows_of(const Tensor& weights, std::int64_t first, std::int64_t count) {
  return weights.view({count, weights.shape()[1]}, weights.strides(), weights.offset() + first * weights.strides()[0]);
}

Tensor fully_connected(Call& call, const TensorType& type) {
  const std::int64_t outputs = call.input(1).shape()[0], inputs = call.input(1).shape()[1];
  const Matrices x(call.input(0));
  Result<double> y = start_from_bias(call, 2, type);
  const auto multiply = [&](std::int64_t first, std::int64_t count, Parallel& parallel) {
    const Matrices weights(rows_of(call.input(1), first, count));
    dense_product(x.at(0, y.size() / outputs, inputs, inputs), weights.at(0, count, inputs, inputs).transposed(),
                  y.data() + first, outputs, DenseUpdate::Accumulate, parallel);
  };
  if (call.input(1).encoding() == nullptr) {
    multiply(0, outputs, call.parallel());
  } else {
    constexpr std::int64_t kPiece = 192;
    call.parallel().for_each(static_cast<std::size_t>((outputs + kPiece - 1) / kPiece),
                             [&](std::size_t piece, std::size_t) {
                               const std::int64_t first = static_cast<std::int64_t>(piece) * kPiece;
                               multiply(first, std::min(kPiece, outputs - first), Parallel::serial());
                             });
  }
  call.note_terms(inputs);
  return y.finish();
}

Shape batch_of(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

TensorType batch_matmul_rule(const Operands& operands) {
  operands.require_floating(0);
  operands.require_same_dtype(0, 1);
  Shape left = operands.shape(0), right = operands.shape(1);
  require(left.size() >= 2 && right.size() >= 2, "both operands must have rank 2 or more");
  if (flag_option(operands.node(), "adjoint_lhs")) std::swap(left.back(), left[left.size() - 2]);
  if (flag_option(operands.node(), "adjoint_rhs")) std::swap(right.back(), right[right.size() - 2]);
  same_size(left.back(), right[right.size() - 2], "the inner sizes");
  Shape shape = broadcast_shape(batch_of(left), batch_of(right));
  shape.insert(shape.end(), {left[left.size() - 2], right.back()});
  return {operands.dtype(0), shape};
}

Tensor batch_matmul(Call& call, const TensorType& type) {
  const Shape &left_shape = call.input(0).shape(), &right_shape = call.input(1).shape();
  const Matrices left(call.input(0)), right(call.input(1));
  const bool adjoint_left = flag_option(call.node(), "adjoint_lhs"),
             adjoint_right = flag_option(call.node(), "adjoint_rhs");
  const auto matrix = [](const Matrices& all, const Shape& shape, std::int64_t batch, bool adjoint) {
    const std::int64_t rows = shape[shape.size() - 2], columns = shape.back();
    const DenseMatrix stored = all.at(batch * rows * columns, rows, columns, columns);
    return adjoint ? stored.transposed() : stored;
  };
  std::vector<std::pair<std::int64_t, std::int64_t>> pairs;
  Result<double> y(type);
  for_each_run(batch_of(left_shape), batch_of(right_shape), batch_of(type.shape), Parallel::serial(),
               [&](const BroadcastRun& run) {
                 for (std::int64_t i = 0; i < run.length; ++i) {
                   pairs.emplace_back(run.left + i * run.left_step, run.right + i * run.right_step);
                 }
               });
  const std::int64_t each = y.size() / std::ssize(pairs), depth = matrix(left, left_shape, 0, adjoint_left).columns;
  for_each_piece(
      std::ssize(pairs), size_product(each, depth) / 8, call.parallel(), [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t batch = begin; batch < end; ++batch) {
          const auto [a, b] = pairs[static_cast<std::size_t>(batch)];
          dense_product(matrix(left, left_shape, a, adjoint_left), matrix(right, right_shape, b, adjoint_right),
                        y.data() + batch * each, type.shape.back(), DenseUpdate::Overwrite, call.parallel());
        }
      });
  call.note_terms(depth);
  return y.finish();
}

// The operands are the tensor, a table of sines and a table of cosines.
TensorType rope_rule(const Operands& operands) {
  const std::string mode = enum_option(operands.node(), "mode", "GPT_NEOX");
  require(mode == "GPT_NEOX" || mode == "GPT_J", "there is no mode {}", mode);
  const Shape& shape = operands.shape(0);
  require(!shape.empty(), "the operand is a scalar");
  exact_quotient(shape.back(), 2);
  for (const std::size_t table : {1, 2}) {
    operands.require_same_dtype(0, table);
    same_shape(shape, broadcast_shape(shape, operands.shape(table)));
  }
  return like_floating_input(operands);
}

// GPT_NEOX rotates channel i with channel i + half, and GPT_J each even channel with the next.
Tensor rope(Call& call, const TensorType& type) {
  const Reals x(call.input(0)), sine(broadcast(call.input(1), type.shape)),
      cosine(broadcast(call.input(2), type.shape));
  const std::int64_t half = type.shape.back() / 2;
  const bool interleaves = enum_option(call.node(), "mode", "GPT_NEOX") == "GPT_J";
  Result<double> y(type);
  for (std::int64_t row = 0; row < y.size(); row += 2 * half) {
    for (std::int64_t pair = 0; pair < half; ++pair) {
      const std::int64_t i = row + (interleaves ? 2 * pair : pair), j = i + (interleaves ? 1 : half);
      y[i] = x[i] * cosine[i] - x[j] * sine[i];
      y[j] = x[j] * cosine[j] + x[i] * sine[j];
    }
  }
  call.note_terms(2);
  return y.finish();
}

}  // namespace

void define_products(Definitions& d) {
  d.add("FULLY_CONNECTED", fully_connected_rule, fully_connected);
  d.add("BATCH_MATMUL", batch_matmul_rule, batch_matmul);
  d.add("ROPE", rope_rule, rope);
}

}  // namespace circlet::circle
