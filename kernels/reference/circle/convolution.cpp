// Convolutions, with channels last.

#include <algorithm>

#include "kernels/reference/circle/bias.h"
#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/window.h"

namespace circlet::circle {
namespace {

using Long = std::int64_t;
constexpr Long kPatchesAtOnce = 192;

void require_floating_product(const Operands& operands, std::size_t data) {
  operands.require_floating(data);
  operands.require_floating(1);
}

// A convolution over depth, height and width. One over two axes has a depth of 1.
struct Convolution {
  Window depth, height, width;
  Long channels = 0, group_channels = 0, outputs = 0;

  Long groups() const { return channels / group_channels; }
  Long patch_size() const { return depth.filter * height.filter * width.filter * group_channels; }

  // Copies what the filter sees at one position of the result, with zeros for padding.
  void read_patch(const double* x, Long position, double* patch) const {
    const Long column = position % width.output, row = position / width.output % height.output;
    const Long plane = position / width.output / height.output % depth.output;
    const Long batch = position / width.output / height.output / depth.output;
    for (Long i = 0; i < depth.filter; ++i) {
      for (Long j = 0; j < height.filter; ++j) {
        const Long d = depth.position(plane, i), h = height.position(row, j);
        for (Long k = 0; k < width.filter; ++k, patch += group_channels) {
          const Long w = width.position(column, k);
          if (depth.contains(d) && height.contains(h) && width.contains(w)) {
            const double* from = x + (((batch * depth.input + d) * height.input + h) * width.input + w) * channels;
            for (Long c = 0; c < group_channels; ++c) patch[c] = from[c];
          } else {
            for (Long c = 0; c < group_channels; ++c) patch[c] = 0;
          }
        }
      }
    }
  }
};

// `weights(group)` is that group's matrix, [patch elements, outputs].
Tensor convolve(Call& call, const TensorType& type, const Convolution& c,
                const std::function<DenseMatrix(Long)>& weights) {
  const Reals x(call.input(0));
  Result<double> y = start_from_bias(call, 2, type);
  const Long positions = y.size() / c.outputs, size = c.patch_size(), group_outputs = c.outputs / c.groups();
  const Long chunks = (positions + kPatchesAtOnce - 1) / kPatchesAtOnce;
  // With few chunks, the threads share each product instead.
  Parallel& over_chunks = chunks >= 8 ? call.parallel() : Parallel::serial();
  std::vector<Tensor> scratch(over_chunks.workers());
  over_chunks.for_each(static_cast<std::size_t>(chunks), [&](std::size_t chunk, std::size_t worker) {
    const Long first = static_cast<Long>(chunk) * kPatchesAtOnce, count = std::min(kPatchesAtOnce, positions - first);
    if (!scratch[worker].defined()) {
      scratch[worker] = Tensor::uninitialized(DType::Float64, {std::min(kPatchesAtOnce, positions), size});
    }
    double* patches = scratch[worker].mutable_values<double>().data();
    for (Long group = 0; group < c.groups(); ++group) {
      for (Long i = 0; i < count; ++i) c.read_patch(x.data() + group * c.group_channels, first + i, patches + i * size);
      dense_product({patches, count, size, size}, weights(group), y.data() + first * c.outputs + group * group_outputs,
                    c.outputs, DenseUpdate::Accumulate, call.parallel());
    }
  });
  call.note_terms(size);
  return y.finish();
}

// The weights are [outputs, height, width, channels of one group].
Convolution plan_2d(const Node& node, const Shape& x, const Shape& w) {
  return {{}, {node, 'h', x[1], w[1]}, {node, 'w', x[2], w[2]}, x[3], w[3], w[0]};
}

TensorType conv_2d_rule(const Operands& operands) {
  require_floating_product(operands, 0);
  const Convolution c = plan_2d(operands.node(), operands.shape(0, 4), operands.shape(1, 4));
  exact_quotient(c.outputs, exact_quotient(c.channels, c.group_channels));
  check_bias(operands, 2, c.outputs);
  return {operands.dtype(0), {operands.shape(0)[0], c.height.output, c.width.output, c.outputs}};
}

Tensor conv_2d(Call& call, const TensorType& type) {
  const Convolution c = plan_2d(call.node(), call.input(0).shape(), call.input(1).shape());
  const Matrices weights(call.input(1));
  const Long size = c.patch_size(), outputs = c.outputs / c.groups();
  return convolve(call, type, c,
                  [&](Long group) { return weights.at(group * outputs * size, outputs, size, size).transposed(); });
}

// The weights are [depth, height, width, channels, outputs].
Convolution plan_3d(const Node& node, const Shape& x, const Shape& w) {
  return {{node, 'd', x[1], w[0]}, {node, 'h', x[2], w[1]}, {node, 'w', x[3], w[2]}, x[4], w[3], w[4]};
}

TensorType conv_3d_rule(const Operands& operands) {
  require_floating_product(operands, 0);
  const Convolution c = plan_3d(operands.node(), operands.shape(0, 5), operands.shape(1, 5));
  require(same_size(c.channels, c.group_channels, "the channels of the operand and the weights") != 0,
          "there are no channels");
  check_bias(operands, 2, c.outputs);
  return {operands.dtype(0), {operands.shape(0)[0], c.depth.output, c.height.output, c.width.output, c.outputs}};
}

Tensor conv_3d(Call& call, const TensorType& type) {
  const Convolution c = plan_3d(call.node(), call.input(0).shape(), call.input(1).shape());
  const Matrices weights(call.input(1));
  return convolve(call, type, c, [&](Long) { return weights.at(0, c.patch_size(), c.outputs, c.outputs); });
}

// The weights are [1, height, width, channels * multiplier].
TensorType depthwise_rule(const Operands& operands) {
  require_floating_product(operands, 0);
  const Shape &x = operands.shape(0, 4), &w = operands.shape(1, 4);
  same_size(w[0], 1, "the weights' first size and 1");
  const Long stated = integer_option(operands.node(), "depth_multiplier"), multiplier = exact_quotient(w[3], x[3]);
  if (stated != 0) same_size(stated, multiplier, "depth_multiplier and the ratio of the channels");
  check_bias(operands, 2, w[3]);
  const Convolution c = plan_2d(operands.node(), x, w);
  return {operands.dtype(0), {x[0], c.height.output, c.width.output, w[3]}};
}

Tensor depthwise(Call& call, const TensorType& type) {
  const Convolution c = plan_2d(call.node(), call.input(0).shape(), call.input(1).shape());
  const Long outputs = type.shape[3], multiplier = outputs / c.channels, taps = c.height.filter * c.width.filter;
  const Reals x(call.input(0)), weights(call.input(1));
  Result<double> y = start_from_bias(call, 2, type);
  for_each_piece(y.size() / outputs, outputs * taps, call.parallel(), [&](Long begin, Long end) {
    for (Long position = begin; position < end; ++position) {
      const Long column = position % c.width.output, row = position / c.width.output % c.height.output;
      const Long batch = position / c.width.output / c.height.output;
      double* sum = y.data() + position * outputs;
      for (Long i = 0; i < c.height.filter; ++i) {
        for (Long j = 0; j < c.width.filter; ++j) {
          const Long h = c.height.position(row, i), w = c.width.position(column, j);
          if (!c.height.contains(h) || !c.width.contains(w)) continue;
          const double* pixel = x.data() + ((batch * c.height.input + h) * c.width.input + w) * c.channels;
          const double* tap = weights.data() + (i * c.width.filter + j) * outputs;
          if (multiplier == 1) {
            for (Long o = 0; o < outputs; ++o) sum[o] += pixel[o] * tap[o];
          } else {
            for (Long o = 0; o < outputs; ++o) sum[o] += pixel[o / multiplier] * tap[o];
          }
        }
      }
    }
  });
  call.note_terms(taps);
  return y.finish();
}

// The operands are the result's shape, weights, the tensor and a bias. The weights are [outputs, height, width,
// channels], or in three dimensions [depth, height, width, outputs, channels].
TensorType transpose_conv_rule(const Operands& operands) {
  require_floating_product(operands, 2);
  const bool is_3d = operands.node().op == "CONV_3D_TRANSPOSE";
  const std::size_t rank = is_3d ? 5 : 4;
  const Shape &w = operands.shape(1, rank), &x = operands.shape(2, rank);
  same_size(x.back(), w.back(), "the channels of the operand and the weights");
  Shape known(rank, kDynamic);
  known.front() = x[0];
  known.back() = w[is_3d ? 3 : 0];
  check_bias(operands, 3, known.back());
  return {operands.dtype(2), same_shape(known, operands.sizes(0))};
}

// The windows are those of the convolution that leads from the result back to the operand. Each element of the operand
// adds its share to every position that its window covers.
Tensor transpose_conv(Call& call, const TensorType& type) {
  const Node& node = call.node();
  const bool is_3d = type.shape.size() == 5;
  Shape in = call.input(2).shape();
  const Shape &w = call.input(1).shape(), &out = type.shape;
  if (!is_3d) in.insert(in.begin() + 1, 1);
  const Convolution c = is_3d ? plan_3d(node, out, w) : plan_2d(node, out, w);
  const Long outputs = out.back(), channels = in[4], taps = c.depth.filter * c.height.filter * c.width.filter;
  const Matrices x(call.input(2).widened()), weights(call.input(1).widened());
  Result<double> y = start_from_bias(call, 3, type);
  if (call.input(2).size() == 0) return y.finish();

  const auto source = [](const Window& window, Long position, Long tap, Long size) {
    const Long distance = position - window.position(0, tap);
    return distance >= 0 && distance % window.stride == 0 && distance / window.stride < size ? distance / window.stride
                                                                                             : kOutside;
  };
  const Long line_size = c.width.input * outputs;
  for_each_piece(y.size() / line_size, line_size * taps, call.parallel(), [&](Long begin, Long end) {
    for (Long line = begin; line < end; ++line) {
      const Long row = line % c.height.input, plane = line / c.height.input % c.depth.input;
      const Long batch = line / c.height.input / c.depth.input;
      for (Long tap = 0; tap < taps; ++tap) {
        const Long d = source(c.depth, plane, tap / c.width.filter / c.height.filter, in[1]);
        const Long h = source(c.height, row, tap / c.width.filter % c.height.filter, in[2]), k = tap % c.width.filter;
        if (d == kOutside || h == kOutside) continue;
        Long first = 0, last = in[3] - 1;
        while (first <= last && !c.width.contains(c.width.position(first, k))) ++first;
        while (first <= last && !c.width.contains(c.width.position(last, k))) --last;
        if (first > last) continue;
        const DenseMatrix share = is_3d ? weights.at(tap * outputs * channels, outputs, channels, channels)
                                        : weights.at(tap * channels, outputs, channels, taps * channels);
        dense_product(
            x.at((((batch * in[1] + d) * in[2] + h) * in[3] + first) * channels, last - first + 1, channels, channels),
            share.transposed(), y.data() + line * line_size + c.width.position(first, k) * outputs,
            c.width.stride * outputs, DenseUpdate::Accumulate);
      }
    }
  });
  call.note_terms(channels * std::max<Long>(1, taps / c.depth.stride / c.height.stride / c.width.stride));
  return y.finish();
}

}  // namespace

void define_convolution(Definitions& d) {
  d.add("CONV_2D", conv_2d_rule, conv_2d);
  d.add("CONV_3D", conv_3d_rule, conv_3d);
  d.add("DEPTHWISE_CONV_2D", depthwise_rule, depthwise);
  d.add("TRANSPOSE_CONV", transpose_conv_rule, transpose_conv);
  d.add("CONV_3D_TRANSPOSE", transpose_conv_rule, transpose_conv);
}

}  // namespace circlet::circle
