// Operators on the boxes of object detectors.
#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/reference/onnx/arrays.h"
#include "kernels/reference/onnx/operators.h"
#include "runtime/core/limits.h"

namespace circlet::onnx {
namespace {

using Whole = std::int64_t;

struct Box {
  std::array<double, 2> low, high;

  // Two opposite corners, or the centre and the sides.
  Box(const double* entries, bool is_centred) {
    for (const int axis : {0, 1}) {
      const double first = entries[axis], second = entries[axis + 2];
      low[axis] = is_centred ? first - second / 2 : std::min(first, second);
      high[axis] = is_centred ? first + second / 2 : std::max(first, second);
    }
  }

  double area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  double overlap_with(const Box& other) const {
    double shared = 1;
    for (const int axis : {0, 1})
      shared *= std::max(std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]), 0.0);
    return shared == 0 ? 0 : shared / (area() + other.area() - shared);
  }
};

TensorType suppression_type(const Arguments& args) {
  args.require_floating();
  require(args.rank(1) == 3, "its scores must have rank 3");
  args.require_shape(0, {args.shape(1)[0], args.shape(1)[2], 4});
  return {DType::Int64, {kDynamic, 3}};
}

// Gives the sample, class and position of each box that is kept.
Tensor suppress(const Arguments& args) {
  const Whole classes = args.shape(1)[1], count = args.shape(1)[2],
              most = args.has(2) ? args.scalar(2).as_integer() : 0;
  const double limit = args.has(3) ? args.scalar(3).as_real() : 0;
  const double least = args.has(4) ? args.scalar(4).as_real() : -std::numeric_limits<double>::infinity();
  const bool is_centred = args.flag("center_point_box");
  const Reals boxes(args[0]), scores(args[1]);
  Integers chosen;
  for (Whole row = 0; row * count < args[1].size(); ++row) {
    const double* score = scores.data() + row * count;
    Integers order;
    for (Whole i = 0; i < count; ++i) {
      if (score[i] > least) order.push_back(i);
    }
    std::stable_sort(order.begin(), order.end(), [=](Whole a, Whole b) { return score[a] > score[b]; });
    std::vector<Box> kept;
    for (const Whole i : order) {
      check_interrupt();
      const Box box(boxes.data() + (row / classes * count + i) * 4, is_centred);
      const auto hides = [&](const Box& other) { return round_to(DType::Float32, box.overlap_with(other)) > limit; };
      if (std::ssize(kept) >= most || std::any_of(kept.begin(), kept.end(), hides)) continue;
      kept.push_back(box);
      chosen.insert(chosen.end(), {row / classes, row % classes, i});
    }
  }
  return Tensor::of_integers(DType::Int64, {std::ssize(chosen) / 3, 3}, chosen);
}

TensorType region_type(const Arguments& args) {
  args.require_floating();
  args.require_same_dtype({0, 1});
  require(args.rank(0) == 4 && args.rank(2) == 1, "it takes an image of rank 4, and a vector of samples");
  args.require_indices(2);
  args.require_shape(1, {args.shape(2)[0], 4});
  if (args.choice("mode", {"avg", "max"}) == "max") refuse("the mode 'max' is not supported");
  const Shape bins{args.integer("output_height", 1), args.integer("output_width", 1)};
  require(bins[0] > 0 && bins[1] > 0 && args.shape()[2] != 0 && args.shape()[3] != 0,
          "its image or its result is empty");
  return {args.dtype(), joined({args.shape(1)[0], args.shape()[1]}, bins)};
}

// [bins, size]: each pixel's share in the average of each bin's samples, along one axis.
Tensor bin_shares(const Arguments& args, double start, double end, Whole bins, Whole size) {
  const bool is_shifted = args.opset() >= 16 && args.choice("coordinate_transformation_mode",
                                                            {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const double scale = args.real("spatial_scale", 1), first = start * scale - (is_shifted ? 0.5 : 0);
  const double width =
      (is_shifted ? (end - start) * scale : std::max((end - start) * scale, 1.0)) / static_cast<double>(bins);
  const double samples =
      args.integer("sampling_ratio", 0) > 0 ? static_cast<double>(args.integer("sampling_ratio")) : std::ceil(width);
  if (!(samples <= 0x1p16)) fail(ErrorKind::Undefined, "a region is too large to sample");
  Tensor shares = Tensor::wide(args.dtype(), {bins, size});
  for (Whole bin = 0; bin < bins; ++bin) {
    for (double sample = 0.5; sample < samples; ++sample) {
      const double at = first + (static_cast<double>(bin) + sample / samples) * width;
      if (!(at >= -1 && at <= static_cast<double>(size))) continue;
      const double inside = std::clamp(at, 0.0, static_cast<double>(size - 1)), fraction = inside - std::floor(inside);
      double* below = reals_of(shares) + bin * size + static_cast<Whole>(inside);
      below[0] += (1 - fraction) / samples;
      if (fraction > 0) below[1] += fraction / samples;
    }
  }
  return shares;
}

Tensor align_regions(const Arguments& args) {
  const Shape &x = args.shape(), &shape = args.result().shape;
  const Reals regions(args[1]);
  const Tensor result = Tensor::wide(args.dtype(), shape);
  for (Whole i = 0; i < shape[0]; ++i) {
    const double* corners = regions.data() + 4 * i;
    const Tensor image = picked(args[0], 0, checked_index(args[2].integer(i), x[0]));
    const Tensor rows =
        matrix_product(bin_shares(args, corners[1], corners[3], shape[2], x[2]), image, args.parallel());
    const Tensor columns = moved_axis(bin_shares(args, corners[0], corners[2], shape[3], x[3]), 0, 1);
    picked(result, 0, i).assign(matrix_product(rows, columns, args.parallel()));
  }
  args.note_terms(16);
  return result;
}

}  // namespace

void add_detection(Operators& table) {
  table["NonMaxSuppression"] = {5, "center_point_box", Traits(Numerics::Steps).leaving(Open::TieOrder),
                                suppression_type, suppress};
  table["RoiAlign"] = {3, "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
                       Numerics::RoundsThenSteps, region_type, align_regions};
}

}  // namespace circlet::onnx
