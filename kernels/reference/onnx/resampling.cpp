// Resize, and sampling by a grid.
#include <algorithm>
#include <cmath>

#include "kernels/reference/onnx/arrays.h"
#include "kernels/reference/onnx/operators.h"
#include "kernels/reference/onnx/window.h"
#include "runtime/core/limits.h"

namespace circlet::onnx {
namespace {

using Whole = std::int64_t;

// An element of the input, and its share in an element of the result.
struct Tap {
  Whole position;
  double weight;
};
using Taps = std::vector<Tap>;

// Keys's kernel.
double cubic(double distance, double a) {
  const double x = std::abs(distance);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

struct Stretch {
  Whole from, to;
  double scale = 1, start = 0, end = 1;  // the last two are the region of interest
};

// Upsample, and Resize at opset 10, have only the scales.
bool is_early(const Arguments& args) { return args.opset() < 11; }
bool has_entries(const Arguments& args, std::size_t slot) { return args.has(slot) && product(args.shape(slot)) != 0; }
std::string mode_of(const Arguments& args) { return args.choice("mode", {"nearest", "linear", "cubic"}); }

std::string transformation_of(const Arguments& args) {
  if (is_early(args)) return "asymmetric";
  return args.choice("coordinate_transformation_mode",
                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                      "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

void stretch_by_scales(const Arguments& args, const Integers& axes, std::vector<Stretch>& stretches) {
  const std::size_t slot = is_early(args) ? 1 : 2;
  std::vector<double> scales;
  if (const Attribute* given = args.node().attributes.find("scales")) {
    for (const Attribute& scale : given->list()) scales.push_back(scale.real());
  } else if (args.knows(slot)) {
    scales = args[slot].narrowed().to_reals();
  } else {
    for (const Whole axis : axes) stretches[axis].to = kDynamic;
    return;
  }
  require(scales.size() == axes.size(), "it has {} scales for {} axes", scales.size(), axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Stretch& stretch = stretches[axes[i]];
    stretch.scale = scales[i];
    const double size = std::floor(round_to(DType::Float32, static_cast<double>(stretch.from) * stretch.scale));
    require(stretch.scale > 0 && size < 0x1p53, "it cannot scale by {}", stretch.scale);
    if (stretch.scale != 1) stretch.to = is_open(stretch.from) ? kDynamic : static_cast<Whole>(size);
  }
}

void stretch_to_sizes(const Arguments& args, const Integers& axes, std::vector<Stretch>& stretches) {
  const std::string policy = args.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const Shape sizes = args.sizes(3);
  require(sizes.size() == axes.size(), "it has {} sizes for {} axes", sizes.size(), axes.size());
  std::vector<double> scales;
  bool all_known = true;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Stretch& stretch = stretches[axes[i]];
    require(stretch.from != 0 || sizes[i] <= 0, "an empty axis cannot be enlarged");
    stretch.to = sizes[i];
    stretch.scale = stretch.from == 0 ? 1 : static_cast<double>(stretch.to) / static_cast<double>(stretch.from);
    scales.push_back(stretch.scale);
    all_known = all_known && !is_open(stretch.from) && !is_open(stretch.to);
  }
  if (policy == "stretch") return;
  for (const Whole axis : axes) {
    Stretch& stretch = stretches[axis];
    stretch.scale = policy == "not_larger" ? *std::min_element(scales.begin(), scales.end()) : largest_of(scales);
    const double size = std::round(stretch.scale * static_cast<double>(stretch.from));
    require(!all_known || size < 0x1p53, "it cannot scale by {}", stretch.scale);
    stretch.to = all_known ? static_cast<Whole>(size) : kDynamic;
  }
}

std::vector<Stretch> stretches_of(const Arguments& args) {
  const Integers axes = axes_in(args.integers("axes", axis_range(0, args.rank())), args.shape().size());
  std::vector<Stretch> stretches;
  for (const Whole size : args.shape()) stretches.push_back({size, size});
  const bool by_sizes = has_entries(args, 3);
  require(is_early(args) || by_sizes != has_entries(args, 2), "it needs either scales or sizes");
  (by_sizes ? stretch_to_sizes : stretch_by_scales)(args, axes, stretches);
  if (transformation_of(args) != "tf_crop_and_resize") return stretches;
  if (!by_sizes) refuse("tf_crop_and_resize by scales is not supported, since runtimes disagree on its sizes");
  require(may_equal(args.shape(1), {2 * std::ssize(axes)}), "its region needs a start and an end for each axis");
  for (Whole i = 0; args.knows(1) && i < std::ssize(axes); ++i) {
    stretches[axes[i]].start = args[1].real(i);
    stretches[axes[i]].end = args[1].real(i + std::ssize(axes));
  }
  return stretches;
}

TensorType resize_type(const Arguments& args) {
  if (mode_of(args) != "nearest" && !is_floating(args.dtype())) {
    refuse("interpolating {} is not supported, since runtimes round it differently", dtype_name(args.dtype()));
  }
  TensorType type{args.dtype(), {}};
  for (const Stretch& stretch : stretches_of(args)) type.shape.push_back(stretch.to);
  return type;
}

// Where an element of the result lies in the input.
template <typename Real>
double coordinate_of(Whole position, const Stretch& stretch, std::string_view transformation) {
  const auto x = static_cast<Real>(position), scale = static_cast<Real>(stretch.scale), half = Real{0.5};
  const auto from = static_cast<Real>(stretch.from), to = static_cast<Real>(stretch.to);
  if (transformation == "asymmetric") return x / scale;
  if (transformation == "tf_half_pixel_for_nn") return (x + half) / scale;
  if (transformation == "align_corners") return to == 1 ? 0 : x * (from - 1) / (to - 1);
  if (transformation == "tf_crop_and_resize") {
    const auto start = static_cast<Real>(stretch.start), end = static_cast<Real>(stretch.end);
    return to == 1 ? half * (start + end) * (from - 1) : start * (from - 1) + x * (end - start) * (from - 1) / (to - 1);
  }
  if (transformation == "pytorch_half_pixel" && to == 1) return 0;
  const Real offset = transformation == "half_pixel_symmetric" ? from / 2 * (1 - to / (scale * from)) : 0;
  return offset + (x + half) / scale - half;
}

Whole nearest_to(double at, const Arguments& args, const Stretch& stretch) {
  std::string rounding = args.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (is_early(args)) rounding = stretch.scale < 1 ? "ceil" : "floor";
  const double shift = rounding.starts_with("round") ? 0.5 : 0;
  const bool down = rounding == "floor" || rounding == "round_prefer_ceil";
  const double whole = down ? std::floor(at + shift) : std::ceil(at - shift);
  return std::clamp<Whole>(Scalar::real(whole).as_integer(), 0, stretch.from - 1);
}

// With antialiasing, the filter widens by as much as the axis shrinks.
Taps taps_around(double at, const Arguments& args, const Stretch& stretch) {
  const bool is_cubic = mode_of(args) == "cubic", excludes = args.flag("exclude_outside");
  const double density = args.flag("antialias") ? std::min(stretch.scale, 1.0) : 1;
  const double reach = (is_cubic ? 2 : 1) / density, a = args.real("cubic_coeff_a", -0.75F);
  Taps taps;
  double total = 0;
  for (auto position = static_cast<Whole>(std::ceil(at - reach)); static_cast<double>(position) <= at + reach;
       ++position) {
    const double distance = (static_cast<double>(position) - at) * density;
    const double weight = is_cubic ? cubic(distance, a) : std::max(1 - std::abs(distance), 0.0);
    const Whole inside = std::clamp<Whole>(position, 0, stretch.from - 1);
    if (weight == 0 || (excludes && inside != position)) continue;
    taps.push_back({inside, weight});
    total += weight;
  }
  for (Tap& tap : taps) tap.weight /= total;
  return taps;
}

// A region of interest may reach outside the input, where the result is a given value.
bool lies_outside(double at, const Stretch& stretch, std::string_view transformation) {
  return transformation == "tf_crop_and_resize" && !(at >= 0 && at <= static_cast<double>(stretch.from - 1));
}

// A rounding can change which element is nearest, so these positions are found in float32 as runtimes find them.
Tensor nearest_along(const Tensor& x, int axis, const Arguments& args, const Stretch& stretch) {
  const std::string transformation = transformation_of(args);
  Tensor positions = Tensor::uninitialized(DType::Int64, {stretch.to});
  for (Whole i = 0; i < stretch.to; ++i) {
    const double at = coordinate_of<float>(i, stretch, transformation);
    wholes_of(positions)[i] = lies_outside(at, stretch, transformation) ? -1 : nearest_to(at, args, stretch);
  }
  return gathered(x, axis, positions, Scalar::real(args.real("extrapolation_value", 0)));
}

Tensor interpolated_along(const Tensor& input, int axis, const Arguments& args, const Stretch& stretch) {
  const std::string transformation = transformation_of(args);
  const Whole outer = product(input.shape(), 0, axis), inner = product(input.shape(), axis + 1, args.rank());
  const Reals x(input);
  Tensor result = Tensor::wide(args.dtype(), with_size(input.shape(), axis, stretch.to));
  for (Whole i = 0; i < stretch.to; ++i) {
    check_interrupt();
    const double at = coordinate_of<double>(i, stretch, transformation);
    if (lies_outside(at, stretch, transformation)) {
      Tensor outside = picked(result, axis, i);
      outside.assign(broadcast_to(number(args.real("extrapolation_value", 0)), outside.shape()));
      continue;
    }
    double* out = reals_of(result) + i * inner;
    for (const auto& [position, weight] : taps_around(at, args, stretch)) {
      for (Whole row = 0; row < outer; ++row) {
        for (Whole k = 0; k < inner; ++k) {
          out[row * stretch.to * inner + k] += weight * x[(row * stretch.from + position) * inner + k];
        }
      }
    }
  }
  return result;
}

Tensor resize(const Arguments& args) {
  const std::vector<Stretch> stretches = stretches_of(args);
  const auto along = mode_of(args) == "nearest" ? nearest_along : interpolated_along;
  Tensor x = args[0].widened().clone();
  for (int axis = 0; axis < args.rank(); ++axis) {
    const Stretch& stretch = stretches[axis];
    if (stretch.scale != 1 || stretch.start != 0 || stretch.end != 1) x = along(x, axis, args, stretch);
  }
  args.note_terms(std::max<Whole>(args[0].size() / x.size(), 16));
  return x;
}

// Cubic weights can be negative, and a crop adds a constant.
bool has_positive_shares(const Node& node) {
  return node.attributes.get_or("mode", "") != Attribute("cubic") &&
         node.attributes.get_or("coordinate_transformation_mode", "") != Attribute("tf_crop_and_resize");
}

// How GridSample reads along one axis.
struct Sampler {
  std::string mode, outside;
  bool aligns_corners;

  explicit Sampler(const Arguments& args)
      : mode(args.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})),
        outside(args.choice("padding_mode", {"zeros", "border", "reflection"})),
        aligns_corners(args.flag("align_corners")) {}

  double brought_in(double at, double size) const {
    if (outside == "zeros") return at;
    const double low = aligns_corners ? 0 : -0.5, span = aligns_corners ? size - 1 : size;
    if (outside == "reflection" && span > 0) at = low + std::abs(std::remainder(at - low, 2 * span));
    return std::clamp(at, 0.0, size - 1);
  }

  Taps taps(double coordinate, Whole count) const {
    const auto size = static_cast<double>(count);
    const double at = aligns_corners ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
    Taps found;
    const auto add = [&](double pixel, double weight) {
      if (pixel >= 0 && pixel < size) found.push_back({static_cast<Whole>(pixel), weight});
    };
    const double inside = brought_in(at, size);
    if (mode == "nearest") {
      add(std::nearbyint(inside), 1);
    } else if (mode.ends_with("linear")) {
      add(std::floor(inside), 1 - (inside - std::floor(inside)));
      add(std::floor(inside) + 1, inside - std::floor(inside));
    } else {
      for (const double step : {-1, 0, 1, 2})
        add(brought_in(std::floor(at) + step, size), cubic(at - std::floor(at) - step, -0.75));
    }
    return found;
  }
};

TensorType grid_sample_type(const Arguments& args) {
  const Sampler sampler(args);
  args.require_floating(0);
  args.require_floating(1);
  args.require_rank(0, 3, 5);
  args.require_shape(1, joined({args.shape()[0]}, Shape(args.rank() - 2, kDynamic), {args.rank() - 2}));
  require(!contains(spatial_sizes(args.shape()), 0), "an empty image cannot be sampled");
  return {args.dtype(), joined(part_of(args.shape(), 0, 2), part_of(args.shape(1), 1, args.rank() - 1))};
}

// A point's coordinates run from the last axis to the first.
Tensor grid_sample(const Arguments& args) {
  const Sampler sampler(args);
  const Shape image = spatial_sizes(args.shape());
  const Whole channels = args.shape()[1], plane = product(image), points = product(args.result().shape, 2, args.rank());
  const Reals x(args[0]), grid(args[1]);
  Tensor result = Tensor::wide(args.dtype(), args.result().shape);
  double* out = reals_of(result);
  for (Whole point = 0; point < args.shape()[0] * points; ++point) {
    Taps corners{{0, 1}};
    for (Whole axis = 0; axis < std::ssize(image); ++axis) {
      Taps finer;
      for (const Tap& own : sampler.taps(grid[(point + 1) * std::ssize(image) - 1 - axis], image[axis])) {
        for (const Tap& outer : corners)
          finer.push_back({outer.position * image[axis] + own.position, outer.weight * own.weight});
      }
      corners = std::move(finer);
    }
    for (Whole channel = point / points * channels; channel < (point / points + 1) * channels; ++channel) {
      for (const Tap& corner : corners)
        out[channel * points + point % points] += corner.weight * x[channel * plane + corner.position];
    }
  }
  args.note_terms(16);
  return result;
}

TensorType affine_grid_type(const Arguments& args) {
  args.require_floating();
  const Shape size = args.sizes(1);
  require(size.size() == 4 || size.size() == 5, "a size of {} entries is no image's", size.size());
  const Whole axes = std::ssize(size) - 2;
  args.require_shape(0, {size[0], axes, axes + 1});
  return {args.dtype(), joined({args.shape()[0]}, spatial_sizes(size), {axes})};
}

Tensor affine_grid(const Arguments& args) {
  const Shape image = spatial_sizes(args.sizes(1));
  const bool aligns_corners = args.flag("align_corners");
  Tensor points = Tensor::wide(args.dtype(), {product(image), std::ssize(image) + 1});
  double* out = reals_of(points);
  Shape place(image.size());
  do {
    for (std::size_t axis = image.size(); axis-- > 0;) {
      const auto at = static_cast<double>(place[axis]), size = static_cast<double>(image[axis]);
      *out++ = aligns_corners ? 2 * at / std::max(size - 1, 1.0) - 1 : (2 * at + 1) / size - 1;
    }
    *out++ = 1;
  } while (advance(place, image));
  return matrix_product(points, moved_axis(args[0], 1, 2), args.parallel()).reshaped(args.result().shape);
}

}  // namespace

void add_resampling(Operators& table) {
  using enum Numerics;
  constexpr Traits kResizes = Traits(Sums, Form::Linear).only_if(has_positive_shares);
  table["Resize"] = {4,
                     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
                     "keep_aspect_ratio_policy mode nearest_mode",
                     kResizes, resize_type, resize};
  table["Upsample"] = {2, "mode scales", kResizes, resize_type, resize};
  table["GridSample"] = {2, "align_corners mode padding_mode", RoundsThenSteps, grid_sample_type, grid_sample};
  table["AffineGrid"] = {2, "align_corners", Sums, affine_grid_type, affine_grid};
}

}  // namespace circlet::onnx
