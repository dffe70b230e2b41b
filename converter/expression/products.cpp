#include "converter/expression/products.h"

#include <algorithm>

namespace circlet::converter {
namespace {

bool is_weight(Expr x) {
  const Node* node = x.made_by("DEQUANTIZE");
  return x.is_constant() || (node != nullptr && x.builder().input(*node, 0).is_constant());
}

Expr bias_or_zeros(Expr bias, Expr filter) {
  return bias.defined() ? bias : filter.builder().constant(Tensor::zeros(filter.dtype(), {filter.size(0).value()}));
}

Expr grouped_convolution(Expr x, Expr filter, Expr bias, const Attributes& options, std::int64_t groups) {
  Builder& builder = x.builder();
  if (groups == 1) return builder.emit("CONV_2D", {x, filter, bias}, options);
  const Sizes outputs(groups, filter.size(0) / groups);
  if (filter.dim(3) == 1) {
    Attributes depthwise = options;
    depthwise.set("depth_multiplier", outputs.front().value());
    return builder.emit("DEPTHWISE_CONV_2D", {x, transpose(filter, {3, 1, 2, 0}), bias}, depthwise);
  }
  const Exprs inputs = split(x, 3, Sizes(groups, filter.size(3)));
  const Exprs filters = split(filter, 0, outputs), biases = split(bias, 0, outputs);
  Exprs parts;
  for (std::int64_t group = 0; group < groups; ++group) {
    parts.push_back(builder.emit("CONV_2D", {inputs[group], filters[group], biases[group]}, options));
  }
  return concatenate(parts, 3);
}

Expr convolve_2d(Expr x, Expr filter, Expr bias, const Window& rows, const Window& columns, std::int64_t groups) {
  const auto unpadded = [](const Window& window) { return window.margin.before.is(0) && window.margin.after.is(0); };
  const bool same =
      rows.is_same_padding(x.dim(1)) && columns.is_same_padding(x.dim(2)) && !(unpadded(rows) && unpadded(columns));
  if (!same) x = pad(x, {{}, rows.margin, columns.margin, {}});
  const Attributes options{{"padding", same ? "SAME" : "VALID"},
                           {"stride_w", columns.stride},
                           {"stride_h", rows.stride},
                           {"dilation_w_factor", columns.dilation},
                           {"dilation_h_factor", rows.dilation}};
  return grouped_convolution(x, filter, bias_or_zeros(bias, filter), options, groups);
}

// The output's depth joins the batch, and the filter's depth joins the channels.
Expr convolve_3d(Expr x, Expr filter, Expr bias, const Windows& windows, std::int64_t groups) {
  Builder& builder = x.builder();
  const Window& depth = windows[0];
  const Size steps = depth.steps(x.size(1));
  const Expr taps = unsqueeze(iota(builder, steps) * depth.stride, 1) + iota(builder, depth.size) * depth.dilation;
  const Expr planes = flatten(gather(pad_axis(x, 1, depth.margin), 1, taps), 0, 2);
  const auto fold_depth = [](Expr tensor) { return flatten(move_axis(tensor, 1, -1), 3, 5); };
  const Expr result = convolve_2d(fold_depth(planes), fold_depth(filter), bias, windows[1], windows[2], groups);
  return unflatten(result, 0, {x.size(0), steps});
}

}  // namespace

Expr linear(Expr x, Expr weights, Expr bias) {
  const auto biased = [&](Expr product) { return bias.defined() ? product + bias : product; };
  if (weights.rank() != 2) return biased(matmul(x, weights));
  if (!is_floating(x.dtype()) || !is_weight(weights) || weights.is_empty() || x.is_empty()) {
    const Expr product = batch_matmul(with_rank(x, 2), weights, true);
    return biased(x.rank() == 1 ? squeeze(product, {0}) : product);
  }
  if (x.rank() == 1) return biased(squeeze(linear(unsqueeze(x, 0), weights), {0}));
  const bool fits = bias.defined() && bias.shape() == Shape{weights.dim(0)};
  const Expr product =
      x.builder().emit("FULLY_CONNECTED", {x, weights, fits ? bias : Expr()}, {{"keep_num_dims", x.rank() > 2}});
  return fits ? product : biased(product);
}

Expr batch_matmul(Expr a, Expr b, bool transpose_b) {
  if (is_floating(a.dtype()) && a.dim(-1) != 0) {
    return a.builder().emit("BATCH_MATMUL", {a, b}, {{"adjoint_lhs", false}, {"adjoint_rhs", transpose_b}});
  }
  return sum(unsqueeze(a, -2) * unsqueeze(transpose_b ? b : swap_axes(b, -1, -2), -3), {-1});
}

Expr matmul(Expr a, Expr b) {
  if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, 1)), {-1});
  if (b.rank() == 2 && is_weight(b)) return linear(a, swap_axes(b, 0, 1));
  if (a.rank() == 1) return squeeze(batch_matmul(unsqueeze(a, 0), b), {-2});
  return batch_matmul(a, b);
}

Expr transform_axis(Expr x, int axis, Expr matrix) {
  return move_axis(linear(move_axis(x, axis, -1), matrix), -1, axis);
}

bool Window::is_same_padding(std::int64_t input) const {
  if (input == kDynamic && stride != 1) return false;
  const std::int64_t last_step = input == kDynamic ? 1 : (input - 1) % stride + 1;
  const std::int64_t total = std::max<std::int64_t>(extent() - last_step, 0);
  if (!margin.before.is(total / 2) || !margin.after.known()) return false;
  // Padding at the end that no window reaches makes no difference.
  return input == kDynamic ? margin.after.is(total - total / 2)
                           : margin.after.value() >= 0 && steps(input).is((input + stride - 1) / stride);
}

Expr convolve(Expr x, Expr filter, Expr bias, Windows windows, std::int64_t groups) {
  require(groups > 0 && filter.size(0).value() % groups == 0, "{} groups do not fit the filter", groups);

  if (windows.size() == 3) return convolve_3d(x, filter, bias, windows, groups);
  if (windows.size() == 2) return convolve_2d(x, filter, bias, windows[0], windows[1], groups);
  // Some kernels take only equal strides, and along a single row any stride will do.
  const Window row{.stride = windows[0].stride};
  return squeeze(convolve_2d(unsqueeze(x, 1), unsqueeze(filter, 1), bias, row, windows[0], groups), {1});
}

Expr convolve_spread(Expr x, Expr filter, Expr bias, Windows windows, std::int64_t groups) {
  for (int axis = 1; axis <= std::ssize(windows); ++axis) {
    Window& window = windows[axis - 1];
    x = dilate(x, axis, std::exchange(window.stride, 1));
    filter = reverse(filter, axis);
    const Size reach = window.extent() - 1;
    window.margin = {reach - window.margin.before, reach - window.margin.after};
  }
  return convolve(x, filter, bias, windows, groups);
}

Expr convolve_transposed(Expr x, Expr filter, Expr bias, Windows windows) {
  if (windows.size() == 1) {
    return squeeze(convolve_transposed(unsqueeze(x, 1), unsqueeze(filter, 1), bias, {Window(), windows[0]}), {1});
  }
  const auto is_plain = [](const Window& window) { return window.dilation == 1 && window.margin.after.value() >= 0; };
  if (windows.size() != 2 || !std::all_of(windows.begin(), windows.end(), is_plain)) {
    return convolve_spread(x, filter, bias, windows, 1);
  }
  const bool same = std::all_of(windows.begin(), windows.end(), [](const Window& window) {
    const std::int64_t total = window.size - window.stride;
    return total >= 0 && window.margin.before.is(total / 2) && window.margin.after.is(total - total / 2);
  });
  Sizes sizes{x.size(0), 0, 0, filter.size(0)};
  Margins cut(4);
  for (int axis = 1; axis <= 2; ++axis) {
    const Window& window = windows[axis - 1];
    sizes[axis] = x.size(axis) * window.stride + (same ? 0 : window.size - window.stride);
    if (!same) cut[axis] = {Size(0) - window.margin.before, Size(0) - window.margin.after};
  }
  Builder& builder = x.builder();
  const Expr full = builder.emit_as(
      {x.dtype(), declared_shape(sizes)}, "TRANSPOSE_CONV",
      {builder.vector(sizes), filter, x, bias_or_zeros(bias, filter)},
      {{"padding", same ? "SAME" : "VALID"}, {"stride_w", windows[1].stride}, {"stride_h", windows[0].stride}});
  return pad(full, cut);
}

}  // namespace circlet::converter
