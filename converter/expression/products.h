#pragma once

#include "converter/expression/movement.h"

namespace circlet::converter {

// x [..., in] times weights [out, in], plus an optional bias that broadcasts against the result.
Expr linear(Expr x, Expr weights, Expr bias = {});
// torch.matmul, with vectors and broadcast batches.
Expr matmul(Expr a, Expr b);
// The product of batches of matrices as one operator, whether or not an operand is constant.
Expr batch_matmul(Expr a, Expr b, bool transpose_b = false);
// Replaces an axis of `x` by its product with a matrix [out, in].
Expr transform_axis(Expr x, int axis, Expr matrix);

// How a filter or a pool moves along one spatial axis.
struct Window {
  std::int64_t size = 1, stride = 1, dilation = 1;
  Margin margin;

  std::int64_t extent() const { return (size - 1) * dilation + 1; }
  Size steps(const Size& input) const { return (input + (margin.before + margin.after - extent())) / stride + 1; }
  // Whether the margin is what Circle's SAME padding gives.
  bool is_same_padding(std::int64_t input) const;
};
using Windows = std::vector<Window>;

// x is [batch, spatial..., channels] and the filter [out, spatial..., channels / groups], with 1 to 3 spatial axes.
Expr convolve(Expr x, Expr filter, Expr bias, Windows windows, std::int64_t groups);
// The transpose of convolve(). Each margin is cut off the full result, or added to it if it is negative.
Expr convolve_transposed(Expr x, Expr filter, Expr bias, Windows windows);
// The same as a plain convolution of an input with zeros between its elements.
Expr convolve_spread(Expr x, Expr filter, Expr bias, Windows windows, std::int64_t groups);

}  // namespace circlet::converter
