#pragma once

// What the portable and NEON vectors share.
namespace circlet::fast::CIRCLET_ISA {

inline constexpr int kLanes = 4;

using Vec = float __attribute__((vector_size(16)));
using Ints = std::int32_t __attribute__((vector_size(16)));

// The first `count` lanes, from 0 to all.
struct Part {
  CIRCLET_INLINE explicit Part(Index lanes) : count(static_cast<int>(lanes)) {}
  int count;
};

CIRCLET_INLINE Vec splat(float x) { return Vec{x, x, x, x}; }

CIRCLET_INLINE Vec load(const float* from, Part part) {
  const auto lane = [&](int i) CIRCLET_LAMBDA { return i < part.count ? from[i] : 0.0F; };
  return Vec{lane(0), lane(1), lane(2), lane(3)};
}

CIRCLET_INLINE void store(float* to, Vec value, Part part) {
  CIRCLET_UNROLL for (int i = 0; i < kLanes; ++i) {
    if (i < part.count) to[i] = value[i];
  }
}

CIRCLET_INLINE Vec permute(Vec x, Ints lanes) { return Vec{x[lanes[0]], x[lanes[1]], x[lanes[2]], x[lanes[3]]}; }

CIRCLET_INLINE void transpose(Vec (&rows)[kLanes]) {
  const Vec low01 = __builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5);
  const Vec high01 = __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7);
  const Vec low23 = __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5);
  const Vec high23 = __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7);
  rows[0] = __builtin_shufflevector(low01, low23, 0, 1, 4, 5);
  rows[1] = __builtin_shufflevector(low01, low23, 2, 3, 6, 7);
  rows[2] = __builtin_shufflevector(high01, high23, 0, 1, 4, 5);
  rows[3] = __builtin_shufflevector(high01, high23, 2, 3, 6, 7);
}

}  // namespace circlet::fast::CIRCLET_ISA
