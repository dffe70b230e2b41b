// Convolutions, as products of the filter with the patches that it covers.
#include <algorithm>

#include "kernels/reference/onnx/arrays.h"
#include "kernels/reference/onnx/operators.h"
#include "kernels/reference/onnx/window.h"
#include "runtime/core/limits.h"

namespace circlet::onnx {
namespace {

using Whole = std::int64_t;

Whole groups_of(const Arguments& args) {
  const Whole groups = args.integer("group", 1);
  require(groups > 0 && (is_open(args.shape(1)[0]) || args.shape(1)[0] % groups == 0), "it cannot have {} groups",
          groups);
  return groups;
}

Shape kernel_of(const Arguments& args) {
  args.require_rank(0, 3, INT32_MAX);
  require(args.rank(1) == args.rank(), "its filter must have the rank of its input");
  const Shape own = spatial_sizes(args.shape(1)), given = args.integers("kernel_shape", own);
  require(may_equal(own, given), "its kernel_shape is not its filter's");
  return given;
}

Window forward_window(const Arguments& args) {
  const Shape kernel = kernel_of(args);
  return sliding_over(args, spatial_sizes(args.shape()), kernel);
}

Shape convolved_shape(const Arguments& args) {
  const Window window = forward_window(args);
  agreed(args.shape()[1], times(args.shape(1)[1], groups_of(args)));
  return joined({args.shape()[0], args.shape(1)[0]}, window.steps);
}

TensorType with_bias(const Arguments& args, const Shape& shape) {
  args.require_floating();
  args.require_same_dtype({0, 1, 2});
  args.require_shape(2, {shape[1]});
  return {args.dtype(), shape};
}

Tensor biased(const Arguments& args, const Tensor& sums) {
  return args.has(2) ? sums + along_axis(args[2], 1, args.rank()) : sums;
}

// The patches are gathered for a stretch of the steps at a time, which bounds their memory.
Tensor convolve(const Arguments& args, const Tensor& input, const Tensor& filter) {
  constexpr Whole kPatchElements = Whole{1} << 20U;
  const Window window = forward_window(args);
  const Tensor taps = window.taps();
  const Whole groups = groups_of(args), channels = args.shape()[1], plane = product(window.image);
  const Whole elements = taps.shape()[0], steps = taps.shape()[1], outputs = filter.shape()[0] / groups;
  const Whole depth = channels / groups * elements;
  const Whole stretch = std::max<Whole>(kPatchElements / std::max<Whole>(channels * elements, 1), 64);
  args.note_terms(depth);

  const Reals x(input);
  const Tensor weights = filter.reshaped({groups, outputs, depth});
  const Tensor result = real_zeros(input.dtype(), {args.shape()[0], groups, outputs, steps});
  for (Whole sample = 0; sample < args.shape()[0]; ++sample) {
    for (Whole first = 0; first < steps; first += stretch) {
      const Whole count = std::min(stretch, steps - first);
      Tensor patches = Tensor::uninitialized(DType::Float64, {groups, depth, count});
      double* out = reals_of(patches);
      for (Whole row = 0; row < channels * elements; ++row) {
        const double* image = x.data() + (sample * channels + row / elements) * plane;
        const Whole* at = taps.values<Whole>().data() + row % elements * steps + first;
        for (Whole i = 0; i < count; ++i) *out++ = at[i] < 0 ? 0 : image[at[i]];
      }
      sliced(picked(result, 0, sample), 2, first, count).assign(matrix_product(weights, patches, args.parallel()));
    }
  }
  return result.reshaped(args.result().shape);
}

TensorType integer_convolution_type(const Arguments& args) {
  require(byte_width(args.dtype(0)) == 1 && byte_width(args.dtype(1)) == 1, "it takes integers of 8 bits");
  args.require_same_dtype({0, 2});
  args.require_same_dtype({1, 3});
  return {DType::Int32, convolved_shape(args)};
}

Tensor integer_convolution(const Arguments& args) {
  const Tensor x = args[0] - number(args.has(2) ? args.scalar(2).as_real() : 0);
  const Tensor offsets = args.has(3) ? along_axis(args[3], 0, args.rank()) : number(0);
  return convolve(args, x, args[1] - broadcast_to(offsets, args.shape(1)));
}

// The window of the convolution that this is the transpose of: it slides over the result, and steps over the input.
Window transposed_window(const Arguments& args) {
  Window window(args, kernel_of(args));
  window.steps = spatial_sizes(args.shape());
  const std::string mode = auto_pad_of(args);
  const Integers extra = args.integers("output_padding", Integers(window.rank(), 0));
  Integers asked = args.integers("output_shape", {});
  if (asked.size() == window.rank() + 2) asked = spatial_sizes(asked);
  require(extra.size() == window.rank() && is_static(extra) && is_static(asked) &&
              (asked.empty() || asked.size() == window.rank()),
          "its output_padding or output_shape does not fit {} spatial axes", window.rank());
  for (std::size_t axis = 0; axis < window.rank(); ++axis) {
    const Whole size = window.steps[axis];
    const Whole full = plus(plus(times(plus(size, -1), window.strides[axis]), window.extent(axis)), extra[axis]);
    if (asked.empty() && !mode.starts_with("SAME")) {
      window.image.push_back(plus(full, -window.before[axis] - window.after[axis]));
      continue;
    }
    window.image.push_back(asked.empty() ? times(size, window.strides[axis]) : plus(0, asked[axis]));
    const Whole total = std::max<Whole>(full - window.image[axis], 0);
    window.before[axis] = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
  }
  return window;
}

TensorType transposed_type(const Arguments& args) {
  const Window window = transposed_window(args);
  agreed(args.shape()[1], args.shape(1)[0]);
  return with_bias(args, joined({args.shape()[0], times(args.shape(1)[1], groups_of(args))}, window.image));
}

Tensor transposed_convolution(const Arguments& args) {
  const Window window = transposed_window(args);
  const Tensor taps = window.taps();
  const Whole groups = groups_of(args), inputs = args.shape()[1] / groups, channels = args.result().shape[1];
  const Whole plane = product(window.image);
  args.note_terms(inputs * taps.shape()[0]);
  const Tensor weights = moved_axis(args[1].reshaped({groups, inputs, channels / groups * taps.shape()[0]}), 1, 2);
  Tensor result = Tensor::wide(args.dtype(), args.result().shape);
  for (Whole sample = 0; sample < args.shape()[0]; ++sample) {
    const Tensor x = picked(args[0], 0, sample).reshaped({groups, inputs, taps.shape()[1]});
    Tensor columns = matrix_product(weights, x, args.parallel());
    add_to_image(reals_of(columns), channels, taps, reals_of(result) + sample * channels * plane, plane);
  }
  return biased(args, result);
}

Window block_window(const Arguments& args) { return sliding_over(args, args.sizes(1), args.sizes(2)); }

TensorType columns_to_image_type(const Arguments& args) {
  args.require_floating();
  args.require_rank(0, 3, 3);
  const Window window = block_window(args);
  const Whole rows = args.shape()[1], elements = product(window.kernel);
  require(is_open(rows) || rows % elements == 0, "its {} rows are no blocks of {}", rows, elements);
  agreed(args.shape()[2], product(window.steps));
  return {args.dtype(), joined({args.shape()[0], is_open(rows) ? kDynamic : rows / elements}, window.image)};
}

Tensor columns_to_image(const Arguments& args) {
  const Window window = block_window(args);
  args.note_terms(product(window.kernel));
  Tensor result = Tensor::wide(args.dtype(), args.result().shape);
  add_to_image(Reals(args[0]).data(), product(result.shape(), 0, 2), window.taps(), reals_of(result),
               product(window.image));
  return result;
}

}  // namespace

void add_convolution(Operators& table) {
  using enum Numerics;
  constexpr const char* kSliding = "auto_pad dilations group kernel_shape pads strides";
  table["Conv"] = {3,
                   kSliding,
                   {Sums, Form::Multiplies},
                   [](const Arguments& args) { return with_bias(args, convolved_shape(args)); },
                   [](const Arguments& args) { return biased(args, convolve(args, args[0], args[1])); }};
  table["ConvInteger"] = {4, kSliding, Exact, integer_convolution_type, integer_convolution};
  table["ConvTranspose"] = {3,
                            "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
                            {Sums, Form::Multiplies},
                            transposed_type,
                            transposed_convolution};
  table["Col2Im"] = {3, "dilations pads strides", {Sums, Form::Linear}, columns_to_image_type, columns_to_image};
}

}  // namespace circlet::onnx
