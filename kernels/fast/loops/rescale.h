#pragma once

#include "kernels/fast/loops.h"
#include "kernels/fast/simd/integers.h"

// From 32-bit sums to stored integers.
namespace circlet::fast::CIRCLET_ISA {

template <typename Body>
CIRCLET_INLINE void with_type(IntegerType type, Body body) {
  if (type == IntegerType::kUInt8) return body(std::uint8_t{});
  if (type == IntegerType::kInt8) return body(std::int8_t{});
  body(std::int16_t{});
}

CIRCLET_INLINE Ints limited(Ints x, std::int32_t low, std::int32_t high) {
  const Ints lows = Ints{} + low;
  const Ints highs = Ints{} + high;
  x = x > lows ? x : lows;
  return x < highs ? x : highs;
}

CIRCLET_INLINE Ints on_grid(Ints steps, Stored stored) {
  return limited(steps, stored.low - stored.zero_point, stored.high - stored.zero_point) + stored.zero_point;
}

// Rounds twice, as the runtimes do: the product with ties up, and then the shift with ties away from zero.
struct Rescaler {
  CIRCLET_INLINE Rescaler(Ints mantissas, Ints lefts, Ints rights)
      : mantissa(mantissas), left(as_words(lefts)), right(as_words(rights)), half((Words{} + 1) << right >> 1) {}
  CIRCLET_INLINE explicit Rescaler(FixedPoint f) : Rescaler(Ints{} + f.mantissa, Ints{} + f.left, Ints{} + f.right) {}

  CIRCLET_INLINE Ints operator()(Ints x) const {
    const Ints product = high_product(as_ints(as_words(x) << left), mantissa);
    const Ints size = as_ints((as_words(product < 0 ? -product : product) + half) >> right);
    return product < 0 ? -size : size;
  }

  Ints mantissa;
  Words left, right, half;
};

// x * factor in float64, with ties away from zero. Large results stop at 2^20, which is past every grid.
CIRCLET_INLINE Ints times_reals(Ints x, const double* factors) {
  using Bits = std::int64_t __attribute__((vector_size(sizeof(Vec))));
  constexpr double kBelowHalf = 0.49999999999999994;
  Reals halves[2];
  to_reals(x, halves);
  CIRCLET_UNROLL for (int i = 0; i < 2; ++i) {
    const Reals size = reinterpret_cast<Reals>(reinterpret_cast<Bits>(halves[i]) & INT64_MAX);
    const auto factor = reinterpret_cast<Reals>(load(reinterpret_cast<const float*>(factors) + i * kLanes));
    halves[i] = size * factor + kBelowHalf;
  }
  const Ints size = truncated(halves, 0x1p20);
  return x < 0 ? -size : size;
}

enum class Finish { kFloat64, kAnyShift, kShiftDown, kShiftDownRectified };

// Takes the sums of one vector of channels to the result's grid.
template <Finish kFinish>
struct Finisher {
  CIRCLET_INLINE Finisher(const ChannelFactors& factors, Index c, Stored result)
      : bias(load(factors.bias + c)),
        rescale(load(factors.mantissas + c), load(factors.lefts + c), load(factors.rights + c)),
        shift(as_ints(rescale.right) - 1),
        quarter(as_ints(rescale.half >> 1)),
        reals(kFinish == Finish::kFloat64 ? factors.reals + c : nullptr),
        stored(result) {}

  // For sums that hold the bias.
  CIRCLET_INLINE Ints operator()(Ints sums) const { return on_grid(steps(sums), stored); }

  CIRCLET_INLINE Ints steps(Ints x) const {
    if constexpr (kFinish == Finish::kFloat64) return times_reals(x, reals);
    if constexpr (kFinish == Finish::kAnyShift) return rescale(x);
    // What is negative gets clamped, so its ties may go either way.
    if constexpr (kFinish == Finish::kShiftDownRectified)
      return (halved_high_product(x, rescale.mantissa) + quarter) >> shift;
    const Ints product = high_product(x, rescale.mantissa);
    return (((product + (product >> 31)) >> shift) + 1) >> 1;
  }

  Ints bias;
  Rescaler rescale;
  Ints shift, quarter;
  const double* reals;
  Stored stored;
};

// Calls body(an element of the 8-bit result, a null pointer to the quickest Finisher that serves).
template <typename Body>
CIRCLET_INLINE void with_finisher(const ChannelFactors& factors, Stored stored, Body body) {
  const auto with_element = [&](auto element) CIRCLET_LAMBDA {
    if (factors.reals != nullptr) return body(element, static_cast<Finisher<Finish::kFloat64>*>(nullptr));
    if (!factors.all_shift_down) return body(element, static_cast<Finisher<Finish::kAnyShift>*>(nullptr));
    if (stored.low < stored.zero_point) return body(element, static_cast<Finisher<Finish::kShiftDown>*>(nullptr));
    body(element, static_cast<Finisher<Finish::kShiftDownRectified>*>(nullptr));
  };
  if (stored.type == IntegerType::kUInt8) return with_element(std::uint8_t{});
  with_element(std::int8_t{});
}

}  // namespace circlet::fast::CIRCLET_ISA
