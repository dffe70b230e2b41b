// Fourier transforms as products with matrices of sines and cosines, which every runtime can run.
#include <cmath>
#include <numbers>

#include "converter/expression/indexing.h"
#include "converter/expression/products.h"
#include "converter/lower/complex.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

// A longer transform is split in two, if its length has a factor.
constexpr std::int64_t kLongestMatrix = 512;
// Up to this length, a product of two positions fits int32.
constexpr std::int64_t kLongestPrime = 46'340;

struct Rotation {
  Size points;
  double sign;  // -1 for the forward transform

  // exp(sign 2 pi i row column / points). Where it folds, it is worked out in float64 and rounded once.
  Complex powers(Expr like, const Size& rows, const Size& columns) const {
    Builder& builder = like.builder();
    const Size count = rows * columns;
    const bool folds = count.known() && points.known() && count.value() <= 1 << 20;
    const Expr steps = floor_mod(unsqueeze(iota(builder, rows), 1) * iota(builder, columns), points);
    const Expr angles = cast(steps, folds ? DType::Float64 : like.dtype()) / points * (sign * 2 * std::numbers::pi);
    // The phase of a real element follows the sign of its zero.
    const Expr sines = select(equal(floor_mod(steps * 2, points), 0), 0, sin(angles));
    return {cast(cos(angles), like.dtype()), cast(sines, like.dtype())};
  }

  std::int64_t factor() const {
    if (points.declared() <= kLongestMatrix) return 1;
    auto found = static_cast<std::int64_t>(std::sqrt(static_cast<double>(points.value())));
    while (points.value() % found != 0) --found;
    if (found == 1 && points.value() > kLongestPrime)
      refuse("a transform of the prime length {} is too long", points.value());
    return found;
  }

  // The first `count` results along the last axis. A shorter axis counts as filled up with zeros.
  Complex transform(Complex z, const Size& count) const {
    z = z.each([&](Expr part) { return slice(part, -1, 0, points); });
    const std::int64_t first = factor();
    if (first == 1) {
      return product_of(z, powers(z.real, count, z.real.size(-1)),
                        [](Expr x, Expr matrix) { return linear(x, matrix); });
    }
    // Cooley and Tukey's step: down the columns of a matrix, a twist, and along its rows.
    const Size second = points / first;
    const auto turned = [](Expr part) { return swap_axes(part, -1, -2); };
    z = z.each([&](Expr part) {
      return turned(unflatten(pad_axis(part, -1, {0, points - part.size(-1)}), -1, {first, second}));
    });
    z = Rotation{first, sign}.transform(z, first) * powers(z.real, second, first);
    z = Rotation{second, sign}.transform(z.each(turned), second);
    return z.each([&](Expr part) { return slice(flatten(turned(part), part.rank() - 2, part.rank()), -1, 0, count); });
  }

  // Whether each position of a real signal's half spectrum is its own mirror image.
  Expr is_unpaired(Builder& builder, const Size& count) const {
    return equal(floor_mod(iota(builder, count) * 2, points), 0);
  }

  Complex to_half(Expr x) const {
    Complex z = transform({x, {}}, points / 2 + 1);
    if (factor() > 1) z.imaginary = select(is_unpaired(x.builder(), points / 2 + 1), 0, z.imaginary);
    return z;
  }

  // Each paired element stands for its mirror image too.
  Expr from_half(const Complex& z) const {
    const Complex doubled = z.each([&](Expr part) {
      part = slice(part, -1, 0, points / 2 + 1);
      return part * (2 - cast(is_unpaired(part.builder(), part.size(-1)), part.dtype()));
    });
    return transform(doubled, points).real;
  }
};

enum Kind { kComplexToComplex, kRealToHalf, kHalfToReal };
enum Scaling { kNone, kByRoot, kByCount };  // as PyTorch numbers them

Expr scaled(Expr x, const Size& points, std::int64_t scaling) {
  if (scaling == kNone) return x;
  const Expr count = Term(points).like(x);
  return x * (scaling == kByRoot ? rsqrt(count) : 1 / count);
}

Expr transform_axes(Complex z, const Axes& axes, const Sizes& points, Kind kind, double sign, std::int64_t scaling) {
  require(!axes.empty() && axes.size() == points.size(), "the lengths do not fit the axes");
  const int last = static_cast<int>(axes.size()) - 1;
  for (int step = 0; step <= last; ++step) {
    const int own = kind == kRealToHalf ? last - step : step, axis = static_cast<int>(axes[own]);
    require(!points[own].known() || points[own].value() > 0, "a transform needs at least one point");
    const Rotation rotation{points[own], sign};
    z = z.each([&](Expr part) { return move_axis(part, axis, -1); });
    if (own != last || kind == kComplexToComplex) {
      z = rotation.transform(z, points[own]);
    } else {
      z = kind == kRealToHalf ? rotation.to_half(z.real) : Complex{rotation.from_half(z), {}};
    }
    z = z.each([&](Expr part) { return move_axis(part, -1, axis); });
  }
  z = z.each([&](Expr part) { return scaled(part, product(points), scaling); });
  return kind == kHalfToReal ? z.real : z.pairs();
}

Expr core_transform(Arguments& args) {
  const Complex z = complex_operand(args, "self");
  const Axes axes = args.axes("dim", z.real.rank());
  Sizes points = permuted(z.real.sizes(), axes);
  const bool to_real = args.name_has("c2r"), is_forward = args.name_has("r2c") || args.flag("forward");
  if (to_real) points.at(points.size() - 1) = args.size("last_dim_size");
  const Kind kind = to_real ? kHalfToReal : args.flag("onesided") ? kRealToHalf : kComplexToComplex;
  return transform_axes(z, axes, points, kind, is_forward ? -1 : 1, args.integer("normalization"));
}

Expr named_transform(Arguments& args) {
  const Complex z = complex_operand(args, "self");
  const bool is_inverse = args.name_has("_i"), is_hermitian = args.name_has("hfft");
  Kind kind = kComplexToComplex;
  if (is_hermitian || args.name_has("rfft")) kind = is_hermitian == is_inverse ? kRealToHalf : kHalfToReal;
  const std::string_view lengths = args.either("n", "s");
  Sizes points = args.has(lengths) ? args.sizes(lengths) : Sizes();
  const int rank = z.real.rank();
  const Axes axes = args.has("dim") || points.empty() ? args.axes("dim", rank)
                                                      : axis_range(rank - static_cast<int>(points.size()), rank);
  if (points.empty()) points.assign(axes.size(), -1);
  for (std::size_t i = 0; i < points.size(); ++i) {
    const Size own = z.real.size(axes.at(i));
    if (points[i].is(-1)) points[i] = kind == kHalfToReal && i + 1 == points.size() ? (own - 1) * 2 : own;
  }
  const std::string norm = args.has("norm") ? args.one_of("norm", {"backward", "forward", "ortho"}) : "backward";
  const Scaling scaling = norm == "ortho" ? kByRoot : norm == (is_inverse ? "backward" : "forward") ? kByCount : kNone;
  return transform_axes(z, axes, points, kind, is_inverse ? 1 : -1, scaling);
}

struct Frames {
  explicit Frames(Arguments& args)
      : length(args.size("n_fft")), hop(args.has("hop_length") ? args.size("hop_length") : length / 4) {
    const Size used = args.has("win_length") ? args.size("win_length") : length, before = (length - used) / 2;
    window = args.has("window") ? args.operand("window") : broadcast_to(args.builder().number(args.dtype(), 1), {used});
    if (window.rank() != 1) refuse("its window is complex");
    window = pad_axis(window, 0, {before, length - used - before});
  }

  // [count, length]: where each sample of each frame lies in the signal.
  Expr positions(const Size& count) const {
    return unsqueeze(iota(window.builder(), count) * hop, 1) + iota(window.builder(), length);
  }

  Size length, hop;
  Expr window;
};

Expr stft(Arguments& args) {
  args.ignore({"return_complex"});  // both forms are stored as pairs
  if (args.flag("align_to_window")) refuse("align_to_window is not supported");
  const Frames frames(args);
  const Complex signal = complex_operand(args, "self");
  const bool is_half = args.has("onesided") ? args.flag("onesided") : !signal.imaginary.defined();
  const Expr positions = frames.positions((signal.real.size(-1) - frames.length) / frames.hop + 1);
  const Complex cut = signal.each([&](Expr part) { return gather(part, -1, positions) * frames.window; });
  const Expr pairs =
      transform_axes(cut, {cut.real.rank() - 1}, {frames.length}, is_half ? kRealToHalf : kComplexToComplex, -1,
                     args.flag("normalized") ? kByRoot : kNone);
  return parts_of(pairs).each([](Expr part) { return swap_axes(part, -1, -2); }).pairs();
}

Expr istft(Arguments& args) {
  args.ignore({"onesided"});  // only the first half of a spectrum is read
  if (args.flag("return_complex")) refuse("a complex signal is not supported");
  const Frames frames(args);
  const Complex spectra = parts_of(args.self()).each([](Expr part) { return swap_axes(part, -1, -2); });
  const Expr pieces = transform_axes(spectra, {spectra.real.rank() - 1}, {frames.length}, kHalfToReal, 1,
                                     args.flag("normalized") ? kByRoot : kByCount);
  const Size count = pieces.size(-2), total = frames.length + frames.hop * (count - 1);
  const auto overlapped = [&](Expr x) {
    const Expr samples = flatten(x, x.rank() - 2, x.rank());
    const Expr blank = broadcast_to(Term(0).like(x), joined(x.sizes(0, x.rank() - 2), {total}));
    return scatter_slices(blank, -1, flatten(frames.positions(count)), samples, Combine::Add);
  };
  const Expr signal =
      overlapped(pieces * frames.window) / overlapped(broadcast_to(square(frames.window), {count, frames.length}));
  const Size start = args.flag("center") ? frames.length / 2 : 0;
  const Size end = args.has("length") ? start + args.size("length") : total - start;
  return pad_axis(signal, -1, {Size(0) - start, end - total});
}

Expr shift_zero_frequency(Arguments& args) {
  Expr x = args.tensor("self");
  for (const std::int64_t each : args.axes("dim", x.rank())) {
    const int axis = static_cast<int>(each);
    const Size half = x.size(axis) / 2, cut = args.name_has("ifft") ? half : x.size(axis) - half;
    x = concatenate({slice(x, axis, cut), slice(x, axis, 0, cut)}, axis);
  }
  return x;
}

Expr frequencies(Arguments& args) {
  const Size points = args.size("n");
  Expr cycles = iota(args.builder(), args.name_has("rfft") ? points / 2 + 1 : points);
  if (!args.name_has("rfft")) cycles = floor_mod(cycles + points / 2, points) - points / 2;
  return cast(cycles, points.known() ? DType::Float64 : args.dtype()) / points / args.real("d");
}

}  // namespace

void add_fourier(Lowerings& table) {
  table.add("complex::_fft_r2c complex::_fft_c2r complex::_fft_c2c", core_transform);
  for (const char* name : {"fft", "ifft", "rfft", "irfft", "hfft", "ihfft"})
    table.add(fmt::format("complex::fft_{0} complex::fft_{0}2 complex::fft_{0}n", name), named_transform);
  table.add("complex::stft", stft);
  table.add("complex::istft", istft);
  table.add("fft_fftshift fft_ifftshift", shift_zero_frequency);
  table.add("fft_fftfreq fft_rfftfreq", frequencies);
}

}  // namespace circlet::converter
