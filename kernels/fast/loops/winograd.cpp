#include "kernels/fast/loops/install.h"
#include "kernels/fast/loops/small_winograd.h"
#include "kernels/fast/winograd_points.h"

namespace circlet::fast::CIRCLET_ISA {
namespace {

using CIRCLET_ISA::collect;
using CIRCLET_ISA::spread;

constexpr float kA = kInnerPoint;
constexpr float kB = kOuterPoint;

CIRCLET_INLINE Vec scaled_add(float scale, Vec x, Vec y) { return multiply_add(splat(scale), x, y); }

// Each row holds the coefficients of the polynomial that vanishes at every other point.
CIRCLET_INLINE void spread(const Vec (&d)[6], Vec (&out)[6]) {
  const Vec even_a = scaled_add(-kB * kB, d[2], d[4]);
  const Vec odd_a = scaled_add(-kB * kB, d[1], d[3]);
  const Vec even_b = scaled_add(-kA * kA, d[2], d[4]);
  const Vec odd_b = scaled_add(-kA * kA, d[1], d[3]);
  out[0] = scaled_add(-kA * kA, scaled_add(-kB * kB, d[0], d[2]), even_a);
  out[1] = scaled_add(kA, odd_a, even_a);
  out[2] = scaled_add(-kA, odd_a, even_a);
  out[3] = scaled_add(kB, odd_b, even_b);
  out[4] = scaled_add(-kB, odd_b, even_b);
  out[5] = scaled_add(-kA * kA, odd_a, scaled_add(-kB * kB, d[3], d[5]));
}

// Output i weighs each point by its i-th power.
CIRCLET_INLINE void collect(const Vec (&m)[6], Vec (&out)[4]) {
  const Vec sum_a = m[1] + m[2];
  const Vec difference_a = m[1] - m[2];
  const Vec sum_b = m[3] + m[4];
  const Vec difference_b = m[3] - m[4];
  out[0] = m[0] + sum_a + sum_b;
  out[1] = scaled_add(kA, difference_a, difference_b * kB);
  out[2] = scaled_add(kA * kA, sum_a, sum_b * (kB * kB));
  out[3] = scaled_add(kA * kA * kA, difference_a, scaled_add(kB * kB * kB, difference_b, m[5]));
}

template <int kSpan, bool kClipped>
CIRCLET_INLINE void spread_patch(const float* image, const WinogradPatch patch, float* points, Index point_stride) {
  for_each_vector(patch.channels, [&](Index c, auto lanes) CIRCLET_LAMBDA {
    Vec across[kSpan][kSpan];
    for (int y = 0; y < kSpan; ++y) {
      const Index row = patch.origin + y * patch.row_stride + c;
      Vec d[kSpan];
      CIRCLET_UNROLL for (int x = 0; x < kSpan; ++x) {
        const bool inside =
            !kClipped || (y >= patch.first_row && y < patch.end_row && x >= patch.first_column && x < patch.end_column);
        d[x] = inside ? load(image + (row + x * patch.channels), lanes) : Vec{};
      }
      spread(d, across[y]);
    }
    for (int x = 0; x < kSpan; ++x) {
      Vec column[kSpan];
      Vec result[kSpan];
      CIRCLET_UNROLL for (int y = 0; y < kSpan; ++y) column[y] = across[y][x];
      spread(column, result);
      float* to = points + x * point_stride + c;
      CIRCLET_UNROLL for (int y = 0; y < kSpan; ++y) store(to + y * kSpan * point_stride, result[y]);
    }
  });
}

// Rows of `points` have room for a whole last vector.
template <int kSize>
void winograd_input(const float* image, const WinogradPatch& patch, float* points, Index point_stride) {
  constexpr int kSpan = kSize + 2;
  if (patch.first_row == 0 && patch.first_column == 0 && patch.end_row == kSpan && patch.end_column == kSpan) {
    return spread_patch<kSpan, false>(image, patch, points, point_stride);
  }
  spread_patch<kSpan, true>(image, patch, points, point_stride);
}

template <int kSize>
bool winograd_output(const float* points, Index point_stride, const WinogradPatch& where, const float* bias,
                     const float* addend, Clamp clamp, float* image) {
  constexpr int kSpan = kSize + 2;
  const WinogradPatch patch = where;
  const Vec low = splat(clamp.low);
  const Vec high = splat(clamp.high);
  Vec poison{};
  for_each_vector(patch.channels, [&](Index c, auto lanes) CIRCLET_LAMBDA {
    Vec down[kSpan][kSize];
    for (int x = 0; x < kSpan; ++x) {
      const float* from = points + x * point_stride + c;
      Vec column[kSpan];
      CIRCLET_UNROLL for (int y = 0; y < kSpan; ++y) column[y] = load(from + y * kSpan * point_stride, lanes);
      collect(column, down[x]);
    }
    const Vec offset = bias != nullptr ? load(bias + c, lanes) : Vec{};
    for (int y = 0; y < patch.end_row; ++y) {
      Vec row[kSpan];
      Vec sums[kSize];
      CIRCLET_UNROLL for (int x = 0; x < kSpan; ++x) row[x] = down[x][y];
      collect(row, sums);
      Vec total{};
      CIRCLET_UNROLL for (int x = 0; x < kSize; ++x) {
        if (x >= patch.end_column) continue;
        const Index at = patch.origin + y * patch.row_stride + x * patch.channels + c;
        total += sums[x];
        Vec result = sums[x] + offset;
        if (addend != nullptr) result += load(addend + at, lanes);
        store(image + at, clamped(result, low, high), lanes);
      }
      poison = multiply_add(total, Vec{}, poison);
    }
  });
  return sum_of_lanes(poison) == 0;
}

}  // namespace

void install_winograd(Loops& table) {
  table.winograd_input[0] = winograd_input<2>;
  table.winograd_input[1] = winograd_input<4>;
  table.winograd_output[0] = winograd_output<2>;
  table.winograd_output[1] = winograd_output<4>;
}

}  // namespace circlet::fast::CIRCLET_ISA
