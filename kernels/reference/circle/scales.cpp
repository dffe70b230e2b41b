#include "kernels/reference/circle/scales.h"

#include <algorithm>
#include <cmath>

#include "kernels/reference/circle/layout.h"
#include "runtime/core/error.h"

namespace circlet::circle {
namespace {

// Calls visit(position, scale, zero point) for each element.
template <typename Visit>
void for_each_scaled(const Shape& shape, const Quantization& grid, Visit visit) {
  const bool has_channels = grid.scales.size() > 1;
  const auto axis = static_cast<std::size_t>(has_channels ? grid.axis : 0);
  require(!has_channels || (axis < shape.size() && shape[axis] == std::ssize(grid.scales)),
          "{} scales do not fit axis {} of {}", grid.scales.size(), grid.axis, shape_text(shape));
  const Lanes lanes(has_channels ? shape : Shape{1, element_count(shape)}, axis);
  for (std::int64_t outer = 0, position = 0; outer < lanes.outer; ++outer) {
    for (std::size_t channel = 0; channel < grid.scales.size(); ++channel) {
      const auto zero_point = static_cast<double>(grid.zero_points.at(channel));
      for (std::int64_t i = 0; i < lanes.inner; ++i) visit(position++, grid.scales[channel], zero_point);
    }
  }
}

}  // namespace

Tensor real_numbers(const Tensor& stored, const Quantization& grid) {
  Tensor real = Tensor::wide_uninitialized(DType::Float32, stored.shape());
  real.assign(stored);
  double* y = real.mutable_values<double>().data();
  for_each_scaled(stored.shape(), grid,
                  [=](std::int64_t i, float scale, double zero) { y[i] = scale * (y[i] - zero); });
  return real;
}

Tensor stored_integers(const Tensor& real, const Quantization& grid, DType dtype) {
  const bool in_float32 = grid.scales.size() == 1 && byte_width(dtype) <= 2;
  const auto lowest = static_cast<double>(lowest_integer(dtype));
  const double highest = std::min(static_cast<double>(highest_integer(dtype)), 0x1p62);
  const Reals x(real);
  Result<std::int64_t> y({dtype, real.shape()});
  for_each_scaled(real.shape(), grid, [&](std::int64_t i, float scale, double zero) {
    const double steps = std::round(in_float32 ? static_cast<float>(x[i]) / scale : x[i] / scale);
    y[i] = static_cast<std::int64_t>(std::clamp((std::isnan(steps) ? 0 : steps) + zero, lowest, highest));
  });
  return y.finish();
}

}  // namespace circlet::circle
