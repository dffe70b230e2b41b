#include "kernels/reference/circle/fixed_point_functions.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "kernels/reference/circle/fixed_point.h"

namespace circlet::circle {
namespace {

using Long = std::int64_t;

constexpr Long kOne = INT32_MAX;  // the nearest to 1 that has no whole bits

Long constant(double real, int whole_bits = 0) { return std::llround(std::ldexp(real, 31 - whole_bits)); }
int bits_of(Long x) { return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(x))); }
Long shift_up(Long x, int bits) { return std::clamp<Long>(x * (Long{1} << bits), INT32_MIN, INT32_MAX); }

// 1 / (1 + x) for x from 0 to 1, by three of Newton's steps on numbers with 2 whole bits.
Long inverse_of_one_plus(Long x) {
  const Long half = shift_down(x + kOne, 1);
  Long guess = constant(48.0 / 17, 2) + high_product(half, constant(-32.0 / 17, 2));
  for (int step = 0; step < 3; ++step) {
    guess += shift_up(high_product(guess, constant(1, 2) - high_product(half, guess)), 2);
  }
  return shift_up(guess, 1);
}

// exp(-1/8) times the series of exp(x) up to the fourth power.
Long exp_near_minus_an_eighth(Long x) {
  const Long square = high_product(x, x), cube = high_product(square, x), fourth = high_product(square, square);
  const Long rest = shift_down(high_product(shift_down(fourth, 2) + cube, constant(1.0 / 3)) + square, 1);
  const Long centre = constant(std::exp(-0.125));
  return centre + high_product(centre, x + rest);
}

}  // namespace

// Each bit of the whole quarters in -x gives one more factor.
Long fixed_exp(Long x) {
  if (x == 0) return kOne;
  const Long quarter = constant(0.25, 5), near = (x & (quarter - 1)) - quarter, quarters = (near - x) / quarter;
  Long result = exp_near_minus_an_eighth(shift_up(near, 5) + constant(0.125));
  for (int bit = 0; bit < 7; ++bit) {
    if ((quarters >> bit & 1) != 0) result = high_product(result, constant(std::exp(-std::ldexp(0.25, bit))));
  }
  return result;
}

// x is r times a power of sqrt(2), with r near 2^(-1/4). A rational function gives r's part.
Long fixed_log(Long x) {
  const double root = std::sqrt(std::numbers::sqrt2);
  const Long half_root = constant(std::numbers::sqrt2 / 2), centre = constant(1 / root);
  const int room = 31 - bits_of(x), room_if_smaller = 31 - bits_of(high_product(x, half_root));
  const Long r = std::min(shift_up(high_product(shift_up(x, room), half_root), 1), shift_up(x, room_if_smaller));
  const Long power = constant(std::max(11.25 - room, 11.75 - room_if_smaller), 6);

  const Long mean = shift_down(r + centre, 1), q = 2 * (r - centre), square = high_product(q, q);
  const Long above = high_product(q, r) + high_product(high_product(q, square), constant(11.0 / 240 * root));
  const Long below = high_product(mean, constant(2 / root - root) + q + high_product(constant(root / 20), square)) +
                     high_product(constant(root / 4), q);
  const Long of_r = high_product(shift_down(above, 6), inverse_of_one_plus(below));
  return shift_up(high_product(power, constant(std::numbers::ln2)) + of_r, 1);
}

Fraction fixed_reciprocal(Long x) {
  const int bits = bits_of(x);
  const Long normal = bits <= 32 ? x << (32 - bits) : x >> (bits - 32);
  return {inverse_of_one_plus(normal - (Long{1} << 31)), bits - 1};
}

// Five of Newton's steps from 1, on numbers with 3 whole bits.
Fraction fixed_inverse_root(Long x) {
  if (x <= 1) return {kOne, 0};
  int shift = 11;
  for (; x >= 1 << 29; x /= 4) ++shift;
  for (; x < 1 << 27; x *= 4) --shift;
  const Long half = shift_down(x / 2, 1);
  Long guess = constant(1, 3);
  for (int step = 0; step < 5; ++step) {
    const Long cube = shift_up(high_product(high_product(guess, guess), guess), 6);
    guess = shift_up(high_product(constant(1.5, 3), guess) - high_product(half, cube), 3);
  }
  return {high_product(guess, constant(std::numbers::sqrt2 / 2)) << std::max(-shift, 0), std::max(shift, 0)};
}

// Each sample is raised by half of what a chord loses at its middle, and the last is the largest that fits.
Long sampled_logistic(Long x, int fraction_bits) {
  static const auto samples = [] {
    const auto curve = [](double at) { return 65536 / (1 + std::exp(-at / 24)); };
    std::array<Long, kLastLogisticSample + 1> all{};
    for (std::size_t i = 0; i < all.size(); ++i) {
      const auto at = static_cast<double>(i);
      all[i] = std::llround(curve(at) + (curve(at) - (curve(at - 0.5) + curve(at + 0.5)) / 2) / 2);
    }
    all.back() = UINT16_MAX;
    return all;
  }();
  const auto piece = static_cast<std::size_t>(x >> fraction_bits);
  const Long along = x & ((1 << fraction_bits) - 1);
  return (samples.at(piece) << fraction_bits) + along * (samples.at(piece + 1) - samples.at(piece));
}

// Each corner moves by half of the error in the middle of the piece after it.
template <typename Real>
Polyline::Polyline(const std::function<Real(Real)>& function, Real input_scale, Long zero_point, Real output_scale) {
  const Real first = input_scale * static_cast<Real>(INT16_MIN - zero_point);
  const Real last = input_scale * static_cast<Real>(INT16_MAX - zero_point), width = (last - first) / 512;
  const Real steps_in_one = 65536 / (output_scale * INT16_MAX - output_scale * INT16_MIN);
  const auto steps = [&](Real x) { return function(x) * steps_in_one; };
  const auto stored = [](Real y) { return static_cast<Long>(std::fmin(std::fmax(y, INT16_MIN), INT16_MAX)); };
  for (std::size_t i = 0; i + 1 < corners_.size(); ++i) {
    const Real left = first + static_cast<Real>(i) * width, right = first + static_cast<Real>(i + 1) * width;
    const Real corner = std::round(steps(left));
    const Real error = std::round((steps(right) + corner) / 2) - std::round(steps(left + width / 2));
    corners_[i] = stored(std::isfinite(error) ? corner - std::round(error / 2) : corner);
  }
  corners_.back() = stored(std::round(steps(last)));
}

template Polyline::Polyline(const std::function<float(float)>&, float, Long, float);
template Polyline::Polyline(const std::function<double(double)>&, double, Long, double);

// The slope and the result wrap to 16 bits, as they do on a device.
Long Polyline::operator()(Long x) const {
  const Long from_start = std::clamp<Long>(x, INT16_MIN, INT16_MAX) - INT16_MIN;
  const auto piece = static_cast<std::size_t>(from_start / 128);
  const auto slope = static_cast<std::int16_t>(corners_[piece + 1] - corners_[piece]);
  return static_cast<std::int16_t>(corners_[piece] + ((slope * (from_start % 128) + 64) >> 7));
}

}  // namespace circlet::circle
