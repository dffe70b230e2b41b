// TICO's operators, as they behave when PyTorch runs them. Their images have the channels last.
#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/indexing.h"
#include "kernels/reference/aten/registry.h"
#include "kernels/reference/aten/spatial.h"

namespace circlet::aten {
namespace {

Tensor channels_first(const Tensor& x) { return permuted(x, {0, 3, 1, 2}); }
Tensor channels_last(const Tensor& x) { return permuted(x, {0, 2, 3, 1}); }

Tensor convolve(const Arguments& args, const Axes& weight_order, bool is_transposed) {
  return channels_last(
      convolution(args, channels_first(args.self()), permuted(args.tensor("weight"), weight_order), is_transposed));
}

// The new height and width. The list may be a whole shape.
Shape new_size(const Arguments& args) {
  require_rank(args.self(), 4, 4, "input_");
  const Shape given = args.integers("size"), size = given.size() == 4 ? part_of(given, 1, 3) : given;
  require(size.size() == 2 && size[0] > 0 && size[1] > 0 && args.self().shape()[1] > 0 && args.self().shape()[2] > 0,
          "an image of shape {} cannot be resized to {}", shape_text(args.self().shape()), shape_text(given));
  return size;
}

Tensor resize_nearest(const Arguments& args) {
  const Shape size = new_size(args);
  const double scale = static_cast<double>(size[0]) / static_cast<double>(args.self().shape()[1]);
  return nearest(nearest(args.self(), 1, size[0], scale, false), 2, size[1], scale, false);
}

Tensor resize_bilinear(const Arguments& args) {
  const Shape size = new_size(args);
  Tensor x = args.self();
  for (const std::size_t axis : {1, 2}) {
    const auto from = static_cast<double>(x.shape()[axis]), to = static_cast<double>(size[axis - 1]);
    const double step = args.flag("align_corners") ? (from - 1) / std::max(to - 1, 1.0) : from / to;
    const double shift = args.flag("half_pixel_centers") ? 0.5 : 0;
    std::vector<Taps> outputs;
    for (const std::int64_t i : offsets_of({size[axis - 1]}, {1})) {
      outputs.push_back(linear_taps((static_cast<double>(i) + shift) * step - shift, x.shape()[axis]));
    }
    x = resampled(x, axis, outputs);
  }
  args.note_terms(4);
  return x;
}

Tensor gather_nd(const Arguments& args) {
  const Tensor coordinates = args.tensor("indices");
  require_rank(coordinates, 1, SIZE_MAX, "indices");
  require(coordinates.shape().back() <= std::ssize(args.self().shape()), "the indices have too many coordinates");
  Tensors indices;
  for (std::int64_t i = 0; i < coordinates.shape().back(); ++i)
    indices.push_back(selected(coordinates, coordinates.rank() - 1, i));
  const Selection selection = advanced_selection(args.self().shape(), indices);
  return taken(args.self(), selection.positions, selection.shape, selection.run);
}

}  // namespace

void add_circle_custom(Registry& registry) {
  registry.add("circle_custom.conv2d", {Numerics::Sums, Form::Multiplies}, [](const Arguments& args) {
    return convolve(args, {0, 3, 1, 2}, false);
  });
  registry.add("circle_custom.depthwise_conv2d", {Numerics::Sums, Form::Multiplies}, [](const Arguments& args) {
    return convolve(args, {3, 0, 1, 2}, false);
  });
  registry.add("circle_custom.transpose_conv", {Numerics::Sums, Form::Multiplies}, [](const Arguments& args) {
    return convolve(args, {3, 0, 1, 2}, true);
  });
  registry.add("circle_custom.maxpool2d", {Numerics::Exact, Form::Picks},
               [](const Arguments& args) { return channels_last(max_pool(args, channels_first(args.self()), 2)[0]); });
  registry.add("circle_custom.avgpool2d", {Numerics::Sums, Form::Linear},
               [](const Arguments& args) { return channels_last(average_pool(args, channels_first(args.self()), 2)); });
  registry.add("circle_custom.instance_norm", {Numerics::Sums, Form::Normalizes},
               [](const Arguments& args) { return channels_last(instance_norm(args, channels_first(args.self()))); });
  registry.add("circle_custom.resize_nearest_neighbor", Numerics::Moves, resize_nearest);
  registry.add("circle_custom.resize_bilinear", {Numerics::Sums, Form::Linear}, resize_bilinear);
  registry.add("circle_custom.gather_nd", Numerics::Moves, gather_nd);
  registry.add("circle_custom.prelu", {Numerics::Rounds, Form::Monotone}, [](const Arguments& args) {
    return zip_real(args.self(), args.tensor("weight"), [](double x, double slope) { return x >= 0 ? x : x * slope; });
  });
  registry.add("circle_custom.shape", {Numerics::Exact, Form::ReadsShape}, [](const Arguments& args) {
    const Shape shape = args.self().shape();
    return Tensor::of_integers(DType::Int32, {std::ssize(shape)}, shape);
  });
}

}  // namespace circlet::aten
