#include "kernels/fast/simd/integers.h"

#include "kernels/fast/loops/install.h"
#include "kernels/fast/loops/rescale.h"
#include "kernels/fast/loops/small_winograd.h"
#include "kernels/fast/loops/taps.h"
#include "kernels/fast/loops/tile.h"

namespace circlet::fast::CIRCLET_ISA {
namespace {

void requantize(const std::int32_t* sums, Index sums_stride, Index rows, Index count, const ChannelFactors& given,
                Stored stored, void* out, Index out_stride) {
  const ChannelFactors factors = given;
  with_finisher(factors, stored, [=]<typename T, typename Finisher>(T, Finisher*) CIRCLET_LAMBDA {
    for_each_vector(count, [=](Index c, auto lanes) CIRCLET_LAMBDA {
      const Finisher finish(factors, c, stored);
      const std::int32_t* from = sums + c;
      T* to = static_cast<T*>(out) + c;
      for (Index row = 0; row < rows; ++row, from += sums_stride, to += out_stride)
        store_narrowed(to, finish(wrapping_sum(load(from), finish.bias)), lanes);
    });
  });
}

void flip_bytes(const void* in, std::uint8_t flip, std::uint8_t* out, Index count) {
  const auto* from = static_cast<const std::uint8_t*>(in);
  Index i = 0;
  for (constexpr Index kBytes = sizeof(Vec); i + kBytes <= count; i += kBytes) {
    const Words words = as_words(load(reinterpret_cast<const std::int32_t*>(from + i))) ^ (flip * 0x01010101U);
    store(reinterpret_cast<std::int32_t*>(out + i), as_ints(words));
  }
  for (; i < count; ++i) out[i] = from[i] ^ flip;
}

void centre(const void* in, Stored stored, std::int16_t* out, Index count) {
  with_type(stored.type, [=]<typename T>(T) CIRCLET_LAMBDA {
    for_each_vector(count, [=](Index i, auto lanes) CIRCLET_LAMBDA {
      store_narrowed(out + i, load_widened(static_cast<const T*>(in) + i, lanes) - stored.zero_point, lanes);
    });
  });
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

CIRCLET_INLINE Ints rounded_mean(Ints sum, Index count) {
  Reals halves[2];
  to_reals((sum < 0 ? -sum : sum) + static_cast<std::int32_t>(count / 2), halves);
  CIRCLET_UNROLL for (Reals& half : halves) half /= static_cast<double>(count);
  const Ints size = truncated(halves, 0x1p20);
  return sum < 0 ? -size : size;
}

void pool_row(const Window& given, Index row, bool averages, const void* image, Stored stored, void* out) {
  const Window window = given;
  const Taps rows = taps_at(window.rows, row);
  with_type(stored.type, [&]<typename T>(T) CIRCLET_LAMBDA {
    for (Index x = 0; x < window.columns.output; ++x) {
      const Taps columns = taps_at(window.columns, x);
      for_each_vector(window.channels, [&](Index c, auto lanes) CIRCLET_LAMBDA {
        Ints result = Ints{} + (averages ? 0 : stored.low);
        for_each_tap(window, rows, columns, [&](Index, Index pixel) CIRCLET_LAMBDA {
          const Ints input = load_widened(static_cast<const T*>(image) + pixel + c, lanes);
          result = averages ? result + input : input > result ? input : result;
        });
        if (averages) result = rounded_mean(result, (rows.end - rows.first) * (columns.end - columns.first));
        store_narrowed(static_cast<T*>(out) + x * window.channels + c, limited(result, stored.low, stored.high), lanes);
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
#if defined(CIRCLET_HAS_QUADS)
  install_tiles<add_quad_products>(table.multiply_quads);
#endif
  table.signed_quads = kSignedQuads;
  table.requantize = requantize;
  table.centre = centre;
  table.flip_bytes = flip_bytes;
  table.winograd_input = winograd_input;
  table.winograd_output = winograd_output;
  table.combine = combine;
  table.sum_columns = sum_columns;
  table.quantize = quantize;
  table.pool_row = pool_row;
}

}  // namespace circlet::fast::CIRCLET_ISA
