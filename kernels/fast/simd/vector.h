#pragma once

#include <cstdint>

#include "kernels/fast/types.h"

// The vector type of the instruction set being compiled, in the namespace circlet::fast::CIRCLET_ISA.
// Arithmetic, comparisons and `?:` are the compiler's own vector operators; each header below adds what those lack.
// `larger(a, b)` and `smaller(a, b)` give NaN if b is NaN.

#define CIRCLET_INLINE inline __attribute__((always_inline))
#define CIRCLET_LAMBDA __attribute__((always_inline))
#ifdef CIRCLET_SANITIZED  // with a check at every access, unrolled loops take minutes to compile
#define CIRCLET_UNROLL
#else
#define CIRCLET_UNROLL _Pragma("GCC unroll 32")
#endif

#if defined(CIRCLET_LOOPS_NEON_DOT)
#define CIRCLET_LOOPS_NEON
#endif

#if defined(CIRCLET_LOOPS_AVX512)
#define CIRCLET_ISA avx512
#include "kernels/fast/simd/avx512.h"
#elif defined(CIRCLET_LOOPS_AVX2)
#define CIRCLET_ISA avx2
#include "kernels/fast/simd/avx2.h"
#elif defined(CIRCLET_LOOPS_NEON)
#if defined(CIRCLET_LOOPS_NEON_DOT)
#define CIRCLET_ISA neon_dot
#else
#define CIRCLET_ISA neon
#endif
#include "kernels/fast/simd/neon.h"
#else
#define CIRCLET_LOOPS_PORTABLE
#define CIRCLET_ISA portable
#include "kernels/fast/simd/portable.h"
#endif

namespace circlet::fast::CIRCLET_ISA {

// Stands where a Part would, for a vector with every lane in use.
struct Whole {};

// For sums and shifts that may wrap.
using Words = std::uint32_t __attribute__((vector_size(sizeof(Vec))));
// The attributes must follow the name: after the type, clang ignores them.
using UnalignedVec [[gnu::aligned(1), gnu::may_alias]] = float __attribute__((vector_size(sizeof(Vec))));

CIRCLET_INLINE Vec load(const float* from, Whole = {}) { return *reinterpret_cast<const UnalignedVec*>(from); }
CIRCLET_INLINE void store(float* to, Vec value, Whole = {}) { *reinterpret_cast<UnalignedVec*>(to) = value; }

CIRCLET_INLINE Ints bits_of(Vec x) { return reinterpret_cast<Ints>(x); }
CIRCLET_INLINE Vec from_bits(Ints x) { return reinterpret_cast<Vec>(x); }
CIRCLET_INLINE Vec magnitude(Vec x) { return from_bits(bits_of(x) & INT32_MAX); }
CIRCLET_INLINE Vec clamped(Vec x, Vec low, Vec high) { return smaller(high, larger(low, x)); }

CIRCLET_INLINE Ints lane_numbers() {
  Ints numbers{};
  CIRCLET_UNROLL for (int lane = 0; lane < kLanes; ++lane) numbers[lane] = lane;
  return numbers;
}

// `value` in the lanes in use, and `rest` in the others.
CIRCLET_INLINE Vec within(Whole, Vec value, Vec) { return value; }
CIRCLET_INLINE Vec within(Part part, Vec value, Vec rest) { return lane_numbers() < part.count ? value : rest; }

CIRCLET_INLINE Index least(Index a, Index b) { return a < b ? a : b; }
CIRCLET_INLINE Index most(Index a, Index b) { return a < b ? b : a; }

// Calls body(i, lanes) for each vector of `count` elements. `lanes` is a Whole, or a Part for the last.
template <typename Body>
CIRCLET_INLINE void for_each_vector(Index count, Body body) {
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) body(i, Whole{});
  if (i < count) body(i, Part(count - i));
}

}  // namespace circlet::fast::CIRCLET_ISA
