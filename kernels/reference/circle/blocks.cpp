// Operators that trade spatial blocks for channels or batches. Each is a reshape, a transpose and a reshape, with
// padding or cropping; xtensor does these on the elements' positions, and the elements then follow.

#include <xtensor/xadapt.hpp>
#include <xtensor/xarray.hpp>
#include <xtensor/xmanipulation.hpp>
#include <xtensor/xstrided_view.hpp>
#include <xtensor/xtensor.hpp>

#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/layout.h"

namespace circlet::circle {
namespace {

using Positions = xt::xarray<std::int64_t>;

Positions filled(const Shape& shape, const Integers& values) {
  Positions positions = Positions::from_shape(shape);
  std::copy(values.begin(), values.end(), positions.begin());
  return positions;
}

Positions positions_of(const Shape& shape) { return filled(shape, progression(element_count(shape), 0, 1)); }

Positions shuffled(Positions positions, const Shape& split, const Integers& order, const Shape& merged) {
  positions.reshape(split);
  Positions result = xt::transpose(positions, order);
  result.reshape(merged);
  return result;
}

Tensor elements_at(const Tensor& x, const Positions& positions, const Shape& shape, Scalar fill = Scalar::integer(0)) {
  return pick(x, {Integers(positions.begin(), positions.end())}, fill).reshaped(shape);
}

std::int64_t block_size(const Node& node) {
  const std::int64_t size = integer_option(node, "block_size");
  require(size > 0, "the block size is {}", size);
  return size;
}

TensorType space_to_depth_rule(const Operands& operands) {
  const Shape& x = operands.shape(0, 4);
  const std::int64_t b = block_size(operands.node());
  return {operands.dtype(0), {x[0], exact_quotient(x[1], b), exact_quotient(x[2], b), size_product(x[3], b * b)}};
}

Tensor space_to_depth(Call& call, const TensorType& type) {
  const Shape &x = call.input(0).shape(), &y = type.shape;
  const std::int64_t b = block_size(call.node());
  return elements_at(call.input(0), shuffled(positions_of(x), {x[0], y[1], b, y[2], b, x[3]}, {0, 1, 3, 2, 4, 5}, y),
                     y);
}

TensorType depth_to_space_rule(const Operands& operands) {
  const Shape& x = operands.shape(0, 4);
  const std::int64_t b = block_size(operands.node());
  return {operands.dtype(0), {x[0], size_product(x[1], b), size_product(x[2], b), exact_quotient(x[3], b * b)}};
}

Tensor depth_to_space(Call& call, const TensorType& type) {
  const Shape &x = call.input(0).shape(), &y = type.shape;
  const std::int64_t b = block_size(call.node());
  return elements_at(call.input(0), shuffled(positions_of(x), {x[0], x[1], x[2], b, b, y[3]}, {0, 1, 3, 2, 4, 5}, y),
                     y);
}

// The operands are [batch, one or two spatial axes, channels], the block's sizes, and the margins of each spatial axis.
TensorType batch_blocks_rule(const Operands& operands) {
  Shape shape = operands.shape(0);
  require(shape.size() == 3 || shape.size() == 4, "the operand must have rank 3 or 4, not {}", shape.size());
  const auto block = operands.integers(1), margins = operands.integers(2);
  if (!block || !margins) {
    std::fill(shape.begin(), shape.end() - 1, kDynamic);
    return {operands.dtype(0), shape};
  }
  require(block->size() + 2 == shape.size() && margins->size() == 2 * block->size(),
          "the block and its margins must cover {} axes", shape.size() - 2);
  const bool to_batch = operands.node().op == "SPACE_TO_BATCH_ND";
  for (std::size_t i = 0; i < block->size(); ++i) {
    const std::int64_t b = (*block)[i], before = (*margins)[2 * i], after = (*margins)[2 * i + 1];
    require(b > 0 && before >= 0 && after >= 0, "a block of {} has the margins {} and {}", b, before, after);
    std::int64_t& size = shape[i + 1];
    shape[0] = to_batch ? size_product(shape[0], b) : exact_quotient(shape[0], b);
    if (to_batch) {
      size = exact_quotient(size_sum(size, size_sum(before, after)), b);
    } else if (size != kDynamic) {
      size = size_product(size, b) - size_sum(before, after);
      require(size >= 0, "more is cropped than axis {} holds", i + 1);
    }
  }
  return {operands.dtype(0), shape};
}

// Both sides of the trade, at rank 4.
struct BatchBlocks {
  BatchBlocks(const Call& call, Shape spatial_shape, Shape batched_shape)
      : spatial(std::move(spatial_shape)), batched(std::move(batched_shape)), block(call.input(1).to_integers()) {
    Integers margins = call.input(2).to_integers();
    if (spatial.size() == 3) {
      spatial.insert(spatial.begin() + 2, 1);
      batched.insert(batched.begin() + 2, 1);
      block.push_back(1);
      margins.resize(4);
    }
    padded = {spatial[0], batched[1] * block[0], batched[2] * block[1], spatial[3]};
    inside = {xt::all(), xt::range(margins[0], margins[0] + spatial[1]), xt::range(margins[2], margins[2] + spatial[2]),
              xt::all()};
  }

  Shape spatial, batched, padded;
  Integers block;
  xt::xstrided_slice_vector inside;
};

Tensor space_to_batch(Call& call, const TensorType& type) {
  const BatchBlocks b(call, call.input(0).shape(), type.shape);
  Positions padded = filled(b.padded, progression(element_count(b.padded), kOutside, 0));
  if (call.input(0).size() > 0) xt::strided_view(padded, b.inside) = positions_of(b.spatial);
  const Shape split{b.spatial[0], b.batched[1], b.block[0], b.batched[2], b.block[1], b.spatial[3]};
  const auto& scale = call.input_value(0).quantization;
  return elements_at(call.input(0), shuffled(std::move(padded), split, {2, 4, 0, 1, 3, 5}, b.batched), type.shape,
                     Scalar::integer(scale && !scale->zero_points.empty() ? scale->zero_points[0] : 0));
}

Tensor batch_to_space(Call& call, const TensorType& type) {
  const BatchBlocks b(call, type.shape, call.input(0).shape());
  const Shape split{b.block[0], b.block[1], b.spatial[0], b.batched[1], b.batched[2], b.spatial[3]};
  Positions padded = shuffled(positions_of(b.batched), split, {2, 3, 0, 4, 1, 5}, b.padded);
  return elements_at(call.input(0), xt::strided_view(padded, b.inside), type.shape);
}

}  // namespace

void define_blocks(Definitions& d) {
  d.add("SPACE_TO_DEPTH", space_to_depth_rule, space_to_depth);
  d.add("DEPTH_TO_SPACE", depth_to_space_rule, depth_to_space);
  d.add("SPACE_TO_BATCH_ND", batch_blocks_rule, space_to_batch);
  d.add("BATCH_TO_SPACE_ND", batch_blocks_rule, batch_to_space);
}

}  // namespace circlet::circle
