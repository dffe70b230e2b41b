// Convolutions and pools.
#include <algorithm>

#include "converter/expression/indexing.h"
#include "converter/expression/products.h"
#include "converter/expression/special.h"
#include "converter/onnx/operands.h"

namespace circlet::converter::from_onnx {
namespace {

// With the margins that `pads` gives.
Windows stated_windows(Arguments& args, const Integers& kernel) {
  const std::size_t count = kernel.size();
  if (count > 3) refuse("more than 3 spatial axes are not supported");
  const Integers strides = integers(args, "strides", Integers(count, 1)),
                 dilations = integers(args, "dilations", Integers(count, 1));
  const Integers pads = integers(args, "pads", Integers(2 * count, 0));
  Windows windows;
  for (std::size_t i = 0; i < count; ++i)
    windows.push_back({kernel[i], strides[i], dilations[i], {pads[i], pads[i + count]}});
  return windows;
}

bool pads_evenly(Arguments& args) { return text(args, "auto_pad", "").starts_with("SAME"); }

Margin halves(Arguments& args, const Size& total) {
  const Size smaller_half = total / 2;
  return text(args, "auto_pad", "") == "SAME_UPPER" ? Margin{smaller_half, total - smaller_half}
                                                    : Margin{total - smaller_half, smaller_half};
}

Windows sliding_windows(Arguments& args, const Integers& kernel, const Sizes& image) {
  Windows windows = stated_windows(args, kernel);
  for (std::size_t i = 0; pads_evenly(args) && i < windows.size(); ++i) {
    const Size last_step = windows[i].stride == 1 ? 1 : (image[i] - 1) % windows[i].stride + 1;
    windows[i].margin = halves(args, larger(Size(windows[i].extent()) - last_step, 0));
  }
  return windows;
}

Sizes image_of(Expr x) { return x.sizes(2, x.rank()); }

Integers kernel_of(Arguments& args) {
  args.ignore({"kernel_shape"});  // it repeats the filter's
  Integers kernel;
  for (const Size& size : image_of(given(args, 1))) kernel.push_back(size.value());
  return kernel;
}

Expr convolved(Arguments& args, Expr x, Expr filter, Expr bias) {
  const Windows windows = sliding_windows(args, kernel_of(args), image_of(x));
  return channels_first(convolve(channels_last(x), channels_last(filter), bias, windows, integer(args, "group", 1)));
}

// Circle's convolutions take no plain integers. In float64 they are exact.
Expr integer_convolution(Arguments& args) {
  const auto centred = [&](std::size_t slot) {
    const Expr own = cast(given(args, slot), DType::Float64);
    return has(args, slot + 2) ? own - along_axis(cast(given(args, slot + 2), DType::Float64), 0, own.rank()) : own;
  };
  return convolved(args, centred(0), centred(1), {});
}

// The filter is [in, out / groups, spatial...].
Expr transposed_convolution(Arguments& args) {
  const Expr x = computed(args), weight = computed(args, 1), bias = computed(args, 2);
  Windows windows = stated_windows(args, kernel_of(args));
  const Integers extra = integers(args, "output_padding", Integers(windows.size(), 0)),
                 asked = integers(args, "output_shape", {});
  for (int i = 0; i < std::ssize(windows); ++i) {
    Window& window = windows[i];
    if (pads_evenly(args) || !asked.empty()) {
      const Size excess = asked.empty() ? Size(window.extent() + extra[i] - window.stride)
                                        : (x.size(2 + i) - 1) * window.stride +
                                              (window.extent() + extra[i] - asked[asked.size() - windows.size() + i]);
      window.margin.before = halves(args, larger(excess, 0)).before;
      window.margin.after = excess - window.margin.before;
    }
    window.margin.after = window.margin.after - extra[i];
  }
  const std::int64_t groups = integer(args, "group", 1);
  if (groups == 1)
    return channels_first(convolve_transposed(channels_last(x), move_axis(weight, 0, -1), bias, windows));
  const Expr filter = flatten(move_axis(unflatten(weight, 0, {groups, weight.size(0) / groups}), 1, -1), 0, 2);
  return channels_first(convolve_spread(channels_last(x), filter, bias, windows, groups));
}

// A pool's windows. In ceil mode the last may hang over the padding, but must start before that does.
struct Pool {
  Windows windows;
  Sizes overhangs;
  Integers kernel, strides, dilations, padding;
  bool is_symmetric = true, rounds_up;

  explicit Pool(Arguments& args)
      : kernel(integers(args, "kernel_shape", {})), rounds_up(args.flag("ceil_mode") && !pads_evenly(args)) {
    const Sizes image = image_of(given(args));
    windows = sliding_windows(args, kernel, image);
    for (std::size_t i = 0; i < windows.size(); ++i) {
      const Window& window = windows[i];
      const Size reach = image[i] + window.margin.before, slack = reach + window.margin.after - window.extent();
      const Size last = rounds_up ? smaller(ceil_div(slack, window.stride), (reach - 1) / window.stride) : 0;
      overhangs.push_back(rounds_up ? last * window.stride - slack : 0);
      strides.push_back(window.stride);
      dilations.push_back(window.dilation);
      padding.push_back(window.margin.before.declared());
      is_symmetric =
          is_symmetric && padding[i] >= 0 && window.margin.after.is(padding[i]) && 2 * padding[i] <= window.size;
    }
  }

  bool is_dense() const { return std::count(dilations.begin(), dilations.end(), 1) == std::ssize(dilations); }
  std::string aten_operator(std::string_view kind, std::string_view suffix = "") const {
    return fmt::format("aten.{}_pool{}d{}.default", kind, kernel.size(), suffix);
  }
  // For PyTorch's pools, which pad both ends alike.
  Attributes literals(bool pads) const {
    return {{"kernel_size", kernel},
            {"stride", strides},
            {"dilation", dilations},
            {"ceil_mode", pads && rounds_up},
            {"padding", pads ? padding : Integers(kernel.size(), 0)}};
  }
  Expr padded(Expr x, const Term& value) const {
    Margins margins(2);
    for (std::size_t i = 0; i < windows.size(); ++i)
      margins.push_back({windows[i].margin.before, windows[i].margin.after + overhangs[i]});
    return pad(x, margins, value);
  }
  // [steps, size]: the positions that the windows cover along a spatial axis, from the start of its padding.
  Expr taps(Expr x, int i) const {
    const Window& window = windows[i];
    const Expr starts = iota(x.builder(), window.steps(x.size(2 + i) + overhangs[i])) * window.stride;
    return unsqueeze(starts, 1) + iota(x.builder(), window.size) * window.dilation;
  }
  // Over whole windows, with zeros around the image.
  Expr means(Expr x) const {
    Expr all = padded(x, 0);
    if (is_dense()) return lower_as(aten_operator("avg"), {{"self", all}}, literals(false))[0];
    for (int i = 0; i < std::ssize(windows); ++i) all = mean(gather(all, 2 + i, taps(x, i)), {3 + i});
    return all;
  }
};

Expr column_major(Expr position, const Sizes& image) {
  Expr flipped = position * 0;
  for (auto size = image.rbegin(); size != image.rend(); position = floor_div(position, *size++)) {
    flipped = flipped * *size + floor_mod(position, *size);
  }
  return flipped;
}

// The indices run over the whole tensor, batch and channels included.
Exprs max_pool(Arguments& args) {
  const Expr x = computed(args);
  const Pool pool(args);
  const bool by_columns = args.flag("storage_order");
  if (!args.is_needed(1)) {
    const Expr image = pool.is_symmetric ? x : pool.padded(x, lowest_like(x));
    return {lower_as(pool.aten_operator("max"), {{"self", image}}, pool.literals(pool.is_symmetric))[0]};
  }
  if (!pool.is_symmetric) refuse("indices with padding that differs between the ends are not supported");
  const Exprs found = lower_as(args, pool.aten_operator("max", "_with_indices"), {{"self", x}}, pool.literals(true));
  const Expr planes = reshape(positions(args.builder(), x.sizes(0, 2)), joined(x.sizes(0, 2), Sizes(x.rank() - 2, 1)));
  return {found[0], planes * product(image_of(x)) + (by_columns ? column_major(found[1], image_of(x)) : found[1])};
}

Expr average_pool(Arguments& args) {
  const Expr x = computed(args);
  const Pool pool(args);
  const bool counts_padding = args.flag("count_include_pad");
  if (pool.is_symmetric && pool.is_dense()) {
    Attributes literals = pool.literals(true);
    literals.set("count_include_pad", counts_padding);
    return lower_as(pool.aten_operator("avg"), {{"self", x}}, literals)[0];
  }
  Expr shares = Term(1).like(x);
  for (int i = 0; i < std::ssize(pool.windows); ++i) {
    const auto& [before, after] = pool.windows[i].margin;
    const Expr taps = pool.taps(x, i);
    const Expr counts =
        counts_padding ? taps < before + x.size(2 + i) + after : (taps >= before) & (taps < before + x.size(2 + i));
    shares = shares * along_axis(mean(cast(counts, x.dtype()), {1}), 2 + i, x.rank());
  }
  return pool.means(x) / shares;
}

Expr lp_pool(Arguments& args) {
  const Pool pool(args);
  const auto order = static_cast<double>(integer(args, "p", 2));
  return power(pool.means(power(abs(computed(args)), order)) * product(sizes_of(pool.kernel)), 1 / order);
}

Expr max_unpool(Arguments& args) {
  args.ignore({"kernel_shape", "pads", "strides"});  // they only settled the result's sizes
  if (!is_static(args.result().shape)) refuse("sizes that are known only at run time are not supported");
  const Sizes sizes = sizes_of(args.result().shape);
  const Expr x = flatten(computed(args)), blank = broadcast_to(zero_like(x), {product(sizes)});
  return reshape(scatter_slices(blank, 0, wrap_indices(flatten(given(args, 1)), product(sizes)), x, Combine::Replace),
                 sizes);
}

// Each element is added to its place in the padded image.
Expr columns_to_image(Arguments& args) {
  const Expr x = computed(args);
  const Sizes image = listed_sizes(args, 1);
  const Windows windows = stated_windows(args, listed_integers(args, 2));
  Expr places = reshape(args.builder().scalar(0), {1, 1});
  Sizes padded;
  Margins cuts(2);
  for (std::size_t i = 0; i < windows.size(); ++i) {
    const Window& window = windows[i];
    padded.push_back(image.at(i) + window.margin.before + window.margin.after);
    cuts.push_back({Size(0) - window.margin.before, Size(0) - window.margin.after});
    const Expr own = along_axis(iota(args.builder(), window.size) * window.dilation, 1, 4) +
                     iota(args.builder(), window.steps(image[i])) * window.stride;
    places = flatten(flatten(reshape(places * padded[i], {places.size(0), 1, places.size(1), 1}) + own, 2, 4), 0, 2);
  }
  const Sizes planes{x.size(0), x.size(1) / places.size(0)};
  const Expr blank = broadcast_to(zero_like(x), joined(planes, {product(padded)}));
  const Expr sums =
      scatter_slices(blank, 2, flatten(places), reshape(x, joined(planes, {product(places.sizes())})), Combine::Add);
  return pad(unflatten(sums, 2, padded), cuts);
}

}  // namespace

void add_windows(Lowerings& table) {
  table.add("Conv", [](Arguments& a) { return convolved(a, computed(a, 0), computed(a, 1), computed(a, 2)); });
  table.add("ConvInteger", integer_convolution);
  table.add("ConvTranspose", transposed_convolution);
  table.add("MaxPool", max_pool);
  table.add("AveragePool", average_pool);
  table.add("LpPool", lp_pool);
  table.add("MaxUnpool", max_unpool);
  table.add("Col2Im", columns_to_image);
}

}  // namespace circlet::converter::from_onnx
