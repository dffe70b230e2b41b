// Convolutions of any number of spatial axes, and the unfolding of patches that they are built on.
#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/gradients.h"
#include "kernels/reference/aten/lanes.h"
#include "kernels/reference/aten/products.h"
#include "kernels/reference/aten/registry.h"
#include "kernels/reference/aten/spatial.h"

namespace circlet::aten {
namespace {

Shape spatial_part(const Shape& shape) { return part_of(shape, 2, shape.size()); }

// How a kernel slides over the spatial axes.
struct Sliding {
  Sliding(const Arguments& args, Shape kernel_shape)
      : kernel(std::move(kernel_shape)),
        stride(args.per_axis("stride", kernel.size(), {1})),
        dilation(args.per_axis("dilation", kernel.size(), {1})) {
    const bool named = args.has("padding") && args.attribute("padding").is<std::string>();
    before = after = named ? Shape(kernel.size(), 0) : args.per_axis("padding", kernel.size(), {0});
    for (std::size_t i = 0; i < kernel.size(); ++i) {
      require(kernel[i] > 0 && kernel[i] <= INT32_MAX && stride[i] > 0 && dilation[i] > 0 && before[i] >= 0,
              "the kernel, stride and dilation must be positive, and the padding not negative");
    }
    require(!named || args.text("padding") == "same" || args.text("padding") == "valid",
            "the padding has an unknown name");
  }

  std::int64_t reach(std::size_t axis) const { return (kernel[axis] - 1) * dilation[axis] + 1; }

  // Pads so that each step of the stride gives an output. An odd element goes at the end.
  void pad_same(const Shape& sizes) {
    for (std::size_t i = 0; i < kernel.size(); ++i) {
      const std::int64_t last_start = (sizes[i] - 1) / stride[i] * stride[i];
      const std::int64_t total = std::max<std::int64_t>(last_start + reach(i) - sizes[i], 0);
      before[i] = total / 2;
      after[i] = total - before[i];
    }
  }

  Tensor pad(const Tensor& input) const {
    const Shape none(kernel.size(), 0);
    return before == none && after == none ? input : padded(input, before, after, Scalar::integer(0));
  }

  // A window on padded images: [batch, channels, kernel..., outputs...].
  Tensor patches(const Tensor& images) const {
    const Shape strides = images.strides();
    Shape outputs, tap_strides, output_strides;
    for (std::size_t i = 0; i < kernel.size(); ++i) {
      const std::int64_t room = images.shape()[2 + i] - reach(i);
      require(room >= 0, "the kernel is larger than the padded input, of shape {}", shape_text(images.shape()));
      outputs.push_back(room / stride[i] + 1);
      tap_strides.push_back(kernel[i] > 1 ? strides[2 + i] * dilation[i] : 0);
      output_strides.push_back(outputs[i] > 1 ? strides[2 + i] * stride[i] : 0);
    }
    return images.view(joined(joined(part_of(images.shape(), 0, 2), kernel), outputs),
                       joined(joined(part_of(strides, 0, 2), tap_strides), output_strides), images.offset());
  }

  Shape kernel, stride, dilation, before, after;
};

// Each output channel reads one input channel, which is too little for a GEMM.
void convolve_depthwise(const Tensor& images, const Tensor& patches, const Tensor& weight, Tensor& result,
                        Parallel& parallel) {
  const std::size_t axes = weight.rank() - 2, rank = patches.rank();
  const Shape strides = patches.strides();
  const auto taps = offsets_of(spatial_part(weight.shape()), part_of(strides, 2, 2 + axes));
  const auto rows = offsets_of(part_of(patches.shape(), 2 + axes, rank - 1), part_of(strides, 2 + axes, rank - 1));
  const std::int64_t width = result.shape().back(), step = strides.back(), outputs = result.shape()[1];
  const std::int64_t multiplier = outputs / images.shape()[1];
  const std::vector<double> weights = weight.to_reals();
  const double* from = images.values<double>().data();
  double* to = result.mutable_values<double>().data();
  parallel.for_each(static_cast<std::size_t>(result.shape()[0] * outputs), [&](std::size_t plane, std::size_t) {
    const double* image = from + static_cast<std::int64_t>(plane) / multiplier * strides[1];
    const double* filter = weights.data() + plane % outputs * taps.size();
    for (std::size_t row = 0; row < rows.size(); ++row) {
      double* sums = to + (plane * rows.size() + row) * width;
      for (std::size_t tap = 0; tap < taps.size(); ++tap) {
        const double *source = image + rows[row] + taps[tap], factor = filter[tap];
        for (std::int64_t i = 0; step == 1 && i < width; ++i) sums[i] += factor * source[i];  // vectorises
        for (std::int64_t i = 0; step != 1 && i < width; ++i) sums[i] += factor * source[i * step];
      }
    }
  });
}

// For each image and group, [filters, taps] * [taps, positions], a band of positions at a time.
void convolve_groups(const Tensor& patches, const Tensor& weight, std::int64_t groups, Tensor& result,
                     Parallel& parallel) {
  constexpr std::int64_t kBandElements = 1 << 17, kLeastPositions = 512;
  const std::int64_t filters = weight.shape()[0] / groups, channels = weight.shape()[1];
  const std::int64_t taps = weight.size() / weight.shape()[0], height = result.shape()[2];
  const std::int64_t positions = element_count(spatial_part(result.shape())), row = positions / height;
  const std::int64_t band = std::max<std::int64_t>(std::max(kBandElements / taps, kLeastPositions) / row, 1);
  const Tensor matrices = multipliable(reshaped(weight, {groups, filters, taps}));
  double* to = result.mutable_values<double>().data();
  for (std::int64_t part = 0; part < result.shape()[0] * groups; ++part) {
    const Tensor own = narrowed(selected(patches, 0, part / groups), 0, part % groups * channels, channels);
    for (std::int64_t first = 0; first < height; first += band) {
      const Tensor columns =
          reshaped(narrowed(own, weight.rank() - 1, first, std::min(band, height - first)), {taps, -1});
      dense_product(matrix_of(selected(matrices, 0, part % groups)), matrix_of(columns),
                    to + part * filters * positions + first * row, positions, DenseUpdate::Accumulate, parallel);
    }
  }
}

// Adds [batch, channels, kernel..., outputs...] into images of these sizes, and removes their padding.
Tensor folded(const Tensor& columns, const Shape& planes, const Shape& sizes, const Sliding& sliding,
              const Shape& outputs) {
  const std::size_t axes = sizes.size();
  Shape whole = planes;
  for (std::size_t i = 0; i < axes; ++i) {
    const std::int64_t covered = element_count(Shape{outputs[i] - 1, sliding.stride[i]}) + sliding.reach(i);
    whole.push_back(std::max(covered, sizes[i] + sliding.before[i]));
  }
  Tensor images = Tensor::wide(floating_type(columns.dtype()), whole);
  const Shape strides = sliding.patches(images).strides();
  const auto starts = offsets_of(joined(planes, sliding.kernel), part_of(strides, 0, 2 + axes));
  const auto places = offsets_of(outputs, part_of(strides, 2 + axes, strides.size()));
  const Tensor plain = columns.cast(DType::Float64);
  require(std::cmp_equal(starts.size() * places.size(), plain.size()),
          "the number of patches does not fit the output's size");
  const double* from = plain.values<double>().data();
  double* to = images.mutable_values<double>().data();
  for (const std::int64_t start : starts) {
    for (const std::int64_t place : places) to[start + place] += *from++;
  }
  for (std::size_t i = 0; i < axes; ++i) images = narrowed(images, 2 + i, sliding.before[i], sizes[i]);
  return converted(images, columns.dtype());
}

// Adds each input element, times the kernel, into images of these sizes.
Tensor spread(const Arguments& args, const Tensor& input, const Tensor& weight, std::int64_t groups,
              const Shape& sizes) {
  const Sliding sliding(args, spatial_part(weight.shape()));
  const Shape positions = spatial_part(input.shape());
  const std::int64_t batch = input.shape()[0], channels = weight.shape()[0] / groups;
  const std::int64_t taps = element_count(part_of(weight.shape(), 1, weight.rank()));
  const Tensor columns = matmul(transposed(reshaped(weight, {groups, channels, taps}), 1, 2),
                                reshaped(input, {batch, groups, channels, element_count(positions)}), args.parallel());
  args.note_terms(channels * element_count(sliding.kernel));
  return folded(columns, {batch, times(weight.shape()[1], groups)}, sizes, sliding, positions);
}

Tensor transposed_convolution(const Arguments& args, const Tensor& input, const Tensor& weight, std::int64_t groups) {
  const Sliding sliding(args, spatial_part(weight.shape()));
  Shape sizes = args.per_axis("output_padding", weight.rank() - 2, {0});
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    sizes[i] +=
        element_count(Shape{input.shape()[2 + i] - 1, sliding.stride[i]}) + sliding.reach(i) - 2 * sliding.before[i];
  }
  return spread(args, input, weight, groups, sizes);
}

Tensor forward_convolution(const Arguments& args, const Tensor& input, const Tensor& weight, std::int64_t groups) {
  require(input.shape()[1] == times(weight.shape()[1], groups),
          "an input of shape {} does not fit a weight of shape {} in {} groups", shape_text(input.shape()),
          shape_text(weight.shape()), groups);
  Sliding sliding(args, spatial_part(weight.shape()));
  if (args.has("padding") && args.attribute("padding") == "same") sliding.pad_same(spatial_part(input.shape()));
  const Tensor images = sliding.pad(input).cast(DType::Float64), patches = sliding.patches(images);
  const Shape outputs = part_of(patches.shape(), weight.rank(), patches.rank());
  Tensor result = Tensor::wide(is_floating(input.dtype()) ? input.dtype() : DType::Float64,
                               joined({input.shape()[0], weight.shape()[0]}, outputs));
  if (result.size() > 0 && weight.size() > 0) {
    args.note_terms(weight.size() / weight.shape()[0]);
    weight.shape()[1] == 1 && groups > 1 ? convolve_depthwise(images, patches, weight, result, args.parallel())
                                         : convolve_groups(patches, weight, groups, result, args.parallel());
  }
  return converted(result, input.dtype());
}

// The kernel slides over one of the input and the output's gradient, and the other has an element for each step.
Tensors convolution_backward(const Arguments& args) {
  const Tensor gradient = args.self(), input = args.tensor("input"), weight = args.tensor("weight");
  require_rank(weight, 3, 5, "weight");
  for (const Tensor& operand : {gradient, input}) require_rank(operand, weight.rank(), weight.rank(), "an operand");
  const std::int64_t groups = args.integer("groups"), batch = input.shape()[0];
  require(groups > 0 && weight.shape()[0] % groups == 0, "{} filters do not make {} groups", weight.shape()[0], groups);
  const bool is_transposed = args.flag("transposed");
  const Tensor &images = is_transposed ? gradient : input, &steps = is_transposed ? input : gradient;
  const Shape positions = spatial_part(steps.shape());
  const auto within_steps = [&](Tensor x) {
    for (std::size_t i = 0; i < positions.size(); ++i)
      x = narrowed(x, x.rank() - positions.size() + i, 0, positions[i]);
    return x;
  };
  const Tensor by_input = is_transposed ? within_steps(forward_convolution(args, gradient, weight, groups))
                                        : spread(args, gradient, weight, groups, spatial_part(input.shape()));
  const Sliding sliding(args, spatial_part(weight.shape()));
  const std::int64_t count = element_count(positions), taps = element_count(part_of(weight.shape(), 1, weight.rank()));
  const Tensor patches = reshaped(within_steps(sliding.patches(sliding.pad(images))), {batch, groups, taps, count});
  const Tensor by_image = matmul(reshaped(steps, {batch, groups, weight.shape()[0] / groups, count}),
                                 transposed(patches, 2, 3), args.parallel());
  Axes all_but_channels = axis_range(2, gradient.rank());
  all_but_channels.push_back(0);
  args.note_terms(std::max(args.call().terms(), batch * count));
  return asked_for(args,
                   {by_input, reshaped(summed(by_image, {0}), weight.shape()), summed(gradient, all_but_channels)});
}

Tensor im2col(const Arguments& args) {
  require_rank(args.self(), 3, 4, "self");
  const Sliding sliding(args, args.per_axis("kernel_size", 2, {}));
  const Tensor patches = sliding.patches(sliding.pad(with_rank(args.self(), 4)));
  const Shape& shape = patches.shape();
  const Tensor result = reshaped(patches, {shape[0], element_count(part_of(shape, 1, 4)), shape[4] * shape[5]});
  return args.self().rank() == 3 ? selected(result, 0, 0) : result;
}

Tensor col2im(const Arguments& args) {
  require_rank(args.self(), 2, 3, "self");
  const Tensor columns = with_rank(args.self(), 3);
  const Sliding sliding(args, args.per_axis("kernel_size", 2, {}));
  const Shape sizes = args.per_axis("output_size", 2, {});
  Shape outputs;
  for (std::size_t i = 0; i < 2; ++i)
    outputs.push_back((sizes[i] + 2 * sliding.before[i] - sliding.reach(i)) / sliding.stride[i] + 1);
  const std::int64_t taps = element_count(sliding.kernel);
  args.note_terms(taps);
  const Tensor result = folded(columns, {columns.shape()[0], columns.shape()[1] / taps}, sizes, sliding, outputs);
  return args.self().rank() == 2 ? selected(result, 0, 0) : result;
}

}  // namespace

Tensor convolution(const Arguments& args, const Tensor& input, const Tensor& weight, bool is_transposed) {
  require_rank(weight, 3, 5, "weight");
  require_rank(input, weight.rank() - 1, weight.rank(), "input");
  const std::int64_t groups = args.integer_or("groups", 1);
  require(groups > 0 && weight.shape()[0] % groups == 0, "{} filters do not make {} groups", weight.shape()[0], groups);
  const Tensor batch = with_rank(input, weight.rank());
  Tensor result = (is_transposed ? transposed_convolution : forward_convolution)(args, batch, weight, groups);
  if (args.has("bias")) result = add(result, along_axis(args.tensor("bias"), 1, result.rank()));
  return input.rank() < weight.rank() ? selected(result, 0, 0) : result;
}

void add_convolutions(Registry& registry) {
  registry.add("conv1d conv2d conv3d convolution _convolution", {Numerics::Sums, Form::Multiplies},
               [](const Arguments& args) {
                 return convolution(args, args.self(), args.tensor("weight"), args.flag("transposed"));
               });
  registry.add("conv_transpose1d conv_transpose2d conv_transpose3d", {Numerics::Sums, Form::Multiplies},
               [](const Arguments& args) { return convolution(args, args.self(), args.tensor("weight"), true); });
  registry.add("im2col", Numerics::Moves, im2col);
  registry.add("col2im", {Numerics::Sums, Form::Linear}, col2im);
  registry.add("convolution_backward", Numerics::Sums, convolution_backward);
}

}  // namespace circlet::aten
