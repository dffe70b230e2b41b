#include "kernels/fast/loops/install.h"
#include "kernels/fast/loops/tile.h"

#if defined(CIRCLET_LOOPS_PORTABLE)
#include <Eigen/Core>
#endif

namespace circlet::fast::CIRCLET_ISA {
namespace {

#if defined(CIRCLET_LOOPS_PORTABLE)

// Eigen vectorises this for whichever processor it knows.
template <int kRows, int kVectors>
CIRCLET_INLINE void sum_products(const Tile& tile, Vec (&sums)[kRows][kVectors]) {
  using Row = Eigen::Matrix<float, 1, kVectors * kLanes>;
  Row rows[kRows];
  CIRCLET_UNROLL for (Row& row : rows) row.setZero();
  const float* panel = tile.panel;
  for (const Segment* segment = tile.segments; segment != tile.segments + tile.segment_count; ++segment) {
    for (Index k = segment->offset; k < segment->offset + segment->depth; ++k, panel += kVectors * kLanes) {
      const Row right = Eigen::Map<const Row>(panel);
      CIRCLET_UNROLL for (int r = 0; r < kRows; ++r) rows[r] += tile.left[r][k] * right;
    }
  }
  CIRCLET_UNROLL for (int r = 0; r < kRows; ++r) {
    CIRCLET_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = load(rows[r].data() + v * kLanes);
  }
}

#elif defined(CIRCLET_LOOPS_AVX2)

// Tall tiles are unrolled, which leaves more of a core that is shared. In assembly, because GCC 12 then spills the
// sums.
template <int kRows, int kVectors>
CIRCLET_INLINE void sum_products(const Tile& tile, Vec (&sums)[kRows][kVectors]) {
  sum_tile<(kRows > 4 ? 4 : 1)>(tile, sums, [](Vec left, Vec right, Vec sum) CIRCLET_LAMBDA {
    asm volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(left), "x"(right));
    return sum;
  });
}

#else

template <int kRows, int kVectors>
CIRCLET_INLINE void sum_products(const Tile& tile, Vec (&sums)[kRows][kVectors]) {
  sum_tile(tile, sums, [](Vec left, Vec right, Vec sum) CIRCLET_LAMBDA { return multiply_add(left, right, sum); });
}

#endif

template <int kRows, int kVectors, typename Last>
CIRCLET_INLINE void finish(const Tile& tile, Vec (&sums)[kRows][kVectors], Last last) {
  const Index stride = tile.out_stride;
  const auto add = [&](const float* terms, Index terms_stride) CIRCLET_LAMBDA {
    CIRCLET_UNROLL for (int r = 0; r < kRows; ++r, terms += terms_stride) {
      CIRCLET_UNROLL for (int v = 0; v < kVectors - 1; ++v) sums[r][v] += load(terms + v * kLanes);
      sums[r][kVectors - 1] += load(terms + (kVectors - 1) * kLanes, last);
    }
  };
  if (tile.accumulate) add(tile.out, stride);
  if (tile.bias != nullptr) add(tile.bias, 0);
  if (tile.addend != nullptr) add(tile.addend, stride);
  const Vec low = splat(tile.clamp.low);
  const Vec high = splat(tile.clamp.high);
  float* out = tile.out;
  CIRCLET_UNROLL for (int r = 0; r < kRows; ++r, out += stride) {
    CIRCLET_UNROLL for (int v = 0; v < kVectors - 1; ++v) store(out + v * kLanes, clamped(sums[r][v], low, high));
    store(out + (kVectors - 1) * kLanes, clamped(sums[r][kVectors - 1], low, high), last);
  }
}

template <int kRows, int kVectors>
void multiply_tile(const Tile& tile) {
  // In a wide result each row of a tile is on a page of its own, which the processor does not fetch ahead.
  CIRCLET_UNROLL for (int r = 0; r < kRows; ++r) {
    const float* row = tile.out + r * tile.out_stride;
    CIRCLET_UNROLL for (int i = 0; i < kVectors * kLanes; i += 16) __builtin_prefetch(row + i, 1);
    __builtin_prefetch(row + kVectors * kLanes - 1, 1);
  }
  Vec sums[kRows][kVectors];
  sum_products(tile, sums);
  if (tile.columns == kVectors * kLanes) return finish(tile, sums, Whole{});
  finish(tile, sums, Part(tile.columns - (kVectors - 1) * kLanes));
}

template <int kRows, int kVectors>
void install_tiles(Loops& table) {
  table.multiply_tile[kRows - 1][kVectors - 1] = multiply_tile<kRows, kVectors>;
  if constexpr (kVectors > 1) {
    install_tiles<kRows, kVectors - 1>(table);
  } else if constexpr (kRows > 1) {
    install_tiles<kRows - 1, kTileVectors>(table);
  }
}

double spin_arithmetic(Index rounds) {
  constexpr int kChains = 12;
  volatile float opaque = 0.5F;
  const Vec half = splat(opaque);
  Vec sums[kChains];
  CIRCLET_UNROLL for (int i = 0; i < kChains; ++i) sums[i] = half * static_cast<float>(i);
  for (Index round = 0; round < rounds; ++round) {
    CIRCLET_UNROLL for (Vec& sum : sums) sum = multiply_add(sum, half, half);
  }
  CIRCLET_UNROLL for (const Vec& sum : sums) opaque = sum_of_lanes(sum);
  return 2.0 * kLanes * kChains * static_cast<double>(rounds);
}

}  // namespace

void install_product(Loops& table) {
  static_assert(kTileRows <= kMostTileRows && kTileVectors <= kMostTileVectors);
  table.tile_rows = kTileRows;
  table.tile_vectors = kTileVectors;
  install_tiles<kTileRows, kTileVectors>(table);
  table.spin_arithmetic = spin_arithmetic;
}

}  // namespace circlet::fast::CIRCLET_ISA
