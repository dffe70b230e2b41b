// Fourier transforms, and the windows and filter banks that go with them.
#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "kernels/reference/onnx/arrays.h"
#include "kernels/reference/onnx/operators.h"
#include "runtime/core/limits.h"
#include "runtime/ir/onnx_node.h"

namespace circlet::onnx {
namespace {

using Whole = std::int64_t;
using Complex = std::complex<double>;
using std::numbers::pi;

Whole one_side_of(Whole length) { return is_open(length) ? kDynamic : length / 2 + 1; }

// The last axis holds a real number, or the two parts of a complex one.
void check_signal(const Arguments& args) {
  args.require_floating();
  args.require_rank(0, 2, INT32_MAX);
  const Whole parts = args.shape().back();
  require(is_open(parts) || parts == 1 || parts == 2, "its last axis must have the size 1 or 2, not {}", parts);
}

// The first `bins` of the transform along the last axis but one, which is cut or padded to `length`.
Tensor transformed(const Tensor& signal, Whole length, Whole bins, double direction) {
  const int axis = static_cast<int>(signal.rank()) - 2;
  const Whole size = signal.shape()[axis], parts = signal.shape().back();
  Tensor result = Tensor::wide(signal.dtype(), joined(part_of(signal.shape(), 0, axis), {bins, 2}));
  Tensor table = Tensor::uninitialized(DType::Float64, {length, 2});
  auto* roots = reinterpret_cast<Complex*>(reals_of(table));
  for (Whole k = 0; k < length; ++k)
    roots[k] = std::polar(1.0, direction * 2 * pi * static_cast<double>(k) / static_cast<double>(length));
  const Reals x(signal);
  auto* out = reinterpret_cast<Complex*>(reals_of(result));
  for (Whole i = 0; 2 * i < result.size(); ++i) {
    check_interrupt();
    const double* lane = x.data() + i / bins * size * parts;
    for (Whole n = 0, turn = 0; n < std::min(size, length); ++n, turn = (turn + i % bins) % length) {
      out[i] += Complex(lane[n * parts], parts == 2 ? lane[n * parts + 1] : 0) * roots[turn];
    }
  }
  return result;
}

struct Transform {
  int axis;
  Whole length;
  bool inverse, one_sided;

  explicit Transform(const Arguments& args) : inverse(args.flag("inverse")), one_sided(args.flag("onesided")) {
    if (args.has(2) && !args.knows(2)) refuse("its axis depends on the inputs");
    axis = axis_in(args.has(2) ? args.scalar(2).as_integer() : args.integer("axis", args.opset() < 20 ? 1 : -2),
                   args.rank());
    require(axis < args.rank() - 1, "its axis cannot be the last");
    const Whole size = args.shape()[axis];
    length = args.has(1) ? args.size(1) : inverse && one_sided ? times(2, plus(size, -1)) : size;
    require(length != 0, "its length must be positive");
  }
};

TensorType transform_type(const Arguments& args) {
  check_signal(args);
  const Transform transform(args);
  const bool halves = transform.one_sided && !transform.inverse;
  Shape shape = with_size(args.shape(), transform.axis, halves ? one_side_of(transform.length) : transform.length);
  shape.back() = transform.one_sided && transform.inverse ? 1 : 2;
  return {args.dtype(), shape};
}

Tensor fourier_transform(const Arguments& args) {
  const Transform transform(args);
  const int last = args.rank() - 2;
  const Whole length = transform.length, bins = args.result().shape[transform.axis];
  args.note_terms(length);
  Tensor x = moved_axis(args[0], transform.axis, last);
  if (transform.inverse && transform.one_sided) {
    // Each bin between the two ends also stands for its mirror image.
    Tensor counts = Tensor::wide(DType::Float64, {x.shape()[last], 1});
    for (Whole k = 0; k < counts.size() && 2 * k <= length; ++k) counts.set_real(k, k == 0 || 2 * k == length ? 1 : 2);
    x = x * counts;
  }
  x = transformed(x, length, bins, transform.inverse ? 1 : -1);
  if (transform.inverse) x = sliced(x, last + 1, 0, args.result().shape.back()) / number(static_cast<double>(length));
  return moved_axis(x, last, transform.axis).contiguous();
}

Whole frame_length_of(const Arguments& args) {
  args.require_rank(2, 1, 1);
  require(args.has(2) || args.has(3), "it needs a window or a frame length");
  return agreed(args.has(2) ? args.shape(2)[0] : kDynamic, args.has(3) ? args.size(3) : kDynamic);
}

// PyTorch's exporter leaves out the last axis of a real signal, which ONNX Runtime accepts.
TensorType short_time_type(const Arguments& args) {
  args.require_floating();
  args.require_rank(0, 2, 3);
  if (args.rank() == 3) check_signal(args);
  const Whole length = frame_length_of(args), step = args.size(1), size = args.shape()[1];
  require(length != 0 && step != 0, "its frames must have a length and a step");
  const Whole frames = is_static(Shape{length, step, size}) ? plus(size, -length) / step + 1 : kDynamic;
  return {args.dtype(), {args.shape()[0], frames, args.flag("onesided", true) ? one_side_of(length) : length, 2}};
}

Tensor short_time_transform(const Arguments& args) {
  const Whole length = frame_length_of(args), size = args.shape()[1], parts = args.rank() == 3 ? args.shape()[2] : 1;
  const Shape& shape = args.result().shape;
  args.note_terms(length);
  const Tensor signal = args[0].contiguous();
  Tensor frames =
      signal.view({shape[0], shape[1], length, parts}, {size * parts, args.size(1) * parts, parts, 1}, signal.offset());
  if (args.has(2)) frames = frames * unsqueezed(args[2], 1);
  return transformed(frames, length, shape[2], -1);
}

DType output_dtype(const Arguments& args) { return dtype_of_code(args.integer("output_datatype", 1)); }

Operator cosine_window(double constant, double first, double second) {
  const auto compute = [=](const Arguments& args) {
    Tensor window = real_zeros(output_dtype(args), args.result().shape);
    const auto period = static_cast<double>(window.size() - (args.flag("periodic", true) ? 0 : 1));
    for (Whole n = 0; n < window.size(); ++n) {
      const double angle = 2 * pi * static_cast<double>(n) / period;
      window.set_real(n, constant - first * std::cos(angle) + second * std::cos(2 * angle));
    }
    return window;
  };
  return {1, "output_datatype periodic", Numerics::Sums,
          [](const Arguments& args) {
            return TensorType{output_dtype(args), {args.size(0)}};
          },
          compute};
}

// Each band is a triangle over three neighbouring edges, which are evenly spaced in mels and rounded down to bins.
Tensor mel_weights(const Arguments& args) {
  const Whole bins = args.result().shape[0], bands = args.result().shape[1];
  const auto mels = [&](std::size_t slot) { return 2595 * std::log10(1 + args.scalar(slot).as_real() / 700); };
  const auto edge = [&](Whole i) {
    const double mel = mels(3) + (mels(4) - mels(3)) * static_cast<double>(i) / static_cast<double>(bands + 2);
    const double hertz = 700 * (std::pow(10, mel / 2595) - 1);
    return std::floor(static_cast<double>(args.size(1) + 1) * hertz / args.scalar(2).as_real());
  };
  Tensor weights = real_zeros(output_dtype(args), args.result().shape);
  for (Whole band = 0; band < bands; ++band) {
    const double low = edge(band), peak = edge(band + 1), high = edge(band + 2);
    for (Whole bin = 0; bin < bins; ++bin) {
      const auto at = static_cast<double>(bin);
      const double height = at < peak ? (at - low) / (peak - low) : (high - at) / (high - peak);
      weights.set_real(bin * bands + band, at == peak ? 1 : std::max(height, 0.0));
    }
  }
  return weights;
}

TensorType mel_type(const Arguments& args) { return {output_dtype(args), {one_side_of(args.size(1)), args.size(0)}}; }

}  // namespace

void add_signals(Operators& table) {
  using enum Numerics;
  table["DFT"] = {3, "axis inverse onesided", Sums, transform_type, fourier_transform};
  table["STFT"] = {4, "onesided", Sums, short_time_type, short_time_transform};
  table["HannWindow"] = cosine_window(0.5, 0.5, 0);
  table["HammingWindow"] = cosine_window(25.0 / 46, 21.0 / 46, 0);
  table["BlackmanWindow"] = cosine_window(0.42, 0.5, 0.08);
  table["MelWeightMatrix"] = {5, "output_datatype", RoundsThenSteps, mel_type, mel_weights};
}

}  // namespace circlet::onnx
