// Pools over windows, and over whole images.
#include <algorithm>
#include <cmath>

#include "kernels/reference/onnx/arrays.h"
#include "kernels/reference/onnx/operators.h"
#include "kernels/reference/onnx/window.h"

namespace circlet::onnx {
namespace {

using Whole = std::int64_t;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Window window_of(const Arguments& args) {
  args.require_rank(0, 3, INT32_MAX);
  return sliding_over(args, spatial_sizes(args.shape()), args.node().attributes.at("kernel_shape").integers());
}

Shape pooled_shape(const Arguments& args) {
  const Window window = window_of(args);
  return joined(part_of(args.shape(), 0, 2), window.steps);
}

TensorType pooled_type(const Arguments& args) {
  args.require_floating();
  return {args.dtype(), pooled_shape(args)};
}

Whole column_major(Whole position, const Shape& image) {
  Whole flipped = 0;
  for (auto size = image.rbegin(); size != image.rend(); position /= *size++)
    flipped = flipped * *size + position % *size;
  return flipped;
}

// The indices run over the whole tensor, batch and channels included.
Tensors max_pool(const Arguments& args) {
  const Window window = window_of(args);
  const Tensor table = window.taps();
  const Wholes taps(table);
  const Reals x(args[0]);
  const Whole elements = table.shape()[0], steps = table.shape()[1], plane = product(window.image);
  const bool by_columns = args.flag("storage_order");
  Tensor values = real_zeros(args.dtype(), args.result().shape), indices = Tensor::zeros(DType::Int64, values.shape());
  double* value = reals_of(values);
  Whole* index = wholes_of(indices);
  for (Whole i = 0; i < values.size(); ++i) {
    const Whole first = i / steps * plane;
    Whole best = -1;
    for (Whole k = 0, step = i % steps; k < elements; ++k) {
      const Whole at = taps[k * steps + step];
      if (at >= 0 && (best < 0 || x[first + at] > x[first + best] || std::isnan(x[first + at]))) best = at;
    }
    if (best < 0) fail(ErrorKind::Undefined, "a window covers only padding");
    value[i] = x[first + best];
    index[i] = first + (by_columns ? column_major(best, window.image) : best);
  }
  return {values, indices};
}

Tensor window_sums(const Arguments& args, const Tensor& input, const Tensor& table) {
  const Wholes taps(table);
  const Reals x(input);
  const Whole elements = table.shape()[0], steps = table.shape()[1], plane = product(args.shape(), 2, args.rank());
  args.note_terms(elements);
  Tensor sums = Tensor::wide(args.dtype(), args.result().shape);
  double* out = reals_of(sums);
  for (Whole image = 0; image * steps < sums.size(); ++image) {
    for (Whole tap = 0; tap < table.size(); tap += steps) {
      for (Whole step = 0; step < steps; ++step) {
        if (taps[tap + step] >= 0) out[image * steps + step] += x[image * plane + taps[tap + step]];
      }
    }
  }
  return sums;
}

Tensor average_pool(const Arguments& args) {
  const Window window = window_of(args);
  const Tensor taps = window.taps();
  const double least = args.flag("count_include_pad") ? Window::kPadding : 0;
  const Tensor counts = reduce(map(taps, [=](double position) { return position >= least; }), {0}, sum_of);
  return window_sums(args, args[0], taps) / counts.reshaped(window.steps);
}

Tensor raised(const Tensor& x, double exponent) {
  return map(x, [=](double element) { return std::pow(std::abs(element), exponent); });
}

double order_of(const Arguments& args) {
  require(args.integer("p", 2) > 0, "its p must be positive");
  return static_cast<double>(args.integer("p", 2));
}

Tensor lp_pool(const Arguments& args) {
  return raised(window_sums(args, raised(args[0], order_of(args)), window_of(args).taps()), 1 / order_of(args));
}

TensorType global_type(const Arguments& args) {
  args.require_floating();
  args.require_rank(0, 2, INT32_MAX);
  return {args.dtype(), joined(part_of(args.shape(), 0, 2), Shape(args.rank() - 2, 1))};
}

Integers image_axes(const Arguments& args) {
  args.note_terms(product(args.shape(), 2, args.rank()));
  return axis_range(2, args.rank());
}

Tensor global_lp_pool(const Arguments& args) {
  return raised(reduce(raised(args[0], order_of(args)), image_axes(args), sum_of), 1 / order_of(args));
}

TensorType unpool_type(const Arguments& args) {
  const Window window(args, args.node().attributes.at("kernel_shape").integers());
  require(args.shape().size() == window.rank() + 2 && may_equal(args.shape(1), args.shape()),
          "its operands do not fit its window");
  args.require_indices(1);
  Shape shape = args.shape();
  for (std::size_t axis = 0; axis < window.rank(); ++axis) {
    const Whole last_start = times(plus(shape[axis + 2], -1), window.strides[axis]);
    shape[axis + 2] = plus(last_start, window.kernel[axis] - window.before[axis] - window.after[axis]);
  }
  // ONNX's own test reads the indices in the smaller shape, and ONNX Runtime in the one that is asked for.
  if (args.has(2) && !may_equal(args.sizes(2), shape))
    refuse("an output_shape that its window does not give is not supported");
  return {args.dtype(), shape};
}

Tensor max_unpool(const Arguments& args) {
  Tensor result = Tensor::wide(args.dtype(), args.result().shape);
  for (Whole i = 0; i < args[0].size(); ++i)
    result.set(checked_index(args[1].integer(i), result.size()), args[0].at(i));
  return result;
}

}  // namespace

void add_pooling(Operators& table) {
  using enum Numerics;
  constexpr Traits kMagnitude = Traits(Sums).within(0, kInfinity);
  table["MaxPool"] = {1,
                      "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
                      {Steps, Form::Picks},
                      [](const Arguments& args) {
                        return Types{{args.dtype(), pooled_shape(args)}, {DType::Int64, pooled_shape(args)}};
                      },
                      max_pool};
  table["AveragePool"] = {1,
                          "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
                          {Sums, Form::Linear},
                          pooled_type,
                          average_pool};
  table["LpPool"] = {1, "auto_pad ceil_mode dilations kernel_shape p pads strides", kMagnitude, pooled_type, lp_pool};
  table["GlobalAveragePool"] = {
      1, "", {Sums, Form::Totals}, global_type, [](const Arguments& args) { return mean(args[0], image_axes(args)); }};
  table["GlobalMaxPool"] = {1, "", {Exact, Form::Picks}, global_type, [](const Arguments& args) {
                              return reduce(args[0], image_axes(args), largest_of);
                            }};
  table["GlobalLpPool"] = {1, "p", kMagnitude, global_type, global_lp_pool};
  table["MaxUnpool"] = {3, "kernel_shape pads strides", Traits(Moves).leaving(Open::RepeatedIndices), unpool_type,
                        max_unpool};
}

}  // namespace circlet::onnx
