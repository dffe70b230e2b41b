// The custom operators of MediaPipe's segmentation models.

#include <algorithm>

#include "kernels/reference/circle/bias.h"
#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/evaluation.h"
#include "kernels/reference/circle/window.h"

namespace circlet::circle {
namespace {

using Long = std::int64_t;

// The size whose windows give `size` positions.
Long grown(const Node& node, char axis, Long size, Long filter) {
  const Window window(node, axis, size, filter);
  if (size == kDynamic || filter == kDynamic) return kDynamic;
  if (enum_option(node, "padding", "SAME") == "SAME" || size == 0) return size_product(size, window.stride);
  return size_sum(size_product(size - 1, window.stride), filter);
}

// TRANSPOSE_CONV, but for the result's shape: the operands are the tensor, the weights and a bias. A result that is
// declared a little smaller or larger has the same windows, and runtimes give what is declared.
TensorType transposed_rule(const Operands& operands) {
  for (const std::size_t slot : {0, 1}) operands.require_floating(slot);
  const Shape &x = operands.shape(0, 4), &w = operands.shape(1, 4), &declared = operands.declared().shape;
  same_size(x[3], w[3], "the channels of the operand and the weights");
  check_bias(operands, 2, w[0]);
  Shape shape{x[0], 0, 0, w[0]};
  for (const std::size_t axis : {1, 2}) {
    const char letter = axis == 1 ? 'h' : 'w';
    const bool fits = declared.size() == 4 && declared[axis] != kDynamic &&
                      Window(operands.node(), letter, declared[axis], w[axis]).output == x[axis];
    shape[axis] = fits ? declared[axis] : grown(operands.node(), letter, x[axis], w[axis]);
  }
  return {operands.dtype(0), shape};
}

struct Windows {
  Windows(const Node& node, const Shape& image)
      : down(node, 'h', image[1], integer_option(node, "filter_height")),
        across(node, 'w', image[2], integer_option(node, "filter_width")),
        channels(image[3]) {
    if (integer_option(node, "activation") != 0) fail(ErrorKind::Unsupported, "a fused activation is not supported");
  }

  // Where in the image a tap lies, for an element of the pooled tensor; kOutside in the padding.
  Long place(Long element, Long tap) const {
    const Long position = element / channels, batch = position / across.output / down.output;
    const Long h = down.position(position / across.output % down.output, tap / across.filter);
    const Long w = across.position(position % across.output, tap % across.filter);
    if (!down.contains(h) || !across.contains(w)) return kOutside;
    return ((batch * down.input + h) * across.input + w) * channels + element % channels;
  }
  Long taps() const { return down.filter * across.filter; }

  Window down, across;
  Long channels;
};

// The second result tells which tap of its window each maximum came from, row by row.
Types pooling_rule(const Operands& operands) {
  operands.require_floating(0);
  const Shape& x = operands.shape(0, 4);
  const Windows windows(operands.node(), x);
  require_within_limit({DType::Float64, {windows.down.filter, windows.across.filter}});
  const Shape shape{x[0], windows.down.output, windows.across.output, x[3]};
  return {{operands.dtype(0), shape}, {operands.declared(1).dtype, shape}};
}

Tensors pool(Call& call, const Types& types) {
  const Windows windows(call.node(), call.input(0).shape());
  const Reals x(call.input(0));
  Result<double> y(types[0]);
  Tensor taps = Tensor::wide(types[1].dtype, types[1].shape);
  for (Long i = 0; i < y.size(); ++i) {
    y[i] = -highest_real(types[0].dtype);
    for (Long tap = 0; tap < windows.taps(); ++tap) {
      const Long place = windows.place(i, tap);
      if (place == kOutside || !(x[place] > y[i])) continue;
      y[i] = x[place];
      taps.set_integer(i, tap);
    }
  }
  return {y.finish(), taps};
}

TensorType unpooling_rule(const Operands& operands) {
  operands.require_floating(0);
  const Node& node = operands.node();
  const Shape x = same_shape(operands.shape(0, 4), operands.shape(1));
  return {operands.dtype(0),
          {x[0], grown(node, 'h', x[1], integer_option(node, "filter_height")),
           grown(node, 'w', x[2], integer_option(node, "filter_width")), x[3]}};
}

Tensor unpool(Call& call, const TensorType& type) {
  const Windows windows(call.node(), type.shape);
  const Reals x(call.input(0));
  const Longs taps(call.input(1));
  Tensor y = Tensor::wide(type.dtype, type.shape);
  for (Long i = 0; i < x.size(); ++i) {
    const Long place = taps[i] >= 0 && taps[i] < windows.taps() ? windows.place(i, taps[i]) : kOutside;
    if (place == kOutside)
      fail(ErrorKind::Undefined, "element {} of the indices is {}, outside its window", i, taps[i]);
    y.set_real(place, x[i]);
  }
  return y;
}

}  // namespace

void define_mediapipe(Definitions& d) {
  d.add("CUSTOM:Convolution2DTransposeBias", transposed_rule,
        [plain = d.all().at("TRANSPOSE_CONV")](Call& call, const TensorType& type) {
          const Tensor shape = Tensor::of_integers(DType::Int64, {4}, type.shape);
          const Tensor bias = call.has_input(2) ? call.input(2) : Tensor();
          Call reordered(call.graph(), call.node(), {shape, call.input(1), call.input(0), bias}, call.parallel());
          Tensor y = evaluate(plain, reordered)[0];
          call.note_terms(reordered.terms());
          return y;
        });
  d.add("CUSTOM:MaxPoolingWithArgmax2D", {pooling_rule, pool});
  d.add("CUSTOM:MaxUnpooling2D", unpooling_rule, unpool);
}

}  // namespace circlet::circle
