#include "kernels/fast/integer_softmax.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/fast/integer_elementwise.h"

namespace circlet::fast {
namespace {

using Fixed = std::int64_t;  // In 2^-31, unless a name says otherwise.

Fixed fixed(double real) { return std::llround(real * 0x1p31); }
Fixed times(Fixed a, Fixed b) { return (a * b + (1 << 30)) >> 31; }
Fixed saturated(Fixed x) { return std::clamp<Fixed>(x, INT32_MIN, INT32_MAX); }
Fixed halved(Fixed x, int bits) {
  const Fixed size = (std::abs(x) + (Fixed{1} << bits >> 1)) >> bits;
  return x < 0 ? -size : size;
}

// e^-depth, with the depth in 2^-26: a series for what is left of its quarters, and a factor for each bit of those.
Fixed decay(Fixed depth) {
  if (depth == 0) return INT32_MAX;
  const Fixed quarters = (depth - 1) >> 24, x = fixed(0.125) - 32 * (depth - (quarters << 24)), square = times(x, x);
  const Fixed high_terms = times(halved(times(square, square), 2) + times(square, x), fixed(1.0 / 3));
  Fixed power = fixed(std::exp(-0.125));
  power += times(power, x + halved(high_terms + square, 1));
  for (int bit = 0; quarters >> bit != 0; ++bit)
    power = (quarters >> bit) % 2 == 0 ? power : times(power, fixed(std::exp(-0.25 * (1 << bit))));
  return power;
}

// 2^n / sum, where n is the place of the sum's highest bit. Newton's steps are in 2^-29.
Fixed share_of(Fixed sum, int place) {
  const Fixed half = place < 30 ? sum << (30 - place) : sum >> (place - 30);
  Fixed guess = fixed(12.0 / 17) + times(half, fixed(-8.0 / 17));
  for (int step = 0; step < 3; ++step) guess += saturated(4 * times(guess, fixed(0.25) - times(half, guess)));
  return saturated(2 * guess);
}

}  // namespace

IntegerSoftmax::IntegerSoftmax(Stored in, double step, Stored out) : in_(in), out_(out) {
  const FixedPoint factor = to_fixed_point(std::min(step * 0x1p26, 0x1p30 - 1));
  for (Fixed below = 0; below < std::ssize(powers_) && below << factor.left <= Fixed{31} << 26; ++below)
    powers_.data()[below] = static_cast<std::int32_t>(decay(-times(-(below << factor.left), factor.mantissa)));
}

void IntegerSoftmax::run(const void* in, Index rows, Index count, void* out) const {
  const int flip = in_.low < 0 ? 128 : 0, bits = 8 * static_cast<int>(width_of(out_.type));
  const auto element = [&](Index i) { return static_cast<const std::uint8_t*>(in)[i] ^ flip; };
  for (Index first = 0; first < rows * count; first += count) {
    int peak = 0;
    for (Index i = first; i < first + count; ++i) peak = std::max(peak, element(i));
    const auto power = [&](Index i) { return powers_.data()[peak - element(i)]; };
    Fixed sum = 0;
    for (Index i = first; i < first + count; ++i) sum += halved(power(i), 12);
    const int place = 63 - std::countl_zero(static_cast<std::uint64_t>(sum));
    const Fixed share = share_of(sum, place);
    for (Index i = first; i < first + count; ++i) {
      const Fixed stored = std::min<Fixed>(out_.low + halved(times(share, power(i)), place + 12 - bits), out_.high);
      if (bits == 8) static_cast<std::uint8_t*>(out)[i] = static_cast<std::uint8_t>(stored);
      if (bits == 16) static_cast<std::int16_t*>(out)[i] = static_cast<std::int16_t>(stored);
    }
  }
}

}  // namespace circlet::fast
