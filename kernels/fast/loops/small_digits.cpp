// Multiplies small integer weights by a vector with the processor's dot products of bytes, one digit at a time.

#include "kernels/fast/loops/install.h"
#include "kernels/fast/simd/functions.h"
#include "kernels/fast/simd/quads.h"

namespace circlet::fast::CIRCLET_ISA {

#if defined(CIRCLET_HAS_OCTETS)

namespace {

using enum SmallType;

constexpr int kVectors = kSmallBlock / kLanes;
// Vectors of rows that share each load of the digits, and whose sums do not wait for each other.
constexpr int kGroups = 2;

template <SmallType kType>
constexpr bool kHasNibbles = kType == kInt4 || kType == kGgmlQ4;
// What is added to each weight, for the dot product to take it.
template <SmallType kType>
constexpr std::uint32_t kLift = kHasNibbles<kType> ? 8
                                : kSignedQuads     ? 0
                                                   : 128;

CIRCLET_INLINE Ints add_digit(Ints low, Ints high, const DigitBlock& block, int digit, Ints sum) {
  return add_octets(low, repeat_piece(block.digits[digit]), high, repeat_piece(block.digits[digit] + 16), sum);
}

CIRCLET_INLINE Ints next_place(Ints sum) { return as_ints(as_words(sum) << 8); }

// Writes the digits of `x`, whose largest magnitude is given, and leaves in `x` what they miss.
template <SmallType kType>
CIRCLET_INLINE void write_digits(Vec (&x)[kVectors], float largest, DigitBlock& block) {
  // Three signed bytes reach to within 1% of 2^23.
  const Ints power = bits_of(splat(largest > 0 ? largest * 1.01F : 1)) & 0x7F800000;
  const Vec unit = from_bits(power - (22 << 23)), inverse = from_bits((254 << 23) - bits_of(unit));
  block.unit = unit[0];
  CIRCLET_UNROLL for (int v = 0; v < kVectors; ++v) {
    const Vec whole = nearest_whole(x[v] * inverse);
    x[v] -= whole * unit;
    const Ints lifted = __builtin_convertvector(whole, Ints) + 0x808080;
    CIRCLET_UNROLL for (int digit = 0; digit < 3; ++digit)
        store_narrowed(block.digits[digit] + v * kLanes, (lifted >> (16 - 8 * digit) & 255) - 128, Whole{});
  }
  const Ints lift = as_ints(Words{} + kLift<kType> * 0x01010101U);
  const Ints top = add_digit(lift, lift, block, 0, Ints{});
  const Ints rest = add_digit(lift, lift, block, 2, next_place(add_digit(lift, lift, block, 1, Ints{})));
  const Ints excess[2] = {-top, kHasNibbles<kType> ? -rest - top * 65536 : -rest};
  CIRCLET_UNROLL for (int i = 0; i < 2; ++i) __builtin_memcpy(block.offsets[i], &excess[i], sizeof block.offsets[i]);
}

// Whether at least half of the elements that are not zero lie below `limit`.
CIRCLET_INLINE bool mostly_below(const Vec (&x)[kVectors], float limit) {
  Vec balance{};
  CIRCLET_UNROLL for (const Vec& part : x) balance += part == 0                 ? Vec{}
                                                      : magnitude(part) < limit ? splat(1)
                                                                                : splat(-1);
  return limit > 0 && sum_of_lanes(balance) >= 0;
}

CIRCLET_INLINE float largest_of(const Vec (&x)[kVectors]) {
  Vec largest{};
  CIRCLET_UNROLL for (const Vec& part : x) largest = part != part ? splat(kInfinity) : larger(largest, magnitude(part));
  return largest_lane(largest);
}

template <SmallType kType>
Index to_digits(const SmallMatrix& matrix, const float* vector, DigitBlock* blocks) {
  DigitBlock* next = blocks;
  for (std::int32_t k = 0, group = 0; k < matrix.depth; k += kSmallBlock) {
    if (k == (group + 1) * matrix.group) ++group;
    // A block is met in two halves. Those of int4 are the even and the odd elements.
    float parted[kSmallBlock];
    for (int i = 0; kType == kInt4 && i < 16; ++i)
      parted[i] = vector[k + 2 * i], parted[16 + i] = vector[k + 2 * i + 1];
    Vec x[kVectors];
    CIRCLET_UNROLL for (int v = 0; v < kVectors; ++v) x[v] = load((kType == kInt4 ? parted : vector + k) + v * kLanes);
    const float largest = largest_of(x);
    if (largest != 0 && !(largest > 0x1p-60F && largest < 0x1p60F)) return 0;
    const bool is_lopsided = mostly_below(x, largest * 0x1p-6F);
    if (is_lopsided && mostly_below(x, largest * 0x1p-28F)) return 0;
    for (int pass = 0; pass <= is_lopsided; ++pass, ++next) {
      write_digits<kType>(x, pass == 0 ? largest : next[-1].unit / 2, *next);
      next->at = static_cast<std::int32_t>(k / kSmallBlock * kSmallBlockBytes[static_cast<int>(kType)]);
      next->group = group;
    }
  }
  return next - blocks;
}

// The sums of one block in each of kPieces rows, before the rows' scales and the block's unit.
template <SmallType kType>
CIRCLET_INLINE Vec sum_block(const std::uint8_t* const* rows, Index at, const DigitBlock& block) {
  constexpr std::uint32_t kFlip = kType == kGgmlQ4 ? 0 : kType == kInt4 ? 0x88888888U : kLift<kType> * 0x01010101U;
  const Words first = as_words(load_pieces(rows, at)) ^ kFlip;
  if constexpr (kHasNibbles<kType>) {
    const Ints low = as_ints(first & 0x0F0F0F0FU), high = as_ints(first >> 4 & 0x0F0F0F0FU);
    Ints sum = next_place(add_digit(low, high, block, 0, Ints{}));
    sum = next_place(add_digit(low, high, block, 1, sum));
    return __builtin_convertvector(add_digit(low, high, block, 2, sum) + repeat_piece(block.offsets[1]), Vec);
  } else {  // All three places together would overflow.
    const Ints low = as_ints(first), high = as_ints(as_words(load_pieces(rows, at + 16)) ^ kFlip);
    const Ints top = add_digit(low, high, block, 0, repeat_piece(block.offsets[0]));
    Ints rest = next_place(add_digit(low, high, block, 1, Ints{}));
    rest = add_digit(low, high, block, 2, rest) + repeat_piece(block.offsets[1]);
    return multiply_add(__builtin_convertvector(top, Vec), splat(65536), __builtin_convertvector(rest, Vec));
  }
}

template <SmallType kType>
void multiply_digits(const SmallMatrix& matrix, Index first, Index count, const DigitBlock* blocks, Index block_count,
                     float* out) {
  constexpr bool kIsGgml = kType == kGgmlQ8 || kType == kGgmlQ4;
  constexpr Index kRows = kGroups * kPieces, kBytes = kSmallBlockBytes[static_cast<int>(kType)];
  const Index row_bytes = matrix.depth / kSmallBlock * kBytes;
  for (const Index end = first + count; first < end; first += kRows, out += kRows) {
    const std::uint8_t* rows[kRows];
    const float* scales[kRows];
    CIRCLET_UNROLL for (Index r = 0; r < kRows; ++r) {
      rows[r] = matrix.bytes + least(first + r, end - 1) * row_bytes;
      scales[r] = matrix.scales + (kIsGgml ? 0 : least(first + r, end - 1) * matrix.scales_per_row);
    }
    const std::uint8_t* ahead = rows[0] + most(kRows * row_bytes, 4096);
    Vec sums[kGroups] = {};
    for (const DigitBlock* block = blocks; block != blocks + block_count; ++block) {
      const Index at = block->at;
      CIRCLET_UNROLL for (Index line = 0; line < kRows * kBytes; line += 64)
          __builtin_prefetch(ahead + kRows * at + line);
      CIRCLET_UNROLL for (int g = 0; g < kGroups; ++g) {
        const Vec sum = sum_block<kType>(rows + g * kPieces, at + (kIsGgml ? 2 : 0), *block) * block->unit;
        const Vec scale =
            kIsGgml ? spread_float16(rows + g * kPieces, at) : spread_floats(scales + g * kPieces, block->group);
        sums[g] = multiply_add(sum, scale, sums[g]);
      }
    }
    float lanes[4 * kRows];
    CIRCLET_UNROLL for (int g = 0; g < kGroups; ++g) store(lanes + g * kLanes, sums[g]);
    for (Index r = 0; r < least(kRows, end - first); ++r)
      out[r] = (lanes[4 * r] + lanes[4 * r + 1]) + (lanes[4 * r + 2] + lanes[4 * r + 3]);
  }
}

template <SmallType kType>
void install_type(Loops& table) {
  table.small[static_cast<int>(kType)].to_digits = to_digits<kType>;
  table.small[static_cast<int>(kType)].multiply_digits = multiply_digits<kType>;
}

}  // namespace

#endif

void install_small_digits([[maybe_unused]] Loops& table) {
#if defined(CIRCLET_HAS_OCTETS)
  install_type<kInt4>(table);
  install_type<kGgmlQ4>(table);
#endif
#if defined(CIRCLET_HAS_QUADS)
  install_type<kInt8>(table);
  install_type<kGgmlQ8>(table);
#endif
}

}  // namespace circlet::fast::CIRCLET_ISA
