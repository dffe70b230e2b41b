// The backward operators of the Core ATen set.
#include "converter/expression/indexing.h"
#include "converter/expression/products.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

// An export leaves out the results that `output_mask` does not ask for.
Exprs listed(Arguments& args, const Exprs& all) {
  const Integers mask = args.integers("output_mask", 3);
  Exprs results;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (mask[i] != 0 || args.result_count() == all.size()) results.push_back(all[i]);
  }
  return results;
}

// Both are [batch, spatial..., channels]; `steps` has an element for each place of the windows on `images`.
Expr filter_gradient(Expr images, Expr steps, const Windows& windows, std::int64_t groups) {
  Builder& builder = images.builder();
  const int count = static_cast<int>(windows.size());
  Axes order{2 * count + 1}, places{0};
  for (int i = 0; i < count; ++i) {
    const Window& window = windows[i];
    const int axis = 1 + 2 * i;
    const Expr taps =
        unsqueeze(iota(builder, steps.size(1 + i)) * window.stride, 1) + iota(builder, window.size) * window.dilation;
    images = gather(pad_axis(images, axis, window.margin), axis, taps);
    places.push_back(axis);
    order.push_back(axis + 1);
  }
  order.insert(order.end(), places.begin(), places.end());
  const Size terms = product(steps.sizes(0, count + 1));
  const Expr patches = transpose(images, order);
  return batch_matmul(reshape(move_axis(steps, -1, 0), {groups, steps.size(-1) / groups, terms}),
                      reshape(patches, {groups, product(patches.sizes(0, count + 1)) / groups, terms}), true);
}

Exprs convolution_backward(Arguments& args) {
  args.ignore({"bias_sizes", "output_padding"});  // the operands' shapes say the same
  const Expr gradient = channels_last(args.operand("grad_output")), x = channels_last(args.operand("input"));
  const Expr weight = args.operand("weight");
  const int count = weight.rank() - 2;
  const std::int64_t groups = args.integer("groups");
  const bool is_transposed = args.flag("transposed");
  const Expr images = is_transposed ? gradient : x, steps = is_transposed ? x : gradient;
  Windows windows;
  for (int i = 0; i < count; ++i) {
    Window window{
        weight.size(2 + i).value(), args.integers("stride", count)[i], args.integers("dilation", count)[i], {}};
    require(window.stride > 0 && window.dilation > 0 && groups > 0, "strides, dilations and groups must be positive");
    // The margin at the end is as wide as the last step needs, and negative where no step reaches.
    const Size before = args.integers("padding", count)[i];
    window.margin = {before, (steps.size(1 + i) - 1) * window.stride + window.extent() - before - images.size(1 + i)};
    windows.push_back(window);
  }
  const Expr filter = flatten(move_axis(unflatten(weight, 0, {groups, weight.size(0) / groups}), 1, -1), 0, 2);
  const Expr by_input = is_transposed ? convolve(gradient, channels_last(weight), {}, windows, groups)
                                      : convolve_spread(gradient, filter, {}, windows, groups);
  return listed(args,
                {channels_first(by_input), reshape(filter_gradient(images, steps, windows, groups), weight.sizes()),
                 sum(gradient, axis_range(0, count + 1))});
}

// Each axis spreads the gradient over the windows that it came from, by a matrix [inputs, outputs].
Expr average_pool_backward(Arguments& args) {
  Expr gradient = args.operand("grad_output");
  const Expr x = args.tensor("self");
  args.ignore({"ceil_mode"});  // the gradient's shape says the same
  const bool is_overridden = args.has("divisor_override"), counts_padding = args.flag("count_include_pad");
  for (int i = 0; i < 2; ++i) {
    const Size inputs = x.size(i - 2), outputs = gradient.size(i - 2);
    const Expr places = iota(args.builder(), outputs), at = unsqueeze(iota(args.builder(), inputs), 1);
    Expr first = floor_div(places * inputs, outputs), end = floor_div((places + 1) * inputs + (outputs - 1), outputs);
    if (args.has("kernel_size")) {
      const std::int64_t size = args.integers("kernel_size", 2)[i], padding = args.integers("padding", 2)[i];
      const std::int64_t stride = args.integers("stride").empty() ? size : args.integers("stride", 2)[i];
      const std::int64_t slack = counts_padding ? padding : 0;
      first = maximum(places * stride - padding, -slack);
      end = minimum(places * stride + (size - padding), inputs + slack);
    }
    const Expr covers = cast((at >= first) & (at < end), gradient.dtype());
    gradient = transform_axis(gradient, i - 2, is_overridden ? covers : covers / cast(end - first, gradient.dtype()));
  }
  return is_overridden ? gradient / args.size("divisor_override") : gradient;
}

Expr max_pool_backward(Arguments& args) {
  args.ignore({"kernel_size", "stride", "padding", "dilation", "ceil_mode"});  // they only settled the indices
  const Expr gradient = args.operand("grad_output"), x = args.tensor("self");
  const auto planes = [](Expr tensor) { return flatten(tensor, tensor.rank() - 2, tensor.rank()); };
  const Expr blank = broadcast_to(Term(0).like(gradient), planes(x).sizes());
  return reshape(scatter_along(blank, -1, planes(args.tensor("indices")), planes(gradient), Combine::Add), x.sizes());
}

// The operands are [batch, groups, channels, positions], with statistics for each of the first two.
Exprs norm_backward(Arguments& args, const Sizes& sizes) {
  const Expr input = args.operand("input"), gradient = reshape(args.operand("grad_out"), sizes);
  const Sizes statistics{sizes[0], sizes[1], 1, 1};
  const Expr inverse = reshape(args.operand("rstd"), statistics);
  const Expr standard = (reshape(input, sizes) - reshape(args.operand("mean"), statistics)) * inverse;
  const Expr weighted =
      args.has("weight") ? gradient * reshape(args.operand("weight"), {sizes[1], sizes[2], 1}) : gradient;
  const Expr by_input =
      (weighted - mean(weighted, {2, 3}, true) - standard * mean(weighted * standard, {2, 3}, true)) * inverse;
  const Sizes parameters = args.has("C") ? Sizes{args.size("C")} : args.sizes("normalized_shape");
  return listed(args, {reshape(by_input, input.sizes()), reshape(sum(gradient * standard, {0, 3}), parameters),
                       reshape(sum(gradient, {0, 3}), parameters)});
}

Exprs layer_norm_backward(Arguments& args) {
  args.ignore({"bias"});
  const Expr x = args.tensor("input");
  const int first = x.rank() - static_cast<int>(args.sizes("normalized_shape").size());
  return norm_backward(args, {product(x.sizes(0, first)), 1, product(x.sizes(first, x.rank())), 1});
}

Exprs group_norm_backward(Arguments& args) {
  return norm_backward(args,
                       {args.size("N"), args.size("group"), args.size("C") / args.size("group"), args.size("HxW")});
}

Expr embedding_backward(Arguments& args) {
  const Expr gradient = args.operand("grad_output"), indices = flatten(args.operand("indices", DType::Int32));
  const auto totals = [&](Expr rows) {
    const Expr blank = broadcast_to(Term(0).like(rows), {args.size("num_weights"), rows.size(1)});
    return scatter_slices(blank, 0, indices, rows, Combine::Add);
  };
  const Expr counts = unsqueeze(not_equal(indices, args.size("padding_idx")), 1);
  const Expr sums = totals(select(counts, flatten(gradient, 0, gradient.rank() - 1), 0));
  return args.flag("scale_grad_by_freq") ? sums / maximum(totals(cast(counts, sums.dtype())), 1) : sums;
}

}  // namespace

void add_gradients(Lowerings& table) {
  table.add("convolution_backward", convolution_backward);
  table.add("avg_pool2d_backward _adaptive_avg_pool2d_backward", average_pool_backward);
  table.add("max_pool2d_with_indices_backward", max_pool_backward);
  table.add("native_layer_norm_backward", layer_norm_backward);
  table.add("native_group_norm_backward", group_norm_backward);
  table.add("embedding_dense_backward", embedding_backward);
}

}  // namespace circlet::converter
