// Sampling at coordinates that come from data, each from -1 to 1 across its axis.
#include "kernels/reference/aten/cubic.h"
#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/products.h"
#include "kernels/reference/aten/registry.h"
#include "kernels/reference/aten/spatial.h"

namespace circlet::aten {
namespace {

enum Interpolation { kLinear, kNearest, kCubic };
enum Padding { kZeros, kBorder, kReflection };

struct Sampler {
  std::int64_t interpolation, padding;
  bool corners;

  // Where the padding mode leads a coordinate that may lie outside the axis.
  double padded(double place, double size) const {
    if (padding == kZeros) return place;
    if (padding == kReflection) {
      const double low = corners ? 0 : -0.5, span = corners ? size - 1 : size;
      const double phase = span > 0 ? std::fmod(std::abs(place - low), 2 * span) : 0;
      place = low + (phase > span ? 2 * span - phase : phase);
    }
    return std::clamp(place, 0.0, size - 1);
  }

  // Taps outside the axis read zero, and so are left out.
  Taps taps(double coordinate, std::int64_t length) const {
    const auto size = static_cast<double>(length);
    double place = corners ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
    if (interpolation != kCubic) place = padded(place, size);
    const double floor = std::floor(place);
    Taps result;
    const auto add_tap = [&](double index, double weight) {
      if (index >= 0 && index < size) result.push_back({static_cast<std::int64_t>(index), weight});
    };
    if (interpolation == kNearest) add_tap(std::nearbyint(place), 1);
    for (int i = 0; interpolation == kLinear && i < 2; ++i) add_tap(floor + i, 1 - std::abs(place - floor - i));
    for (int i = -1; interpolation == kCubic && i < 3; ++i)
      add_tap(padded(floor + i, size), cubic_weight(place - floor - i));
    return result;
  }
};

Tensor grid_sample(const Arguments& args) {
  const DType dtype = floating_type(args.self().dtype());
  const Tensor input = converted(args.self(), dtype), grid = args.tensor("grid").cast(DType::Float64);
  require_rank(input, 4, 5, "input");
  const std::size_t axes = input.rank() - 2;
  const Shape sizes = part_of(input.shape(), 2, input.rank());
  require(grid.rank() == input.rank() && grid.shape()[0] == input.shape()[0] &&
              grid.shape().back() == std::ssize(sizes) && element_count(sizes) > 0,
          "a grid of shape {} does not fit an input of shape {}", shape_text(grid.shape()), shape_text(input.shape()));
  const Sampler sampler{args.integer("interpolation_mode"), args.integer("padding_mode"), args.flag("align_corners")};
  require(sampler.interpolation >= 0 && sampler.interpolation <= kCubic && sampler.padding >= 0 &&
              sampler.padding <= kReflection,
          "the interpolation or padding mode is unknown");

  const Shape outputs = part_of(grid.shape(), 1, 1 + axes);
  const std::int64_t points = element_count(outputs), channels = input.shape()[1], plane = element_count(sizes);
  Tensor result = Tensor::wide(dtype, joined(part_of(input.shape(), 0, 2), outputs));
  const std::span<const double> from = input.values<double>(), coordinates = grid.values<double>();
  const std::span<double> to = result.mutable_values<double>();
  for (std::int64_t point = 0; point < input.shape()[0] * points; ++point) {
    Taps taps{{0, 1}};
    for (std::size_t axis = 0; axis < axes; ++axis) {  // the grid lists x first, which is the last axis
      Taps finer;
      for (const Tap& own : sampler.taps(coordinates[(point + 1) * axes - 1 - axis], sizes[axis])) {
        for (const Tap& tap : taps) finer.push_back({tap.index * sizes[axis] + own.index, tap.weight * own.weight});
      }
      taps = std::move(finer);
    }
    for (std::int64_t image = point / points * channels; image < (point / points + 1) * channels; ++image) {
      for (const Tap& tap : taps) to[image * points + point % points] += tap.weight * from[image * plane + tap.index];
    }
  }
  return result;
}

Tensor affine_grid(const Arguments& args) {
  const Tensor theta = args.tensor("theta");
  const Shape size = args.integers("size"), sizes = part_of(size, 2, size.size());
  const std::size_t axes = sizes.size();
  const Tensor base = filled(floating_type(theta.dtype()), joined(sizes, {std::ssize(sizes) + 1}), Scalar::integer(1));
  for (std::size_t axis = 0; axis < axes; ++axis) {
    const auto count = static_cast<double>(sizes[axis]), span = args.flag("align_corners") ? count - 1 : count;
    Tensor line = workspace(DType::Float64, {sizes[axis]});
    for (std::int64_t i = 0; i < sizes[axis]; ++i)
      line.set_real(i, count > 1 ? (2 * static_cast<double>(i) + 1 - count) / span : 0);
    selected(base, axes, static_cast<std::int64_t>(axes - 1 - axis))
        .assign(expanded(along_axis(line, axis, axes), sizes));
  }
  args.note_terms(std::ssize(sizes) + 1);
  const Tensor grid = matmul(reshaped(base, {-1, std::ssize(sizes) + 1}), transposed(theta, 1, 2), args.parallel());
  return reshaped(grid, joined(joined({size[0]}, sizes), {std::ssize(sizes)}));
}

}  // namespace

void add_grid_sampling(Registry& registry) {
  registry.add("grid_sampler grid_sampler_2d grid_sampler_3d", Numerics::RoundsThenSteps, grid_sample);
  registry.add("affine_grid_generator", Numerics::Sums, affine_grid);
}

}  // namespace circlet::aten
