#include <algorithm>

#include "converter/expression/indexing.h"
#include "converter/expression/products.h"
#include "converter/expression/special.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

int spatial_rank(Arguments& args) { return args.name_has("1d") ? 1 : args.name_has("2d") ? 2 : 3; }

// Applies `pool` to the operand as [batch, spatial..., channels], and gives its results the operand's layout.
template <typename Pool>
Exprs with_channels_last(Arguments& args, Pool pool) {
  const Expr input = args.self();
  const int rank = spatial_rank(args) + 2;
  Exprs results = pool(channels_last(with_rank(input, rank)));
  for (Expr& result : results) result = squeeze(channels_first(result), axis_range(0, rank - input.rank()));
  return results;
}

// In ceil mode, the margin at the end grows to hold the last window, which must start before the padding does.
Windows windows_of(Arguments& args, Expr x) {
  const int count = x.rank() - 2;
  const Integers sizes = args.integers("kernel_size", count), padding = args.integers("padding", count);
  const Integers strides = args.integers("stride").empty() ? sizes : args.integers("stride", count);
  const Integers dilations = args.has("dilation") ? args.integers("dilation", count) : Integers(count, 1);
  Windows windows;
  for (int i = 0; i < count; ++i) {
    require(sizes[i] > 0 && strides[i] > 0 && dilations[i] > 0, "kernel sizes, strides and dilations must be positive");
    Window window{sizes[i], strides[i], dilations[i], {padding[i], padding[i]}};
    if (args.flag("ceil_mode")) {
      const Size reach = x.size(1 + i) + padding[i];
      const Size last = smaller(ceil_div(reach + (padding[i] - window.extent()), strides[i]), (reach - 1) / strides[i]);
      window.margin.after = larger(last * strides[i] + window.extent() - reach, padding[i]);
    }
    windows.push_back(window);
  }
  return windows;
}

bool is_padded(const Windows& windows) {
  return std::any_of(windows.begin(), windows.end(),
                     [](const Window& w) { return !w.margin.before.is(0) || !w.margin.after.is(0); });
}

// Whether Circle's own padding, which takes no part in a maximum or an average, is that of the windows.
bool pads_itself(Expr x, const Windows& windows) {
  for (std::size_t i = 0; i < windows.size(); ++i) {
    if (!windows[i].is_same_padding(x.dim(1 + static_cast<int>(i)))) return false;
  }
  return is_padded(windows) && windows.size() < 3;
}

Expr pool_2d(const char* op, Expr x, const Window& rows, const Window& columns, std::optional<double> filler) {
  if (filler) x = pad(x, {{}, rows.margin, columns.margin, {}}, *filler);
  return x.builder().emit(op, {x},
                          {{"padding", filler ? "VALID" : "SAME"},
                           {"stride_w", columns.stride},
                           {"stride_h", rows.stride},
                           {"filter_width", columns.size},
                           {"filter_height", rows.size}});
}

// Without a filler, the operator pads by itself.
Expr pool(const char* op, Expr x, const Windows& windows, std::optional<double> filler) {
  if (windows.size() == 1) return squeeze(pool_2d(op, unsqueeze(x, 1), {}, windows[0], filler), {1});
  if (windows.size() == 2) return pool_2d(op, x, windows[0], windows[1], filler);
  const Expr planes = pool_2d(op, flatten(x, 0, 2), windows[1], windows[2], filler);
  const Expr columns = reshape(planes, {x.size(0), x.size(1), planes.size(1) * planes.size(2), x.size(4)});
  return unflatten(pool_2d(op, columns, windows[0], {}, filler), 2, planes.sizes(1, 3));
}

// Where each window starts along an axis, as a column.
Expr starts_of(Expr x, int axis, const Window& window) {
  return unsqueeze(iota(x.builder(), window.steps(x.size(axis))) * window.stride - window.margin.before, 1);
}

// [steps, size]: the positions that each window covers. Its first real position stands in for the padding.
Expr taps_of(Expr x, int axis, const Window& window) {
  const Expr starts = starts_of(x, axis, window), taps = starts + iota(x.builder(), window.size) * window.dilation;
  const Expr first_real = select(starts < 0, floor_mod(starts, window.dilation), starts);
  return select((taps >= 0) & (taps < x.size(axis)), taps, first_real);
}

// The largest element under each combination of the axes' taps, and its position in the flattened plane.
Exprs largest_of(Expr x, const Exprs& taps, bool with_indices) {
  const int count = static_cast<int>(taps.size());
  Expr values = x;
  for (int axis = 1; axis <= count; ++axis) values = amax(gather(values, axis, taps[axis - 1]), {axis + 1});
  if (!with_indices) return {values};
  Expr table = taps[0];
  for (int i = 1; i < count; ++i) {
    const Expr both = reshape(table * x.size(1 + i), {table.size(0), 1, table.size(1), 1}) + unsqueeze(taps[i], 1);
    table = flatten(flatten(both, 2, 4), 0, 2);
  }
  const Expr winners = arg_largest(gather(flatten(x, 1, count + 1), 1, table), 2, DType::Int32, WhichNan::Last);
  const Expr rows = unsqueeze(iota(x.builder(), table.size(0)) * table.size(1), 1);
  return {values, reshape(gather(flatten(table), 0, winners + rows), values.sizes())};
}

Exprs max_pool(Arguments& args) {
  return with_channels_last(args, [&](Expr x) -> Exprs {
    const Windows windows = windows_of(args, x);
    const bool is_dense = std::all_of(windows.begin(), windows.end(), [](const Window& w) { return w.dilation == 1; });
    if (is_dense && is_floating(x.dtype()) && !args.is_needed(1)) {
      // ONE's calibration passes over the lowest float, but takes -inf for the data's minimum.
      const double filler = is_floating(x.dtype()) ? -highest_real(x.dtype()) : -kInfinity;
      return {pool("MAX_POOL_2D", x, windows, pads_itself(x, windows) ? std::nullopt : std::optional(filler))};
    }
    Exprs taps;
    for (int axis = 1; axis < x.rank() - 1; ++axis) taps.push_back(taps_of(x, axis, windows[axis - 1]));
    return largest_of(x, taps, args.is_needed(1));
  });
}

Exprs average_pool(Arguments& args) {
  return with_channels_last(args, [&](Expr x) -> Exprs {
    const Windows windows = windows_of(args, x);
    const bool counts_padding = args.flag("count_include_pad"), is_overridden = args.has("divisor_override");
    const bool is_real = is_floating(x.dtype());
    if (is_real && !counts_padding && !is_overridden && pads_itself(x, windows))
      return {pool("AVERAGE_POOL_2D", x, windows, {})};
    // The operator divides by the whole window's size; PyTorch, by that of the part that it counts.
    Size whole = 1;
    Expr counted = args.builder().scalar(is_overridden ? args.size("divisor_override") : 1);
    for (int axis = 1; axis < x.rank() - 1; ++axis) {
      const Window& window = windows[axis - 1];
      whole = whole * window.size;
      if (is_overridden) continue;
      const Size slack = counts_padding ? window.margin.before : 0;
      const Expr starts = starts_of(x, axis, window);
      const Expr covered = minimum(starts + window.size, x.size(axis) + slack) - maximum(starts, Size(0) - slack);
      const bool is_full = window.margin.before.same_as(slack) && window.margin.after.same_as(slack);
      counted = counted * (is_full ? Term(window.size) : Term(along_axis(covered, axis, x.rank())));
    }
    if (is_real) return {pool("AVERAGE_POOL_2D", x, windows, 0) * (whole / cast(counted, x.dtype()))};
    const Expr sums = round_even(pool("AVERAGE_POOL_2D", cast(x, DType::Float64), windows, 0) * whole);
    return {cast(sums, x.dtype()) / cast(counted, x.dtype())};
  });
}

// The columns of first and end positions of an adaptive pool's windows.
std::pair<Expr, Expr> adaptive_bounds(Builder& builder, const Size& input, const Size& output) {
  const Expr scaled = unsqueeze(iota(builder, output), 1) * input;
  return {floor_div(scaled, output), floor_div(scaled + (input + output - 1), output)};
}

// The windows, if they are all alike.
std::optional<Windows> even_windows(Expr x, const Sizes& outputs) {
  Windows windows;
  for (int axis = 1; axis < x.rank() - 1; ++axis) {
    const Size input = x.size(axis), output = outputs.at(axis - 1);
    if (!input.known() || !output.known() || !(input % output).is(0)) return std::nullopt;
    windows.push_back({(input / output).value(), (input / output).value()});
  }
  return windows;
}

Exprs adaptive_pool(Arguments& args) {
  return with_channels_last(args, [&](Expr x) -> Exprs {
    const Sizes outputs = args.sizes("output_size");
    const bool is_max = args.name_has("max");
    if (!args.is_needed(1)) {
      if (product(outputs).is(1)) return {reduce(is_max ? "REDUCE_MAX" : "MEAN", x, axis_range(1, x.rank() - 1), true)};
      if (const std::optional<Windows> windows = even_windows(x, outputs)) {
        if (declared_shape(outputs) == declared_shape(x.sizes(1, x.rank() - 1))) return {x};
        return {pool(is_max ? "MAX_POOL_2D" : "AVERAGE_POOL_2D", x, *windows, 0)};
      }
    }
    Exprs taps;
    for (int axis = 1; axis < x.rank() - 1; ++axis) {
      const Size input = x.size(axis), output = outputs.at(axis - 1);
      const auto [first, end] = adaptive_bounds(args.builder(), input, output);
      const Expr wanted = first + iota(args.builder(), Size(amax(end - first, {0, 1})));
      taps.push_back(minimum(wanted, end - 1));
      if (is_max) continue;
      const Expr shares = cast(wanted < end, x.dtype()) / cast(end - first, x.dtype());
      const Expr spread = reshape(shares, joined(shares.sizes(), Sizes(x.rank() - axis - 1, 1)));
      x = sum(gather(x, axis, taps.back()) * spread, {axis + 1});
    }
    return is_max ? largest_of(x, taps, args.is_needed(1)) : Exprs{x};
  });
}

}  // namespace

void add_pools(Lowerings& table) {
  table.add("max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices",
            max_pool);
  table.add("avg_pool1d avg_pool2d avg_pool3d", average_pool);
  table.add("adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d",
            adaptive_pool);
  table.add("adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d", adaptive_pool);
}

}  // namespace circlet::converter
