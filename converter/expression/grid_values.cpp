#include "converter/expression/grid_values.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/error.h"

namespace circlet::converter {
namespace {

// How many neighbouring elements share a scale.
std::size_t run_length(const Shape& shape, const Quantization& grid) {
  const auto axis = static_cast<std::size_t>(grid.axis);
  if (grid.scales.size() == 1) return SIZE_MAX;
  require(axis < shape.size() && shape[axis] == std::ssize(grid.scales), "the scales do not fit {}", shape_text(shape));
  return static_cast<std::size_t>(row_major_strides(shape)[axis]);
}

template <typename Change>
Tensor changed(const Tensor& tensor, const Quantization& grid, DType dtype, Change change) {
  Tensor result = tensor.cast(DType::Float64).clone();
  const std::span<double> elements = result.mutable_values<double>();
  const std::size_t run = run_length(tensor.shape(), grid);
  for (std::size_t i = 0; i < elements.size(); ++i) {
    const std::size_t channel = i / run % grid.scales.size();
    elements[i] = change(elements[i], grid.scales[channel], static_cast<double>(grid.zero_points.at(channel)));
  }
  return result.cast(dtype);
}

}  // namespace

Tensor nearest_on_grid(const Tensor& real, const Quantization& grid, DType stored) {
  const auto low = static_cast<double>(lowest_integer(stored));
  const double high = std::min(static_cast<double>(highest_integer(stored)), 0x1p62);
  return changed(real, grid, stored, [&](double x, double scale, double zero) {
    return std::isnan(x) ? zero : std::clamp(std::round(x / scale) + zero, low, high);
  });
}

Tensor floats_of(const Tensor& stored, const Quantization& grid) {
  return changed(stored, grid, DType::Float32, [](double x, double scale, double zero) { return (x - zero) * scale; });
}

}  // namespace circlet::converter
