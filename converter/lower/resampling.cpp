#include <algorithm>
#include <cmath>

#include "converter/expression/products.h"
#include "converter/expression/special.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

// How one spatial axis is resized.
struct Stretch {
  Size from, to;
  std::optional<double> factor;  // given by the user; it then counts instead of the ratio of the sizes
  bool aligns_corners = false;

  bool follows_sizes() const {
    if (!factor || aligns_corners) return true;
    if (from.known() && to.known())
      return static_cast<double>(from.value()) * *factor == static_cast<double>(to.value());
    return *factor == std::floor(*factor);
  }
  // Input pixels for each output pixel.
  Expr ratio(Builder& builder, DType dtype) const {
    if (aligns_corners) return builder.scalar(from - 1, dtype) / larger(to - 1, 1);
    return factor ? builder.number(dtype, 1 / *factor) : builder.scalar(from, dtype) / to;
  }
  // Positions and weights are worked out in float64 where they fold.
  DType working_type(Expr x) const { return from.known() && to.known() ? DType::Float64 : x.dtype(); }
  // Where each output pixel's centre lies among the input's.
  Expr centres(Expr x) const {
    const Expr at = cast(iota(x.builder(), to), working_type(x)), scale = ratio(x.builder(), working_type(x));
    if (aligns_corners) return at * scale;
    // What a rounded ratio lacks would grow with the position.
    const double lacking = factor ? 1 / *factor - round_to(at.dtype(), 1 / *factor) : 0;
    return lacking == 0 ? (at + 0.5) * scale - 0.5 : (at + 0.5) * scale + ((at + 0.5) * lacking - 0.5);
  }
};

std::vector<Stretch> stretches_of(Arguments& args, Expr x) {
  const int count = x.rank() - 2;
  constexpr const char* kScaleNames[] = {"scales_d", "scales_h", "scales_w"};
  std::vector<Stretch> stretches;
  for (int i = 0; i < count; ++i) {
    Stretch stretch{x.size(2 + i), {}, {}, args.flag("align_corners")};
    const double factor = args.has("scale_factors")
                              ? args.raw("scale_factors").list().at(i).real()
                              : args.real_or(count == 1 ? "scales" : kScaleNames[3 - count + i], 0);
    if (factor > 0) stretch.factor = factor;
    const std::int64_t recorded = args.knows_result_shape() ? args.result().shape.at(2 + i) : kDynamic;
    if (args.has("output_size")) {
      stretch.to = args.sizes("output_size").at(i);
    } else if (recorded != kDynamic || factor == std::floor(factor)) {
      stretch.to = recorded != kDynamic ? Size(recorded) : stretch.from * static_cast<std::int64_t>(factor);
    } else {
      stretch.to = Size(args.builder().scalar(stretch.from, DType::Float32) * factor);
    }
    stretches.push_back(stretch);
  }
  return stretches;
}

Expr resize_image(const char* op, Expr x, const std::vector<Stretch>& stretches, Attributes options) {
  const Sizes plane{stretches[0].to, stretches[1].to};
  const Shape shape = declared_shape({x.size(0), plane[0], plane[1], x.size(1)});
  Builder& builder = x.builder();
  return channels_first(
      builder.emit_as({x.dtype(), shape}, op, {channels_last(x), builder.vector(plane)}, std::move(options)));
}

Expr nearest(Arguments& args) {
  Expr x = args.tensor(args.either("self", "input"));
  const std::vector<Stretch> stretches = stretches_of(args, x);
  const bool is_exact = args.name_has("exact");
  const auto is_whole = [](const Stretch& s) {
    return s.follows_sizes() &&
           (s.factor.value_or(0.5) == 2 || (s.to.known() && s.from.known() && (s.to % s.from).is(0)));
  };
  if (stretches.size() == 2 && is_floating(x.dtype()) && !is_exact &&
      std::all_of(stretches.begin(), stretches.end(), is_whole)) {
    return resize_image("RESIZE_NEAREST_NEIGHBOR", x, stretches, {});
  }
  for (int axis = 2; axis < x.rank(); ++axis) {
    const Stretch& stretch = stretches[axis - 2];
    // PyTorch finds these positions in float32, and a rounding can change them.
    const Expr at = cast(iota(args.builder(), stretch.to), DType::Float32) + (is_exact ? 0.5 : 0.0);
    x = gather(x, axis,
               minimum(cast(at * stretch.ratio(args.builder(), DType::Float32), DType::Int32), stretch.from - 1));
  }
  return x;
}

// The sum of the neighbours `first`, `first` + 1, ... of each position, weighted.
Expr blend(Expr x, int axis, Expr first, const Exprs& weights) {
  Expr total;
  for (int tap = 0; tap < std::ssize(weights); ++tap) {
    const Expr neighbours = gather(x, axis, clamp(cast(first, DType::Int32) + tap, 0, x.size(axis) - 1));
    const Expr term = neighbours * along_axis(cast(weights[tap], x.dtype()), axis, x.rank());
    total = total.defined() ? total + term : term;
  }
  return total;
}

Expr linear_along(Expr x, int axis, const Stretch& stretch) {
  const Expr at = relu(stretch.centres(x)), first = floor(at);
  return blend(x, axis, first, {1 - (at - first), at - first});
}

Expr cubic_along(Expr x, int axis, const Stretch& stretch) {
  const Expr at = stretch.centres(x), first = floor(at) - 1;
  Exprs weights;
  for (int tap = 0; tap < 4; ++tap) weights.push_back(cubic_weight(at - first - tap, -0.75));
  return blend(x, axis, first, weights);
}

// [outputs, inputs]. When shrinking, the filter widens to cover all the input.
Expr antialiasing_weights(Expr x, const Stretch& stretch, bool is_cubic) {
  const auto middles = [&](const Size& count) { return cast(iota(x.builder(), count), stretch.working_type(x)) + 0.5; };
  Expr ratio = stretch.ratio(x.builder(), stretch.working_type(x));
  if (stretch.aligns_corners && stretch.to.is(1)) ratio = Term(0).like(ratio);
  const Expr distance = (middles(stretch.from) - unsqueeze(middles(stretch.to) * ratio, 1)) / maximum(ratio, 1);
  const Expr weights = is_cubic ? cubic_weight(distance, -0.5) : relu(1 - abs(distance));
  return weights / sum(weights, {1}, true);
}

// PyTorch's arithmetic on bytes: the weights become the largest integers that fit int16, over at most 2^22.
Expr bytes_along(Expr x, int axis, Expr weights) {
  if (!weights.is_constant()) refuse("bytes are interpolated only between fixed sizes of at most 1024");
  const double largest = amax(weights, {0, 1}).constant().real(0);
  std::int64_t unit = 1 << 22;
  while (unit > 1 && largest * static_cast<double>(unit) + 0.5 >= 32768) unit /= 2;
  const Expr whole = floor(abs(weights) * unit + 0.5) * sign(weights), high = floor(whole / 128);
  // In two parts, each sum stays exact in float32.
  const auto sums = [&](Expr part) {
    return cast(transform_axis(cast(x, DType::Float32), axis, cast(part, DType::Float32)), DType::Int32);
  };
  return clamp(floor_div(sums(high) * 128 + sums(whole - high * 128) + unit / 2, unit), 0, 255);
}

Expr interpolate(Arguments& args) {
  Expr x = args.self();
  const bool in_bytes = args.result_dtype() == DType::UInt8 && x.rank() == 4;
  if (!in_bytes && !is_floating(x.dtype()))
    refuse("interpolation of {} is not supported", dtype_name(args.result_dtype()));
  const std::vector<Stretch> stretches = stretches_of(args, x);
  const bool is_cubic = args.name_has("cubic"), antialiases = args.name_has("_aa");
  if (!is_cubic && !antialiases && !in_bytes && stretches.size() == 2 && stretches[0].follows_sizes() &&
      stretches[1].follows_sizes()) {
    const bool corners = stretches[0].aligns_corners;
    return resize_image("RESIZE_BILINEAR", x, stretches,
                        {{"align_corners", corners}, {"half_pixel_centers", !corners}});
  }
  const auto along = is_cubic ? cubic_along : linear_along;
  for (int step = 2; step < x.rank(); ++step) {
    const int axis = in_bytes ? 5 - step : step;  // bytes are rounded after each axis, and the width goes first
    const Stretch& stretch = stretches[axis - 2];
    if (stretch.from.same_as(stretch.to) && (!is_cubic || antialiases || in_bytes)) continue;
    if (antialiases) {
      const Expr weights = antialiasing_weights(x, stretch, is_cubic);
      x = in_bytes ? bytes_along(x, axis, weights) : transform_axis(x, axis, cast(weights, x.dtype()));
    } else if (in_bytes) {
      const Expr at = iota(args.builder(), stretch.from);
      x = bytes_along(x, axis, along(cast(equal(unsqueeze(at, 1), at), DType::Float64), 0, stretch));
    } else {
      x = along(x, axis, stretch);
    }
  }
  return x;
}

}  // namespace

void add_resampling(Lowerings& table) {
  table.add("upsample_nearest1d upsample_nearest2d upsample_nearest3d", nearest);
  table.add("_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d", nearest);
  table.add("upsample_linear1d upsample_bilinear2d upsample_trilinear3d", interpolate);
  table.add("upsample_bicubic2d", interpolate);
  table.add("_upsample_bilinear2d_aa _upsample_bicubic2d_aa", interpolate);
}

}  // namespace circlet::converter
