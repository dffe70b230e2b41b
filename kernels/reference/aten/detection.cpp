// torchvision's operators for object detection.
#include <numeric>

#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/products.h"
#include "kernels/reference/aten/registry.h"
#include "kernels/reference/aten/spatial.h"

namespace circlet::aten {
namespace {

// Boxes are left, top, right, bottom.
double overlap(const double* a, const double* b) {
  const auto area = [](const double* box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  const auto shared = [&](int axis) {
    return std::max(std::min(a[axis + 2], b[axis + 2]) - std::max(a[axis], b[axis]), 0.0);
  };
  const double both = shared(0) * shared(1);
  return both / (area(a) + area(b) - both);
}

Tensor suppress(const Arguments& args) {
  const std::vector<double> scores = args.tensor("scores").to_reals();
  const std::vector<double> boxes = reshaped(args.self(), {std::ssize(scores), 4}).to_reals();
  if (std::any_of(scores.begin(), scores.end(), [](double score) { return std::isnan(score); }))
    fail(ErrorKind::Undefined, "a score is NaN");
  std::vector<std::int64_t> order(scores.size()), kept;
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) { return scores[a] > scores[b]; });
  const double threshold = args.real("iou_threshold");
  for (const std::int64_t box : order) {
    const auto hides = [&](std::int64_t better) { return overlap(&boxes[4 * better], &boxes[4 * box]) > threshold; };
    if (std::none_of(kept.begin(), kept.end(), hides)) kept.push_back(box);
  }
  return Tensor::of_integers(DType::Int64, {std::ssize(kept)}, kept);
}

// What each of a region's bins reads along one axis.
std::vector<Taps> bins_of(const Arguments& args, double low, double high, std::int64_t bins, std::int64_t size) {
  constexpr double kMostSamples = 1e6;
  const double scale = args.real("spatial_scale"), start = low * scale - (args.flag("aligned") ? 0.5 : 0);
  const double extent = args.flag("aligned") ? (high - low) * scale : std::max((high - low) * scale, 1.0);
  const double width = extent / static_cast<double>(bins), given = args.exact_real("sampling_ratio");
  const double samples = given > 0 ? given : std::ceil(width);
  if (!(samples * static_cast<double>(bins) < kMostSamples)) fail(ErrorKind::Undefined, "a region is {} wide", extent);
  std::vector<Taps> result(bins);
  for (std::int64_t bin = 0; bin < bins; ++bin) {
    for (int sample = 0; sample < samples; ++sample) {
      const double place = start + width * (static_cast<double>(bin) + (sample + 0.5) / samples);
      if (!(place >= -1 && place <= static_cast<double>(size))) continue;
      for (const Tap& tap : linear_taps(place, size)) result[bin].push_back({tap.index, tap.weight / samples});
    }
    if (result[bin].empty()) result[bin].push_back({0, 0});
  }
  return result;
}

Tensor roi_align(const Arguments& args) {
  const Tensor images = args.self();
  require_rank(images, 4, 4, "input");
  const std::vector<double> regions = args.tensor("rois").to_reals();
  const Shape shape{std::ssize(regions) / 5, images.shape()[1], args.integer("pooled_height"),
                    args.integer("pooled_width")};
  const Tensor result = Tensor::wide(images.dtype(), shape);
  for (std::int64_t i = 0; i < shape[0] && result.size() > 0; ++i) {
    const double* region = &regions[5 * i];
    if (!(region[0] >= 0 && region[0] < static_cast<double>(images.shape()[0])) || images.size() == 0)
      fail(ErrorKind::Undefined, "a region lies in the image {}", region[0]);
    const Tensor rows = resampled(selected(images, 0, static_cast<std::int64_t>(region[0])), 1,
                                  bins_of(args, region[2], region[4], shape[2], images.shape()[2]));
    selected(result, 0, i).assign(resampled(rows, 2, bins_of(args, region[1], region[3], shape[3], images.shape()[3])));
  }
  return result;
}

// Zero beyond the plane.
double interpolated(const double* plane, std::int64_t height, std::int64_t width, double y, double x) {
  double sum = 0;
  for (const double row : {std::floor(y), std::floor(y) + 1}) {
    for (const double column : {std::floor(x), std::floor(x) + 1}) {
      if (!(row >= 0 && row < static_cast<double>(height) && column >= 0 && column < static_cast<double>(width)))
        continue;
      sum += (1 - std::abs(y - row)) * (1 - std::abs(x - column)) *
             plane[static_cast<std::int64_t>(row) * width + static_cast<std::int64_t>(column)];
    }
  }
  return sum;
}

Tensor deformable_convolution(const Arguments& args) {
  const Tensor weight = args.tensor("weight"), input = args.self().cast(DType::Float64);
  for (const Tensor& operand : {weight, input, args.tensor("offset")}) require_rank(operand, 4, 4, "an operand");
  const std::int64_t batch = input.shape()[0], channels = input.shape()[1], height = input.shape()[2],
                     width = input.shape()[3];
  const std::int64_t groups = args.integer("groups"), sets = args.integer("offset_groups");
  require(groups > 0 && sets > 0 && channels % sets == 0, "the groups do not fit the channels");
  const Shape outputs = part_of(args.tensor("offset").shape(), 2, 4);
  const std::int64_t taps = weight.shape()[2] * weight.shape()[3], points = element_count(outputs);
  const std::vector<double> offsets = reshaped(args.tensor("offset"), {batch, sets, taps, 2, points}).to_reals();
  const std::vector<double> shares = args.flag("use_mask")
                                         ? reshaped(args.tensor("mask"), {batch, sets, taps, points}).to_reals()
                                         : std::vector<double>(offsets.size() / 2, 1);
  const auto places = [&](const std::string& axis, const Shape& per_tap, const Shape& per_point) {
    const std::int64_t step = args.integer("dilation_" + axis), stride = args.integer("stride_" + axis);
    return offsets_of(joined(part_of(weight.shape(), 2, 4), outputs),
                      {per_tap[0] * step, per_tap[1] * step, per_point[0] * stride, per_point[1] * stride});
  };
  const std::vector<std::int64_t> rows = places("h", {1, 0}, {1, 0}), columns = places("w", {0, 1}, {0, 1});
  const std::int64_t top = args.integer("pad_h"), left = args.integer("pad_w");
  Tensor patches = Tensor::wide(weight.dtype(), {batch, channels, taps, points});
  double* next = patches.mutable_values<double>().data();
  for (std::int64_t plane = 0; plane < batch * channels; ++plane) {
    const double* image = input.values<double>().data() + plane * height * width;
    for (std::int64_t i = 0; i < taps * points; ++i) {
      const std::int64_t tap = plane / (channels / sets) * taps + i / points, point = i % points;
      const double y = static_cast<double>(rows[i] - top) + offsets[2 * tap * points + point];
      const double x = static_cast<double>(columns[i] - left) + offsets[(2 * tap + 1) * points + point];
      *next++ = shares[tap * points + point] * interpolated(image, height, width, y, x);
    }
  }
  const std::int64_t terms = weight.shape()[1] * taps;
  args.note_terms(terms);
  const Tensor sums =
      matmul(reshaped(weight, {groups, -1, terms}), reshaped(patches, {batch, groups, terms, points}), args.parallel());
  return add(reshaped(sums, joined({batch, weight.shape()[0]}, outputs)), along_axis(args.tensor("bias"), 1, 4));
}

}  // namespace

void add_detection(Registry& registry) {
  registry.add("torchvision.nms", Numerics::RoundsThenSteps, suppress);
  Traits regions(Numerics::RoundsThenSteps);
  regions.numbers_its_places = true;
  registry.add("torchvision.roi_align", regions, roi_align);
  registry.add("torchvision.deform_conv2d", Numerics::Sums, deformable_convolution);
}

}  // namespace circlet::aten
