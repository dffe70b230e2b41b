// Reads small weights where they lie, a block of 32 at a time.

#include "kernels/fast/loops/install.h"
#include "kernels/fast/simd/halves.h"

namespace circlet::fast::CIRCLET_ISA {
namespace {

using enum SmallType;

constexpr int kVectors = kSmallBlock / kLanes;
// Rows that share each load of the vector, and whose sums do not wait for each other.
constexpr int kRowsAtOnce = 4;

template <SmallType kType>
constexpr bool kIsHalf = kType == kFloat16 || kType == kBFloat16;
template <SmallType kType>
constexpr bool kIsGgml = kType == kGgmlQ8 || kType == kGgmlQ4;

CIRCLET_INLINE Vec to_floats(Ints x) { return __builtin_convertvector(x, Vec); }

// Nibbles `first` to `first + kLanes` of a block, each at the top of its lane.
CIRCLET_INLINE Words raised_nibbles(const std::uint8_t* block, int first) {
  const std::uint8_t* word = block + first / 8 * 4;
  const Words places = as_words(lane_numbers() + first) % 8;
  Words words = Words{} + unaligned<std::uint32_t>(word);
  if constexpr (kLanes > 8) words = lane_numbers() < 8 ? words : Words{} + unaligned<std::uint32_t>(word + 4);
  return words << (28 - 4 * places);
}

// A block's elements before their scale and zero point.
template <SmallType kType>
CIRCLET_INLINE void read_codes(const std::uint8_t* block, Vec (&codes)[kVectors]) {
  if constexpr (kType == kGgmlQ4) {
    CIRCLET_UNROLL for (int v = 0; v < kVectors / 2; ++v) {
      const Ints pairs = load_widened(block + 2 + v * kLanes, Whole{});
      codes[v] = to_floats((pairs & 15) - 8);
      codes[v + kVectors / 2] = to_floats((pairs >> 4) - 8);
    }
    return;
  }
  const auto* signed_codes = reinterpret_cast<const std::int8_t*>(block) + (kType == kGgmlQ8 ? 2 : 0);
  CIRCLET_UNROLL for (int v = 0; v < kVectors; ++v) {
    const int first = v * kLanes;
    if constexpr (kType == kFloat16) codes[v] = load_float16(block + 2 * first);
    if constexpr (kType == kBFloat16) codes[v] = load_bfloat16(block + 2 * first);
    if constexpr (kType == kInt8 || kType == kGgmlQ8) codes[v] = to_floats(load_widened(signed_codes + first, Whole{}));
    if constexpr (kType == kUInt8) codes[v] = to_floats(load_widened(block + first, Whole{}));
    if constexpr (kType == kInt4) codes[v] = to_floats(as_ints(raised_nibbles(block, first)) >> 28);
    if constexpr (kType == kUInt4) codes[v] = to_floats(as_ints(raised_nibbles(block, first) >> 28U));
  }
}

// Calls use(r, k, codes, scale) for each block of `kRows` rows. Its elements, from k on, are codes * scale.
template <SmallType kType, bool kHasZeroPoints, int kRows, typename Use>
CIRCLET_INLINE void for_each_block(const SmallMatrix& matrix, Index first, Use use) {
  constexpr Index kBytes = kSmallBlockBytes[static_cast<int>(kType)];
  const Index row_bytes = matrix.depth / kSmallBlock * kBytes;
  const std::uint8_t* blocks = matrix.bytes + first * row_bytes;
  const std::uint8_t* ahead = blocks + 2 * kRows * row_bytes;
  for (Index k = 0, group = first * matrix.scales_per_row; k < matrix.depth; ++group) {
    for (const Index end = k + matrix.group; k < end; k += kSmallBlock, blocks += kBytes, ahead += kRows * kBytes) {
      CIRCLET_UNROLL for (Index line = 0; line < kRows * kBytes; line += 64) __builtin_prefetch(ahead + line);
      CIRCLET_UNROLL for (int r = 0; r < kRows; ++r) {
        const std::uint8_t* block = blocks + r * row_bytes;
        const Index own = group + r * matrix.scales_per_row;
        Vec codes[kVectors];
        read_codes<kType>(block, codes);
        if constexpr (kHasZeroPoints) {
          CIRCLET_UNROLL for (Vec& code : codes) code -= matrix.zero_points[own];
        }
        use(r, k, codes, kIsHalf<kType> ? splat(1) : kIsGgml<kType> ? splat_float16(block) : splat(matrix.scales[own]));
      }
    }
  }
}

template <SmallType kType, bool kHasZeroPoints>
void decode_rows(const SmallMatrix& matrix, Index first, Index count, float* out) {
  for (Index row = first; row < first + count; ++row, out += matrix.depth) {
    for_each_block<kType, kHasZeroPoints, 1>(
        matrix, row, [&](int, Index k, const Vec(&codes)[kVectors], Vec scale) CIRCLET_LAMBDA {
          CIRCLET_UNROLL for (int v = 0; v < kVectors; ++v) store(out + k + v * kLanes, codes[v] * scale);
        });
  }
}

template <SmallType kType, bool kHasZeroPoints, int kRows>
CIRCLET_INLINE void multiply_together(const SmallMatrix& matrix, Index first, const float* vector, float* out) {
  Vec sums[kRows] = {};
  for_each_block<kType, kHasZeroPoints, kRows>(
      matrix, first, [&](int r, Index k, const Vec(&codes)[kVectors], Vec scale) CIRCLET_LAMBDA {
        Vec sum = codes[0] * load(vector + k);
        CIRCLET_UNROLL for (int v = 1; v < kVectors; ++v) sum =
            multiply_add(codes[v], load(vector + k + v * kLanes), sum);
        sums[r] = multiply_add(sum, scale, sums[r]);
      });
  CIRCLET_UNROLL for (int r = 0; r < kRows; ++r) out[r] = sum_of_lanes(sums[r]);
}

template <SmallType kType, bool kHasZeroPoints>
void multiply_rows(const SmallMatrix& matrix, Index first, Index count, const float* vector, float* out) {
  Index row = 0;
  for (; row + kRowsAtOnce <= count; row += kRowsAtOnce) {
    multiply_together<kType, kHasZeroPoints, kRowsAtOnce>(matrix, first + row, vector, out + row);
  }
  for (; row < count; ++row) multiply_together<kType, kHasZeroPoints, 1>(matrix, first + row, vector, out + row);
}

template <SmallType kType>
void install_type(Loops& table) {
  static constexpr bool kMayHaveZeroPoints = !kIsHalf<kType> && !kIsGgml<kType>;
  SmallLoops& loops = table.small[static_cast<int>(kType)];
  loops.decode = [](const SmallMatrix& matrix, Index first, Index count, float* out) {
    (matrix.zero_points != nullptr ? decode_rows<kType, kMayHaveZeroPoints> : decode_rows<kType, false>)(matrix, first,
                                                                                                         count, out);
  };
  loops.multiply = [](const SmallMatrix& matrix, Index first, Index count, const float* vector, float* out) {
    (matrix.zero_points != nullptr ? multiply_rows<kType, kMayHaveZeroPoints>
                                   : multiply_rows<kType, false>)(matrix, first, count, vector, out);
  };
}

}  // namespace

void install_small_weights(Loops& table) {
  install_type<kFloat16>(table);
  install_type<kBFloat16>(table);
  install_type<kInt8>(table);
  install_type<kUInt8>(table);
  install_type<kInt4>(table);
  install_type<kUInt4>(table);
  install_type<kGgmlQ8>(table);
  install_type<kGgmlQ4>(table);
}

}  // namespace circlet::fast::CIRCLET_ISA
