#include "kernels/fast/simd/integers.h"

#include "kernels/fast/loops/install.h"
#include "kernels/fast/loops/small_winograd.h"
#include "kernels/fast/loops/taps.h"
#include "kernels/fast/loops/tile.h"

namespace circlet::fast::CIRCLET_ISA {
namespace {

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
  constexpr int kHalf = kLanes / 2;
  using Reals = double __attribute__((vector_size(sizeof(Vec))));
  using HalfInts = std::int32_t __attribute__((vector_size(sizeof(Vec) / 2)));
  constexpr double kBelowHalf = 0.49999999999999994;
  HalfInts halves[2];
  __builtin_memcpy(halves, &x, sizeof x);
  CIRCLET_UNROLL for (int i = 0; i < 2; ++i) {
    Reals product;
    __builtin_memcpy(&product, factors + i * kHalf, sizeof product);
    product *= __builtin_convertvector(halves[i], Reals);
    product = product < 0 ? product - kBelowHalf : product + kBelowHalf;
    product = product < -0x1p20 ? Reals{} - 0x1p20 : product;
    halves[i] = __builtin_convertvector(product > 0x1p20 ? Reals{} + 0x1p20 : product, HalfInts);
  }
  __builtin_memcpy(&x, halves, sizeof x);
  return x;
}

void requantize(const std::int32_t* sums, Index sums_stride, Index rows, Index count, const ChannelFactors& given,
                Stored stored, void* out, Index out_stride) {
  const ChannelFactors factors = given;
  with_type(stored.type, [=]<typename T>(T) CIRCLET_LAMBDA {
    for_each_vector(count, [=](Index c, auto lanes) CIRCLET_LAMBDA {
      const Ints bias = load(factors.bias + c);
      const Rescaler rescale(load(factors.mantissas + c), load(factors.lefts + c), load(factors.rights + c));
      for (Index row = 0; row < rows; ++row) {
        const Ints sum = wrapping_sum(load(sums + row * sums_stride + c), bias);
        const Ints steps = factors.reals != nullptr ? times_reals(sum, factors.reals + c) : rescale(sum);
        store_narrowed(static_cast<T*>(out) + row * out_stride + c, on_grid(steps, stored), lanes);
      }
    });
  });
}

void centre(const void* in, Stored stored, std::int16_t* out, Index count) {
  with_type(stored.type, [=]<typename T>(T) CIRCLET_LAMBDA {
    for_each_vector(count, [=](Index i, auto lanes) CIRCLET_LAMBDA {
      store_narrowed(out + i, load_widened(static_cast<const T*>(in) + i, lanes) - stored.zero_point, lanes);
    });
  });
}

// A word of the filter holds a weight in its low half, and zero in its high one.
void depthwise_sums(const std::int16_t* image, Index step, Index pixels, const Index* taps, Index tap_count,
                    const std::int32_t* filter, Index channels, std::int32_t* sums) {
  constexpr int kAtOnce = 4;
  for (Index pixel = 0; pixel < pixels; pixel += kAtOnce) {
    // Past the end, the last pixel is done again.
    Index which[kAtOnce];
    CIRCLET_UNROLL for (int i = 0; i < kAtOnce; ++i) which[i] = least(pixel + i, pixels - 1);
    for (Index c = 0; c < channels; c += kLanes) {
      Ints totals[kAtOnce] = {};
      for (Index tap = 0; tap < tap_count; ++tap) {
        const Ints weights = load(filter + tap * channels + c);
        CIRCLET_UNROLL for (int i = 0; i < kAtOnce; ++i) {
          totals[i] =
              add_pair_products(load_widened(image + which[i] * step + taps[tap] + c, Whole{}), weights, totals[i]);
        }
      }
      CIRCLET_UNROLL for (int i = 0; i < kAtOnce; ++i) store(sums + which[i] * channels + c, totals[i]);
    }
  }
}

void winograd_input(const float* image, Index row_stride, Index words, float* points, Index point_stride) {
  using Halves = std::int16_t __attribute__((vector_size(sizeof(Vec))));
  for (Index c = 0; c < words; c += kLanes) {
    Halves across[4][4];
    CIRCLET_UNROLL for (int y = 0; y < 4; ++y) {
      Halves d[4];
      CIRCLET_UNROLL for (int x = 0; x < 4; ++x) d[x] =
          reinterpret_cast<Halves>(load(image + y * row_stride + x * words + c));
      spread(d, across[y]);
    }
    CIRCLET_UNROLL for (int x = 0; x < 4; ++x) {
      Halves result[4];
      spread({across[0][x], across[1][x], across[2][x], across[3][x]}, result);
      CIRCLET_UNROLL for (int y = 0; y < 4; ++y)
          store(points + (4 * y + x) * point_stride + c, reinterpret_cast<Vec>(result[y]));
    }
  }
}

// The filters were made four times as large, to keep them whole.
void winograd_output(const std::int32_t* points, Index point_stride, Index count, std::int32_t* sums) {
  for (Index c = 0; c < count; c += kLanes) {
    Words down[4][2];
    CIRCLET_UNROLL for (int x = 0; x < 4; ++x) {
      Words column[4];
      CIRCLET_UNROLL for (int y = 0; y < 4; ++y) column[y] = as_words(load(points + (4 * y + x) * point_stride + c));
      collect(column, down[x]);
    }
    CIRCLET_UNROLL for (int y = 0; y < 2; ++y) {
      Words result[2];
      collect({down[0][y], down[1][y], down[2][y], down[3][y]}, result);
      CIRCLET_UNROLL for (int x = 0; x < 2; ++x) store(sums + (2 * y + x) * count + c, as_ints(result[x]) >> 2);
    }
  }
}

void combine(const IntegerBinary& given, const void* left, const void* right, void* out, Index count) {
  const IntegerBinary binary = given;
  const Rescaler to_common_left(binary.left_factor);
  const Rescaler to_common_right(binary.right_factor);
  const Rescaler to_result(binary.out_factor);
  with_type(binary.out.type, [&]<typename T>(T) CIRCLET_LAMBDA {
    for_each_vector(count, [&](Index i, auto lanes) CIRCLET_LAMBDA {
      Ints a = load_widened(static_cast<const T*>(left) + i, lanes) - binary.left.zero_point;
      Ints b = load_widened(static_cast<const T*>(right) + i, lanes) - binary.right.zero_point;
      if (binary.operation == Binary::kMultiply) {
        a = as_ints(as_words(a) * as_words(b));
      } else {
        a = to_common_left(as_ints(as_words(a) << binary.headroom));
        b = to_common_right(as_ints(as_words(b) << binary.headroom));
        a = wrapping_sum(a, binary.operation == Binary::kAdd ? b : -b);
      }
      store_narrowed(static_cast<T*>(out) + i, on_grid(to_result(a), binary.out), lanes);
    });
  });
}

void sum_columns(const void* in, Stored from, Index rows, Index count, FixedPoint factor, Stored to, void* out) {
  const Rescaler rescale(factor);
  with_type(from.type, [&]<typename T>(T) CIRCLET_LAMBDA {
    for_each_vector(count, [&](Index i, auto lanes) CIRCLET_LAMBDA {
      Ints sum{};
      for (Index row = 0; row < rows; ++row) {
        sum = wrapping_sum(sum, load_widened(static_cast<const T*>(in) + row * count + i, lanes) - from.zero_point);
      }
      store_narrowed(static_cast<T*>(out) + i, on_grid(rescale(sum), to), lanes);
    });
  });
}

// Ties go away from zero, and NaN to the zero point.
void quantize(const float* in, float scale, Stored stored, void* out, Index count) {
  constexpr float kBelowHalf = 0.49999997F;
  with_type(stored.type, [=]<typename T>(T) CIRCLET_LAMBDA {
    for_each_vector(count, [=](Index i, auto lanes) CIRCLET_LAMBDA {
      Vec steps = load(in + i, lanes) / scale;
      steps = clamped(steps == steps ? steps : Vec{}, splat(-0x1p20F), splat(0x1p20F));
      steps += from_bits(bits_of(splat(kBelowHalf)) | (bits_of(steps) & INT32_MIN));
      store_narrowed(static_cast<T*>(out) + i, on_grid(__builtin_convertvector(steps, Ints), stored), lanes);
    });
  });
}

void max_pool_row(const Window& given, Index row, const void* image, Stored stored, void* out) {
  const Window window = given;
  const Taps rows = taps_at(window.rows, row);
  with_type(stored.type, [&]<typename T>(T) CIRCLET_LAMBDA {
    for (Index x = 0; x < window.columns.output; ++x) {
      const Taps columns = taps_at(window.columns, x);
      for_each_vector(window.channels, [&](Index c, auto lanes) CIRCLET_LAMBDA {
        Ints best = Ints{} + stored.low;
        for_each_tap(window, rows, columns, [&](Index, Index pixel) CIRCLET_LAMBDA {
          const Ints input = load_widened(static_cast<const T*>(image) + pixel + c, lanes);
          best = input > best ? input : best;
        });
        store_narrowed(static_cast<T*>(out) + x * window.channels + c, limited(best, stored.low, stored.high), lanes);
      });
    }
  });
}

template <Ints (*kAccumulate)(Ints, Ints, Ints), int kRows, int kVectors>
void multiply_tile(const Tile& tile) {
  Ints sums[kRows][kVectors];
  sum_tile(tile, sums, [](Vec left, Vec right, Ints sum) CIRCLET_LAMBDA {
    return kAccumulate(bits_of(left), bits_of(right), sum);
  });
  float* out = tile.out;
  const Index stride = tile.out_stride;
  CIRCLET_UNROLL for (int r = 0; r < kRows; ++r) {
    CIRCLET_UNROLL for (int v = 0; v < kVectors; ++v) store(out + r * stride + v * kLanes, from_bits(sums[r][v]));
  }
}

template <Ints (*kAccumulate)(Ints, Ints, Ints), int kRows = kTileRows, int kVectors = kTileVectors>
void install_tiles(IntegerLoops::TileLoop (&tiles)[kMostTileRows][kMostTileVectors]) {
  tiles[kRows - 1][kVectors - 1] = multiply_tile<kAccumulate, kRows, kVectors>;
  if constexpr (kVectors > 1) {
    install_tiles<kAccumulate, kRows, kVectors - 1>(tiles);
  } else if constexpr (kRows > 1) {
    install_tiles<kAccumulate, kRows - 1>(tiles);
  }
}

}  // namespace

void install_integers(IntegerLoops& table) {
  install_tiles<add_pair_products>(table.multiply_pairs);
#if defined(CIRCLET_LOOPS_AVX512)
  install_tiles<add_quad_products>(table.multiply_quads);
#endif
  table.requantize = requantize;
  table.centre = centre;
  table.depthwise_sums = depthwise_sums;
  table.winograd_input = winograd_input;
  table.winograd_output = winograd_output;
  table.combine = combine;
  table.sum_columns = sum_columns;
  table.quantize = quantize;
  table.max_pool_row = max_pool_row;
}

}  // namespace circlet::fast::CIRCLET_ISA
