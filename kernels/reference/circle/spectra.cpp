// Fourier transforms, and the features of speech that are made from them.

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>

#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/evaluation.h"
#include "kernels/reference/circle/layout.h"

namespace circlet::circle {
namespace {

using Long = std::int64_t;
using Complex = std::complex<double>;
using std::numbers::pi;

// The discrete Fourier transform of `length` elements, a power of two, that lie `step` apart.
class Transform {
 public:
  explicit Transform(Long length) : length_(length) {
    require_within_limit({DType::Float64, {length, 4}});
    for (Long k = 0; k < length / 2; ++k)
      turns_.push_back(std::polar(1.0, -2 * pi * static_cast<double>(k) / static_cast<double>(length)));
  }

  void apply(Complex* first, Long step) const {
    std::vector<Complex> whole(static_cast<std::size_t>(length_));
    halves(first, step, length_, whole.data());
    for (Long k = 0; k < length_; ++k) first[k * step] = whole.data()[k];
  }

 private:
  void halves(const Complex* x, Long step, Long length, Complex* y) const {
    if (length == 1) {
      *y = *x;
      return;
    }
    const Long half = length / 2;
    halves(x, 2 * step, half, y);
    halves(x + step, 2 * step, half, y + half);
    for (Long k = 0; k < half; ++k) {
      const Complex even = y[k], odd = y[half + k] * turns_.data()[k * (length_ / length)];
      y[k] = even + odd;
      y[half + k] = even - odd;
    }
  }

  Long length_;
  std::vector<Complex> turns_;
};

// The second operand gives the sizes to which the last two axes are cut or padded.
TensorType rfft_rule(const Operands& operands) {
  operands.require_floating(0);
  Shape shape = operands.shape(0);
  require(shape.size() >= 2, "the operand must have rank 2 or more");
  const Shape lengths = same_shape(operands.sizes(1), {kDynamic, kDynamic});
  for (const Long length : lengths) {
    require(length == kDynamic || std::has_single_bit(static_cast<std::uint64_t>(length)),
            "the length {} is no power of two", length);
  }
  shape.resize(shape.size() - 2);
  shape.insert(shape.end(), {lengths[0], lengths[1] == kDynamic ? kDynamic : lengths[1] / 2 + 1, 2});
  return {operands.dtype(0), shape};
}

Tensor rfft(Call& call, const TensorType& type) {
  const Shape& shape = call.input(0).shape();
  const Long rows = shape[shape.size() - 2], columns = shape.back();
  const Long height = call.input(1).integer(0), width = call.input(1).integer(1), bins = width / 2 + 1;
  const Transform down(height), across(width);
  const Reals x(call.input(0));
  Result<double> y(type);
  double* next = y.data();
  for (Long image = 0; image < y.size() / (2 * height * bins); ++image) {
    std::vector<Complex> plane(static_cast<std::size_t>(height * width));
    for (Long row = 0; row < std::min(rows, height); ++row) {
      std::copy_n(x.data() + (image * rows + row) * columns, std::min(columns, width), plane.data() + row * width);
      across.apply(plane.data() + row * width, 1);
    }
    for (Long bin = 0; bin < bins; ++bin) down.apply(plane.data() + bin, width);
    for (Long at = 0; at < height * bins; ++at) {
      const Complex& value = plane.data()[at / bins * width + at % bins];
      *next++ = value.real();
      *next++ = value.imag();
    }
  }
  call.note_terms(height * width);
  return y.finish();
}

Long padded_length(Long window) { return static_cast<Long>(std::bit_ceil(static_cast<std::uint64_t>(window))); }

// From [samples, channels] to [channels, frames, bins], through a periodic Hann window.
TensorType spectrogram_rule(const Operands& operands) {
  operands.require_floating(0);
  const Shape& x = operands.shape(0, 2);
  const Long window = integer_option(operands.node(), "window_size"),
             stride = integer_option(operands.node(), "stride");
  require(window >= 2 && stride >= 1, "the window's size is {} and its stride {}", window, stride);
  const Long frames = x[0] < window ? 0 : (x[0] - window) / stride + 1;
  return {operands.dtype(0), {x[1], x[0] == kDynamic ? kDynamic : frames, padded_length(window) / 2 + 1}};
}

Tensor spectrogram(Call& call, const TensorType& type) {
  const Long window = integer_option(call.node(), "window_size"), stride = integer_option(call.node(), "stride");
  const Long channels = type.shape[0], frames = type.shape[1], bins = type.shape[2];
  const bool is_squared = flag_option(call.node(), "magnitude_squared");
  const Transform transform(padded_length(window));
  const Reals x(call.input(0));
  Result<double> y(type);
  for (Long row = 0; row < channels * frames; ++row) {
    std::vector<Complex> frame(static_cast<std::size_t>(padded_length(window)));
    for (Long i = 0; i < window; ++i) {
      const double share = 0.5 - 0.5 * std::cos(2 * pi * static_cast<double>(i) / static_cast<double>(window));
      frame.data()[i] = share * x[(row % frames * stride + i) * channels + row / frames];
    }
    transform.apply(frame.data(), 1);
    for (Long bin = 0; bin < bins; ++bin)
      y[row * bins + bin] = is_squared ? std::norm(frame.data()[bin]) : std::abs(frame.data()[bin]);
  }
  call.note_terms(window);
  return y.finish();
}

// The operands are a squared spectrogram and the rate of its samples.
TensorType mfcc_rule(const Operands& operands) {
  operands.require_floating(0);
  operands.integer(1);
  Shape shape = operands.shape(0, 3);
  const Long bands = integer_option(operands.node(), "filterbank_channel_count");
  const Long coefficients = integer_option(operands.node(), "dct_coefficient_count");
  require(coefficients > 0 && coefficients <= bands, "there are {} coefficients of {} bands", coefficients, bands);
  require(shape[2] == kDynamic || shape[2] >= 2, "the spectrogram has {} bins", shape[2]);
  shape[2] = coefficients;
  return {operands.dtype(0), shape};
}

// The magnitudes go through triangles that are evenly spaced in mels; the result is the DCT of their logarithms.
Tensor mfcc(Call& call, const TensorType& type) {
  constexpr double kLeastEnergy = 1e-12;
  const auto mel = [](double hertz) { return 1127 * std::log1p(hertz / 700); };
  const double lowest = std::trunc(real_option(call.node(), "lower_frequency_limit"));
  const double highest = std::trunc(real_option(call.node(), "upper_frequency_limit")), rate = call.input(1).real(0);
  if (!(lowest >= 0 && lowest < highest && rate > 0))
    fail(ErrorKind::Undefined, "the band from {} to {} Hz at {} Hz is no band", lowest, highest, rate);
  const Long bins = call.input(0).shape()[2], bands = integer_option(call.node(), "filterbank_channel_count");
  require_within_limit({DType::Float64, {bands, type.shape[2]}});
  const auto count = static_cast<double>(bands);
  const double bin_width = rate / 2 / static_cast<double>(bins - 1),
               spacing = (mel(highest) - mel(lowest)) / (count + 1);
  const Reals x(call.input(0));
  Result<double> y(type);
  for (Long row = 0; row < x.size() / bins; ++row) {
    std::vector<double> energies(static_cast<std::size_t>(bands) + 2);  // the first and the last lie outside
    for (Long bin = 0; bin < bins; ++bin) {
      const auto place = static_cast<double>(bin);
      if (place < std::floor(1.5 + lowest / bin_width) || place > highest / bin_width) continue;
      const double position = (mel(place * bin_width) - mel(lowest)) / spacing;
      const double below = std::clamp(std::floor(position), 0.0, count), magnitude = std::sqrt(x[row * bins + bin]);
      energies[static_cast<std::size_t>(below)] += magnitude * (below + 1 - position);
      energies[static_cast<std::size_t>(below) + 1] += magnitude * (position - below);
    }
    for (Long k = 0; k < type.shape[2]; ++k) {
      double sum = 0;
      for (Long band = 0; band < bands; ++band) {
        const double angle = pi * static_cast<double>(k) * (static_cast<double>(band) + 0.5) / count;
        sum += std::log(std::max(energies.data()[band + 1], kLeastEnergy)) * std::cos(angle);
      }
      y[row * type.shape[2] + k] = sum * std::sqrt(2 / count);
    }
  }
  call.note_terms(bins + bands);
  return y.finish();
}

}  // namespace

void define_spectra(Definitions& d) {
  d.add("RFFT2D", rfft_rule, rfft);
  d.add("CUSTOM:AudioSpectrogram", spectrogram_rule, spectrogram);
  d.add("CUSTOM:Mfcc", mfcc_rule, mfcc);
}

}  // namespace circlet::circle
