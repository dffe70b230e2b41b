// Interpolation to another size, one axis at a time.
#include <map>

#include "kernels/reference/aten/cubic.h"
#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/registry.h"
#include "kernels/reference/aten/spatial.h"

namespace circlet::aten {
namespace {

struct Target {
  std::int64_t size;
  double scale;  // the factor that the user asked for, or 0
};

std::vector<Target> targets_of(const Arguments& args, const Tensor& input) {
  const std::size_t axes = args.is_operator("1d") ? 1 : args.is_operator("2d") ? 2 : 3;
  require_rank(input, axes + 2, axes + 2, "input");
  const std::vector<double> factors =
      args.has("scale_factors") ? args.exact_reals("scale_factors") : std::vector<double>();
  require(factors.empty() || factors.size() == axes, "there are {} scale factors for {} axes", factors.size(), axes);
  std::vector<Target> targets;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    const auto old_size = static_cast<double>(input.shape()[2 + axis]);
    const char* name = axes == 1 ? "scales" : std::array{"scales_d", "scales_h", "scales_w"}[3 - axes + axis];
    const double scale = !factors.empty() ? factors[axis] : args.has(name) ? args.exact_real(name) : 0;
    const double size =
        factors.empty() ? static_cast<double>(args.per_axis("output_size", axes, {})[axis]) : old_size * scale;
    require(old_size > 0 && size >= 1 && size <= INT32_MAX, "a size of {} cannot be resampled to {}", old_size, size);
    targets.push_back({static_cast<std::int64_t>(size), scale > 0 ? scale : 0});
  }
  return targets;
}

Taps cubic_taps(double coordinate, std::int64_t size) {
  const double first = std::floor(coordinate) - 1;
  Taps taps;
  for (int i = 0; i < 4; ++i) {
    const double place = std::clamp(first + i, 0.0, static_cast<double>(size - 1));
    taps.push_back({static_cast<std::int64_t>(place), cubic_weight(coordinate - (first + i))});
  }
  return taps;
}

// When shrinking, the filter widens with the step. Its weights are scaled to add up to one.
Taps antialiased_taps(double centre, double step, std::int64_t size, bool cubic) {
  const double width = std::max(step, 1.0), support = (cubic ? 2 : 1) * width;
  const auto edge = [&](double place) {
    return static_cast<std::int64_t>(std::clamp(place + 0.5, 0.0, static_cast<double>(size)));
  };
  Taps taps;
  double total = 0;
  for (std::int64_t index = edge(centre - support); index < edge(centre + support); ++index) {
    const double distance = (static_cast<double>(index) + 0.5 - centre) / width;
    taps.push_back({index, cubic ? cubic_weight(distance, -0.5) : std::max(1 - std::abs(distance), 0.0)});
    total += taps.back().weight;
  }
  for (Tap& tap : taps) tap.weight /= total != 0 ? total : 1;
  return taps;
}

// PyTorch resamples bytes with weights of 16 bits in fixed point, and rounds after each axis.
Tensor resampled_bytes(const Tensor& x, std::size_t axis, std::vector<Taps> outputs) {
  double largest = 0;
  for (Taps& taps : outputs) {
    std::map<std::int64_t, double> merged;
    for (const Tap& tap : std::exchange(taps, {})) merged[tap.index] += tap.weight;
    for (const auto& [index, weight] : merged) {
      taps.push_back({index, weight});
      largest = std::max(largest, weight);
    }
  }
  int bits = 0;
  while (bits < 22 && std::round(std::ldexp(largest, bits + 1)) < 1 << 15) ++bits;
  for (Taps& taps : outputs) {
    for (Tap& tap : taps) tap.weight = std::ldexp(std::round(std::ldexp(tap.weight, bits)), -bits);
  }
  const auto rounded = [](double sum) { return std::clamp(std::floor(sum + 0.5), 0.0, 255.0); };
  return converted(map_real(resampled(x, axis, outputs), rounded), DType::UInt8);
}

Tensor interpolate(const Arguments& args) {
  const bool corners = args.flag("align_corners"), cubic = args.is_operator("cubic"),
             antialias = args.is_operator("_aa.");
  Tensor x = args.self();
  const std::vector<Target> targets = targets_of(args, x);
  const bool in_bytes = x.dtype() == DType::UInt8 && x.rank() == 4;
  if (!in_bytes && !is_floating(x.dtype()))
    fail(ErrorKind::Unsupported, "interpolation of {} is not supported", x.type().text());
  for (std::size_t axis = x.rank(); axis-- > 2;) {
    const Target target = targets[axis - 2];
    const std::int64_t size = x.shape()[axis];
    if (size == target.size && (!cubic || antialias || in_bytes)) continue;
    const auto from = static_cast<double>(size), to = static_cast<double>(target.size);
    const double step = corners            ? (to > 1 ? (from - 1) / (to - 1) : 0)
                        : target.scale > 0 ? 1 / target.scale
                                           : from / to;
    std::vector<Taps> outputs;
    for (const std::int64_t i : offsets_of({target.size}, {1})) {
      const double centre = step * (static_cast<double>(i) + 0.5);
      const double coordinate = corners ? step * static_cast<double>(i) : centre - 0.5;
      outputs.push_back(antialias ? antialiased_taps(centre, step, size, cubic)
                                  : (cubic ? cubic_taps : linear_taps)(coordinate, size));
    }
    x = in_bytes ? resampled_bytes(x, axis, outputs) : resampled(x, axis, outputs);
  }
  args.note_terms(std::int64_t{1} << ((cubic ? 2 : 1) * targets.size()));
  return x;
}

Tensor upsample_nearest(const Arguments& args) {
  Tensor x = args.self();
  const std::vector<Target> targets = targets_of(args, x);
  const bool centred = args.is_operator("exact");
  for (std::size_t axis = x.rank(); axis-- > 2;)
    x = nearest(x, axis, targets[axis - 2].size, targets[axis - 2].scale, centred);
  return x;
}

}  // namespace

Taps linear_taps(double coordinate, std::int64_t size) {
  const double place = std::clamp(coordinate, 0.0, static_cast<double>(size - 1));
  const auto left = static_cast<std::int64_t>(place);
  const double fraction = place - static_cast<double>(left);
  return {{left, 1 - fraction}, {std::min(left + 1, size - 1), fraction}};
}

Tensor resampled(const Tensor& input, std::size_t axis, const std::vector<Taps>& outputs) {
  const Tensor x = converted(input, floating_type(input.dtype()));
  Shape shape = x.shape();
  shape[axis] = std::ssize(outputs);
  Tensor result = Tensor::wide(x.dtype(), shape);
  const std::int64_t run = element_count(part_of(shape, axis + 1, shape.size()));
  const std::span<double> all = result.mutable_values<double>();
  const double* from = x.values<double>().data();
  for (double* to = all.data(); to != all.data() + all.size(); from += x.shape()[axis] * run) {
    for (const Taps& taps : outputs) {
      for (const Tap& tap : taps) {
        for (std::int64_t i = 0; i < run; ++i) to[i] += tap.weight * from[tap.index * run + i];
      }
      to += run;
    }
  }
  return result;
}

// The index is a step, so it is computed in float32 exactly as PyTorch does.
Tensor nearest(const Tensor& input, std::size_t axis, std::int64_t size, double scale, bool centred) {
  const std::int64_t old_size = input.shape()[axis];
  const float step =
      scale > 0 ? static_cast<float>(1 / scale) : static_cast<float>(old_size) / static_cast<float>(size);
  std::vector<std::int64_t> sources = offsets_of({size}, {1});
  for (std::int64_t& source : sources) {
    if (!centred && (size == old_size || size == 2 * old_size)) {
      source /= size / old_size;
      continue;
    }
    const auto place = static_cast<float>((static_cast<double>(source) + (centred ? 0.5 : 0)) * step);
    source = place < static_cast<float>(old_size - 1) ? static_cast<std::int64_t>(place) : old_size - 1;
  }
  return taken_along(input, axis, sources);
}

void add_resampling(Registry& registry) {
  // PyTorch computes the coordinates in float32.
  Traits linear(Numerics::Sums, Form::Linear), cubic(Numerics::Sums);
  linear.cancellation = cubic.cancellation = 1;
  registry.add(
      "upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d "
      "_upsample_nearest_exact2d _upsample_nearest_exact3d",
      Numerics::Moves, upsample_nearest);
  registry.add("upsample_linear1d upsample_bilinear2d upsample_trilinear3d _upsample_bilinear2d_aa", linear,
               interpolate);
  registry.add("upsample_bicubic2d _upsample_bicubic2d_aa", cubic, interpolate);
}

}  // namespace circlet::aten
