#pragma once

#include "kernels/reference/onnx/arguments.h"

namespace circlet::onnx {

// How a filter or a pool slides over the spatial axes. Element k of the window at step s lies at
// s * stride + k * dilation - before.
struct Window {
  Shape image, steps;  // the sizes that it slides over, and how many places it takes along each
  Shape kernel, strides, dilations, before, after;

  // From the attributes `strides`, `dilations` and `pads`, with neither `image` nor `steps` yet.
  Window(const Arguments& args, Shape kernel_sizes);

  std::size_t rank() const { return kernel.size(); }
  std::int64_t extent(std::size_t axis) const { return times(kernel[axis] - 1, dilations[axis]) + 1; }

  static constexpr std::int64_t kPadding = -1, kBeyondPadding = -2;
  // int64 [the kernel's elements, steps]: the row-major position in the image that each covers, or one of those two.
  Tensor taps() const;
};

std::string auto_pad_of(const Arguments& args);
// The window over an image of these sizes, by `auto_pad` and `ceil_mode` too.
Window sliding_over(const Arguments& args, const Shape& image, const Shape& kernel);

// Adds each of `columns`, [planes, the kernel's elements, steps], to the place of its plane that it covers.
void add_to_image(const double* columns, std::int64_t planes, const Tensor& taps, double* image,
                  std::int64_t plane_size);

inline Shape spatial_sizes(const Shape& shape) { return {shape.begin() + 2, shape.end()}; }

}  // namespace circlet::onnx
