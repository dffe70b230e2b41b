#include "kernels/reference/onnx/window.h"

#include <algorithm>

#include "kernels/reference/onnx/arrays.h"

namespace circlet::onnx {
namespace {

void require_between(const Integers& values, std::int64_t lowest, std::string_view what) {
  for (const std::int64_t value : values) require(value >= lowest && value <= INT32_MAX, "its {} hold {}", what, value);
}

}  // namespace

Window::Window(const Arguments& args, Shape kernel_sizes) : kernel(std::move(kernel_sizes)) {
  if (!is_static(kernel)) refuse("the size of its window is negative, or depends on the inputs");
  strides = args.integers("strides", Integers(rank(), 1));
  dilations = args.integers("dilations", Integers(rank(), 1));
  const Integers pads = args.integers("pads", Integers(2 * rank(), 0));
  require(strides.size() == rank() && dilations.size() == rank() && pads.size() == 2 * rank(),
          "its strides, dilations and pads do not fit {} spatial axes", rank());
  require_between(kernel, 1, "kernel sizes");
  require_between(strides, 1, "strides");
  require_between(dilations, 1, "dilations");
  require_between(pads, 0, "pads");
  before = part_of(pads, 0, static_cast<int>(rank()));
  after = part_of(pads, static_cast<int>(rank()), static_cast<int>(pads.size()));
}

Tensor Window::taps() const {
  Tensor table = Tensor::uninitialized(DType::Int64, {product(kernel), product(steps)});
  std::int64_t* out = wholes_of(table);
  Shape element(rank()), step(rank());
  for (std::int64_t i = 0; i < table.size(); ++i) {
    std::int64_t position = 0, outside = 0;
    for (std::size_t axis = 0; axis < rank(); ++axis) {
      const std::int64_t at = step[axis] * strides[axis] + element[axis] * dilations[axis] - before[axis];
      if (at >= 0 && at < image[axis]) {
        position = position * image[axis] + at;
      } else {
        outside = std::min(outside, at < image[axis] + after[axis] ? kPadding : kBeyondPadding);
      }
    }
    out[i] = outside < 0 ? outside : position;
    if (!advance(step, steps)) advance(element, kernel);
  }
  return table;
}

std::string auto_pad_of(const Arguments& args) {
  std::string mode = args.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const Integers pads = args.integers("pads", {});
  require(mode == "NOTSET" || std::count(pads.begin(), pads.end(), 0) == std::ssize(pads),
          "it has both pads and auto_pad");
  return mode;
}

Window sliding_over(const Arguments& args, const Shape& image, const Shape& kernel) {
  require(image.size() == kernel.size(), "its window has {} axes, but its operand {}", kernel.size(), image.size());
  const std::string mode = auto_pad_of(args);
  Window window(args, kernel);
  window.image = image;
  for (std::size_t axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t size = image[axis], stride = window.strides[axis];
    std::int64_t &before = window.before[axis], &after = window.after[axis];
    if (is_open(size)) {
      const bool keeps_size = stride == 1 && (mode.starts_with("SAME") || before + after + 1 == window.extent(axis));
      window.steps.push_back(keeps_size ? size : kDynamic);
    } else if (mode.starts_with("SAME")) {
      window.steps.push_back((size + stride - 1) / stride);
      const std::int64_t total =
          std::max<std::int64_t>((window.steps[axis] - 1) * stride + window.extent(axis) - size, 0);
      before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
      after = total - before;
    } else {
      const bool rounds_up = args.flag("ceil_mode");
      const std::int64_t slack = size + before + after - window.extent(axis) + (rounds_up ? stride - 1 : 0);
      require(slack >= 0, "its window of {} does not fit a size of {}", window.extent(axis), size);
      // A last window that would start in the padding is left out.
      const bool starts_outside = rounds_up && slack / stride * stride >= size + before;
      window.steps.push_back(slack / stride + (starts_outside ? 0 : 1));
    }
  }
  return window;
}

void add_to_image(const double* columns, std::int64_t planes, const Tensor& taps, double* image,
                  std::int64_t plane_size) {
  for (std::int64_t plane = 0; plane < planes; ++plane, image += plane_size) {
    for (const std::int64_t position : taps.values<std::int64_t>()) {
      if (position >= 0) image[position] += *columns;
      ++columns;
    }
  }
}

}  // namespace circlet::onnx
