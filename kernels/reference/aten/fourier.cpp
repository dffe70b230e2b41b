// Discrete Fourier transforms, whole and short-time.
#include <unsupported/Eigen/FFT>

#include "kernels/reference/aten/complex.h"
#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

enum class Form { Whole, ToHalf, FromHalf };  // a half is the spectrum of a real signal, up to its middle

// The axis cut, or filled up with zeros, to this length.
Tensor fitted(const Tensor& x, std::size_t axis, std::int64_t length) {
  return moved_back(padded(moved_last(x, axis), {0}, {length - x.shape()[axis]}, Scalar::integer(0)), axis);
}

// Unscaled, along one axis.
Parts transformed(const Parts& z, std::size_t axis, std::int64_t length, bool inverse, Form form) {
  require(length > 0, "a transform needs at least one point");
  const Tensor lanes =
      paired({moved_last(fitted(z.real, axis, length), axis), moved_last(fitted(z.imaginary, axis, length), axis)});
  Tensor result = writable_copy(lanes);
  const std::span<double> all = result.mutable_values<double>();
  const auto count = static_cast<std::size_t>(length);
  Eigen::FFT<double> fft;
  fft.SetFlag(Eigen::FFT<double>::Unscaled);
  std::vector<Complex> from(count), to(count);
  for (std::size_t start = 0; start < all.size(); start += 2 * count) {
    for (std::size_t i = 0; i < count; ++i) {
      const bool mirrored = form == Form::FromHalf && i > count / 2;
      from[i] = mirrored ? std::conj(from[count - i]) : Complex(all[start + 2 * i], all[start + 2 * i + 1]);
    }
    if (count == 1) {
      to = from;
    } else {
      inverse ? fft.inv(to, from) : fft.fwd(to, from);
    }
    for (std::size_t i = 0; i < count; ++i) {
      all[start + 2 * i] = to[i].real();
      all[start + 2 * i + 1] = form == Form::ToHalf && 2 * i % count == 0 ? 0 : to[i].imag();
    }
  }
  const Parts parts = parts_of(form == Form::ToHalf ? narrowed(result, result.rank() - 2, 0, length / 2 + 1) : result);
  return {moved_back(parts.real, axis), moved_back(parts.imaginary, axis)};
}

// What the many spellings of a transform come down to. The form applies to the last of the axes.
struct Transform {
  Axes axes;
  Shape lengths;
  bool inverse = false;
  Form form = Form::Whole;
  double scale_power = 0;  // the result is divided by the number of points to this power

  Tensor of(const Arguments& args, Parts z) const {
    require(axes.size() == lengths.size() && !axes.empty(), "the lengths do not fit the dimensions");
    if (form == Form::ToHalf) z = transformed(z, axes.back(), lengths.back(), inverse, form);
    for (std::size_t i = 0; i < axes.size() - (form == Form::Whole ? 0 : 1); ++i)
      z = transformed(z, axes[i], lengths[i], inverse, Form::Whole);
    if (form == Form::FromHalf) z = transformed(z, axes.back(), lengths.back(), inverse, form);
    const std::int64_t points = element_count(lengths);
    args.note_terms(points);
    const double scale = std::pow(static_cast<double>(points), -scale_power);
    return map_real(form == Form::FromHalf ? z.real : paired(z), [=](double value) { return value * scale; });
  }
};

Axes given_axes(const Arguments& args, const Tensor& x) {
  require_rank(x, 1, SIZE_MAX, "self");
  if (!args.has("dim")) return axis_range(args.has("s") ? x.rank() - args.integers("s").size() : 0, x.rank());
  Axes axes;
  for (const std::int64_t dim : args.integers("dim")) axes.push_back(wrap_axis(dim, x.rank()));
  return axes;
}

Tensor core_transform(const Arguments& args) {
  const Parts z = parts_of_self(args);
  Transform transform{.axes = given_axes(args, z.real), .scale_power = args.exact_real("normalization") / 2};
  for (const std::size_t axis : transform.axes) transform.lengths.push_back(z.real.shape()[axis]);
  transform.inverse = args.is_operator("c2r") || (args.has("forward") && !args.flag("forward"));
  if (args.flag("onesided")) transform.form = Form::ToHalf;
  if (args.is_operator("c2r") && !transform.axes.empty()) {
    transform.form = Form::FromHalf;
    transform.lengths.back() = args.integer("last_dim_size");
  }
  return transform.of(args, z);
}

Tensor named_transform(const Arguments& args) {
  const Parts z = parts_of_self(args);
  Transform transform{.axes = given_axes(args, z.real), .inverse = args.is_operator("fft_i")};
  if (args.is_operator("_rfft") || args.is_operator("_ihfft")) transform.form = Form::ToHalf;
  if (args.is_operator("_irfft") || args.is_operator("_hfft")) transform.form = Form::FromHalf;
  transform.lengths = args.integers(args.has("n") ? "n" : "s");
  transform.lengths.resize(transform.axes.size(), -1);
  for (std::size_t i = 0; i < transform.axes.size(); ++i) {
    const std::int64_t own = z.real.shape()[transform.axes[i]];
    const bool is_half = transform.form == Form::FromHalf && i + 1 == transform.axes.size();
    if (transform.lengths[i] == -1) transform.lengths[i] = is_half ? 2 * (own - 1) : own;
  }
  const std::string norm = args.text("norm");
  transform.scale_power = norm == "ortho" ? 0.5 : (norm == "forward") != transform.inverse ? 1 : 0;
  return transform.of(args, z);
}

struct Framing {
  Framing(const Arguments& args, DType dtype)
      : length(args.integer("n_fft")), hop(args.integer_or("hop_length", length / 4)) {
    const std::int64_t used = args.integer_or("win_length", length);
    require(hop > 0 && used > 0 && used <= length, "the frames' lengths do not fit each other");
    const Tensor given = args.has("window") ? args.tensor("window") : filled(dtype, {used}, Scalar::integer(1));
    if (given.rank() != 1) fail(ErrorKind::Unsupported, "the window must be a real vector");
    window = fitted(padded(given, {(length - used) / 2}, {0}, Scalar::integer(0)), 0, length);
  }

  // The frames of a signal, as a window on it: [..., frames, length].
  Tensor frames_of(const Tensor& signal) const {
    require(signal.rank() > 0 && signal.shape().back() >= length, "the signal is shorter than a frame");
    Shape shape = joined(signal.shape(), {length}), strides = joined(signal.strides(), {signal.strides().back()});
    shape[signal.rank() - 1] = (signal.shape().back() - length) / hop + 1;
    strides[signal.rank() - 1] *= hop;
    return signal.view(shape, strides, signal.offset());
  }

  Tensor overlapped(const Tensor& frames) const {
    const std::size_t axis = frames.rank() - 2;
    const std::int64_t count = frames.shape()[axis];
    const Tensor signal =
        Tensor::wide(frames.dtype(), joined(part_of(frames.shape(), 0, axis), {length + hop * (count - 1)}));
    for (std::int64_t frame = 0; frame < count; ++frame) {
      Tensor place = narrowed(signal, axis, frame * hop, length);
      place.assign(add(place, selected(frames, axis, frame)));
    }
    return signal;
  }

  std::int64_t length, hop;
  Tensor window;
};

Tensor stft(const Arguments& args) {
  if (args.flag("align_to_window")) fail(ErrorKind::Unsupported, "align_to_window is not supported");
  const Parts signal = parts_of_self(args);
  const Framing framing(args, signal.real.dtype());
  const bool is_half = args.has("onesided") ? args.flag("onesided") : signal.real.rank() == args.self().rank();
  const std::size_t last = signal.real.rank();
  const Transform transform{
      {last}, {framing.length}, false, is_half ? Form::ToHalf : Form::Whole, args.flag("normalized") ? 0.5 : 0};
  const auto windowed = [&](const Tensor& part) { return multiply(framing.frames_of(part), framing.window); };
  return transposed(transform.of(args, {windowed(signal.real), windowed(signal.imaginary)}), last - 1, last);
}

Tensor istft(const Arguments& args) {
  if (args.flag("return_complex")) fail(ErrorKind::Unsupported, "a complex signal is not supported");
  require_rank(args.self(), 3, 4, "self");
  const std::size_t last = args.self().rank() - 2;
  const Framing framing(args, args.self().dtype());
  const Transform transform{{last}, {framing.length}, true, Form::FromHalf, args.flag("normalized") ? 0.5 : 1};
  const Tensor frames = transform.of(args, parts_of(transposed(args.self(), last - 1, last)));
  const Tensor signal = framing.overlapped(multiply(frames, framing.window));
  const Tensor envelope = framing.overlapped(
      expanded(multiply(framing.window, framing.window), part_of(frames.shape(), last - 1, last + 1)));
  const std::int64_t start = args.flag("center") ? framing.length / 2 : 0, total = envelope.size();
  const std::int64_t wanted = args.integer_or("length", total - 2 * start);
  return fitted(narrowed(divide(signal, envelope), last - 1, start, total - start), last - 1, wanted);
}

Tensor shifted(const Arguments& args) {
  Tensor x = args.self();
  for (const std::size_t axis : x.rank() == 0 ? Axes() : given_axes(args, x)) {
    const std::int64_t size = x.shape()[axis], cut = args.is_operator("ifftshift") ? size / 2 : (size + 1) / 2;
    x = concatenated({narrowed(x, axis, cut, size - cut), narrowed(x, axis, 0, cut)}, axis);
  }
  return x;
}

Tensor frequencies(const Arguments& args) {
  const std::int64_t points = args.integer("n");
  const bool is_half = args.is_operator("rfftfreq");
  Tensor result = Tensor::uninitialized(args.dtype_or(DType::Float32), {is_half ? points / 2 + 1 : points});
  for (std::int64_t i = 0; i < result.size(); ++i) {
    const std::int64_t cycles = is_half || 2 * i < points ? i : i - points;
    result.set_real(i, static_cast<double>(cycles) / (static_cast<double>(points) * args.exact_real("d")));
  }
  return result;
}

}  // namespace

void add_fourier(Registry& registry) {
  registry.add("fft_fftshift fft_ifftshift", Numerics::Moves, shifted);
  registry.add("fft_fftfreq fft_rfftfreq", Numerics::Rounds, frequencies);
  const Registry::Scope scope(registry, "complex.");
  registry.add("_fft_r2c _fft_c2r _fft_c2c", Numerics::Sums, core_transform);
  registry.add(
      "fft_fft fft_fft2 fft_fftn fft_ifft fft_ifft2 fft_ifftn fft_rfft fft_rfft2 fft_rfftn fft_irfft fft_irfft2 "
      "fft_irfftn fft_hfft fft_hfft2 fft_hfftn fft_ihfft fft_ihfft2 fft_ihfftn",
      Numerics::Sums, named_transform);
  registry.add("stft", Numerics::Sums, stft);
  registry.add("istft", Numerics::Sums, istft);
}

}  // namespace circlet::aten
