// Resize, and sampling by grids and regions.
#include <algorithm>
#include <cmath>

#include "converter/expression/special.h"
#include "converter/onnx/operands.h"

namespace circlet::converter::from_onnx {
namespace {

// How one axis is resized.
struct Stretch {
  Size from, to;
  std::optional<double> factor;  // where it counts instead of the ratio of the sizes
  double start = 0, end = 1;     // the region of interest

  bool is_fixed() const { return from.known() && to.known(); }
  bool follows_sizes() const {
    if (factor && is_fixed()) return static_cast<double>(from.value()) * *factor == static_cast<double>(to.value());
    return !factor || *factor == std::floor(*factor);
  }
  bool changes_nothing() const { return from.same_as(to) && factor.value_or(1) == 1 && start == 0 && end == 1; }
  bool is_whole() const { return follows_sizes() && (is_fixed() ? (to % from).is(0) : factor.has_value()); }
  double fixed_scale() const {
    return factor ? *factor : static_cast<double>(to.value()) / static_cast<double>(from.value());
  }
};

class Resize {
 public:
  explicit Resize(Arguments& args)
      : args_(args),
        is_early_(args.integer("opset") < 11),
        mode_(text(args, "mode", "nearest")),
        transformation_(is_early_ ? "asymmetric" : text(args, "coordinate_transformation_mode", "half_pixel")),
        rounding_(text(args, "nearest_mode", "round_prefer_floor")),
        antialiases_(args.flag("antialias")),
        excludes_outside_(args.flag("exclude_outside")),
        cubic_coefficient_(real(args, "cubic_coeff_a", -0.75F)),
        beyond_(real(args, "extrapolation_value", 0)) {
    const Expr x = given(args);
    for (const Size& size : x.sizes()) stretches_.push_back({size, size});
    Axes axes = integers(args, "axes", axis_range(0, x.rank()));
    for (std::int64_t& axis : axes) axis = x.axis(axis);
    const std::string policy = text(args, "keep_aspect_ratio_policy", "stretch");
    if (has(args, 3) && !given(args, 3).is_empty()) {
      read_sizes(axes, policy);
    } else {
      read_scales(axes);
    }
    for (std::size_t i = 0; crops() && i < axes.size(); ++i) {
      const std::vector<double> region = given(args, 1).constant().to_reals();
      stretches_[axes[i]].start = region.at(i);
      stretches_[axes[i]].end = region.at(i + axes.size());
    }
  }

  Expr result() const {
    Expr x = computed(args_);
    if (const Expr image = by_one_operator(x); image.defined()) return image;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const Stretch& stretch = stretches_[axis];
      if (stretch.changes_nothing()) continue;
      // A rounding can change which element is nearest, and runtimes find it in float32.
      const Expr at = coordinates(stretch, mode_ != "nearest" && stretch.is_fixed() ? DType::Float64 : DType::Float32);
      x = mode_ == "nearest" ? gather(x, axis, nearest(at, stretch)) : interpolated(x, axis, at, stretch);
      if (crops()) x = select(along_axis((at >= 0) & (at <= stretch.from - 1), axis, x.rank()), x, beyond_);
    }
    return x;
  }

 private:
  bool crops() const { return transformation_ == "tf_crop_and_resize"; }

  void read_scales(const Axes& axes) {
    for (std::size_t i = 0; i < axes.size(); ++i) {
      Stretch& stretch = stretches_[axes[i]];
      const double factor = args_.has("scales") ? args_.raw("scales").list().at(i).real()
                                                : given(args_, is_early_ ? 1 : 2).constant().to_reals().at(i);
      stretch.factor = factor;
      if (factor != 1) stretch.to = Size(args_.builder().scalar(stretch.from, DType::Float32) * factor);
    }
  }

  void read_sizes(const Axes& axes, std::string_view policy) {
    const Sizes sizes = listed_sizes(args_, 3);
    const Shape& known = args_.result().shape;
    std::vector<double> scales;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      Stretch& stretch = stretches_[axes[i]];
      stretch.to = policy == "stretch" && known[axes[i]] != kDynamic ? known[axes[i]] : sizes.at(i);
      if (policy != "stretch") scales.push_back(stretch.fixed_scale());
    }
    for (std::size_t i = 0; i < scales.size(); ++i) {
      Stretch& stretch = stretches_[axes[i]];
      stretch.factor = policy == "not_larger" ? *std::min_element(scales.begin(), scales.end())
                                              : *std::max_element(scales.begin(), scales.end());
      stretch.to = static_cast<std::int64_t>(std::round(*stretch.factor * static_cast<double>(stretch.from.value())));
    }
  }

  // Undefined unless one of Circle's two operators for images does it.
  Expr by_one_operator(Expr x) const {
    if (x.rank() != 4 || !is_floating(x.dtype()) || !stretches_[0].changes_nothing() ||
        !stretches_[1].changes_nothing())
      return {};
    const Stretch &rows = stretches_[2], &columns = stretches_[3];
    const bool corners = transformation_ == "align_corners", is_asymmetric = transformation_ == "asymmetric";
    const bool centres = transformation_ == "half_pixel" || (transformation_ == "pytorch_half_pixel" &&
                                                             rows.to.declared() > 1 && columns.to.declared() > 1);
    const bool repeats = mode_ == "nearest" && is_asymmetric && (is_early_ || rounding_ == "floor") &&
                         rows.is_whole() && columns.is_whole();
    const bool is_bilinear =
        mode_ == "linear" && !antialiases_ &&
        (corners || ((centres || is_asymmetric) && rows.follows_sizes() && columns.follows_sizes()));
    if (!repeats && !is_bilinear) return {};
    return channels_first(
        args_.builder().emit_as({x.dtype(), declared_shape({x.size(0), rows.to, columns.to, x.size(1)})},
                                repeats ? "RESIZE_NEAREST_NEIGHBOR" : "RESIZE_BILINEAR",
                                {channels_last(x), args_.builder().vector({rows.to, columns.to})},
                                {{"align_corners", corners}, {"half_pixel_centers", centres}}));
  }

  // Where each element of the result lies in the input.
  Expr coordinates(const Stretch& stretch, DType dtype) const {
    Builder& builder = args_.builder();
    const Expr x = cast(iota(builder, stretch.to), dtype), from = builder.scalar(stretch.from, dtype),
               to = builder.scalar(stretch.to, dtype);
    const Expr scale = stretch.factor ? builder.number(dtype, *stretch.factor) : to / from, gaps = maximum(to - 1, 1);
    if (transformation_ == "asymmetric") return x / scale;
    if (transformation_ == "tf_half_pixel_for_nn") return (x + 0.5) / scale;
    if (transformation_ == "align_corners") return x * (from - 1) / gaps;
    if (crops()) {
      const Expr start = builder.number(dtype, stretch.start), end = builder.number(dtype, stretch.end);
      return select(to > 1, start * (from - 1) + x * (end - start) * (from - 1) / gaps,
                    (start + end) * 0.5 * (from - 1));
    }
    if (transformation_ == "half_pixel_symmetric")
      return from / 2 * (1 - to / (scale * from)) + (x + 0.5) / scale - 0.5;
    const Expr centres = (x + 0.5) / scale - 0.5;
    return transformation_ == "pytorch_half_pixel" ? select(to > 1, centres, 0) : centres;
  }

  Expr nearest(Expr at, const Stretch& stretch) const {
    const std::string rounding = !is_early_ ? rounding_ : stretch.fixed_scale() < 1 ? "ceil" : "floor";
    const double shift = rounding.starts_with("round") ? 0.5 : 0;
    const Expr whole = rounding == "floor" || rounding == "round_prefer_ceil" ? floor(at + shift) : ceil(at - shift);
    return clamp(cast(whole, DType::Int32), 0, stretch.from - 1);
  }

  // With antialiasing, the filter widens by as much as the axis shrinks.
  Expr interpolated(Expr x, int axis, Expr at, const Stretch& stretch) const {
    const double density = antialiases_ ? std::min(stretch.fixed_scale(), 1.0) : 1;
    const auto reach = static_cast<std::int64_t>(std::ceil((mode_ == "cubic" ? 2 : 1) / density));
    const Expr taps = unsqueeze(floor(at), 1) + cast(iota(args_.builder(), 2 * reach) - (reach - 1), at.dtype());
    const Expr distance = (taps - unsqueeze(at, 1)) * density, inside = clamp(taps, 0, stretch.from - 1);
    Expr weights = mode_ == "cubic" ? cubic_weight(distance, cubic_coefficient_) : relu(1 - abs(distance));
    if (excludes_outside_) weights = select(equal(inside, taps), weights, 0);
    if (excludes_outside_ || antialiases_) weights = weights / sum(weights, {1}, true);
    const Expr shares = reshape(cast(weights, x.dtype()), joined(weights.sizes(), Sizes(x.rank() - axis - 1, 1)));
    return sum(gather(x, axis, cast(inside, DType::Int32)) * shares, {axis + 1});
  }

  Arguments& args_;
  bool is_early_;
  std::string mode_, transformation_, rounding_;
  bool antialiases_, excludes_outside_;
  double cubic_coefficient_, beyond_;
  std::vector<Stretch> stretches_;
};

Expr grid_sample(Arguments& args) {
  const Expr x = computed(args);
  if (x.rank() < 4) refuse("one spatial axis is not supported");
  const std::string mode = text(args, "mode", "linear"), outside = text(args, "padding_mode", "zeros");
  const int interpolation = mode.ends_with("linear") ? 0 : mode == "nearest" ? 1 : 2;
  const int padding = outside == "zeros" ? 0 : outside == "border" ? 1 : 2;
  return lower_as("aten.grid_sampler.default", {{"input", x}, {"grid", computed(args, 1)}},
                  {{"interpolation_mode", interpolation},
                   {"padding_mode", padding},
                   {"align_corners", args.flag("align_corners")}})[0];
}

Expr affine_grid(Arguments& args) {
  const Integers size = listed_integers(args, 1);
  const bool corners = args.flag("align_corners");
  // PyTorch puts a lone point in the middle, and ONNX at the first corner.
  if (corners && contains({size.begin() + 2, size.end()}, 1))
    refuse("aligned corners with a size of 1 are not supported");
  return lower_as("aten.affine_grid_generator.default", {{"theta", computed(args)}},
                  {{"size", size}, {"align_corners", corners}})[0];
}

Expr align_regions(Arguments& args) {
  args.ignore({"mode"});  // only averages pass the operator's rule
  const Expr corners = computed(args, 1), samples = unsqueeze(cast(given(args, 2), corners.dtype()), 1);
  const bool is_shifted =
      args.integer("opset") >= 16 && text(args, "coordinate_transformation_mode", "half_pixel") == "half_pixel";
  return lower_as("torchvision.roi_align.default",
                  {{"input", computed(args)}, {"rois", concatenate({samples, corners}, 1)}},
                  {{"spatial_scale", real(args, "spatial_scale", 1)},
                   {"pooled_height", integer(args, "output_height", 1)},
                   {"pooled_width", integer(args, "output_width", 1)},
                   {"sampling_ratio", integer(args, "sampling_ratio", 0)},
                   {"aligned", is_shifted}})[0];
}

}  // namespace

void add_resizing(Lowerings& table) {
  table.add("Resize Upsample", [](Arguments& a) { return Resize(a).result(); });
  table.add("GridSample", grid_sample);
  table.add("AffineGrid", affine_grid);
  table.add("RoiAlign", align_regions);
}

}  // namespace circlet::converter::from_onnx
