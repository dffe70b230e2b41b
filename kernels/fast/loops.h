#pragma once

#include "kernels/fast/small_matrix.h"
#include "kernels/fast/types.h"

// The inner loops, as a table with one copy for each instruction set. Private to this room.
// Sources in loops/ call no inline function from outside their own namespace: the linker could pick their copy of it.
namespace circlet::fast {

inline constexpr int kMostTileRows = 8;
inline constexpr int kMostTileVectors = 3;

// Rows of contiguous elements, for the elementwise loops. A `step` of 0 repeats one element along each row.
struct Rows {
  const float* data;
  Index stride;
  Index step;
};

// A run of the summed axis that is contiguous in the left operand, from `offset` past the start of each row.
struct Segment {
  Index offset;
  Index depth;
};

// One register tile of a matrix product: out = clamp(left * panel + bias + partial + addend).
struct Tile {
  const float* const* left;  // The start of each row.
  const Segment* segments;
  Index segment_count;
  const float* panel;
  const char* prefetch;  // Moves on by `prefetch_step` bytes with each term.
  Index prefetch_step;
  Index columns;
  const float* bias;    // Optional.
  const float* addend;  // Optional.
  bool accumulate;      // Whether `out` holds a partial sum.
  Clamp clamp;
  float* out;
  Index out_stride;
};

// One Winograd tile of an image. Points outside [first, end) are padding, and `image` may only be read within them.
struct WinogradPatch {
  Index origin;  // Offset of the patch's corner from the image's start.
  Index row_stride;
  Index channels;
  Index first_row, end_row, first_column, end_column;
};

// y = (x - centre) * scale + shift
struct Affine {
  float centre;
  float scale;
  float shift;
};

// Sums of (x - pivot) and of its square.
struct Moments {
  double sum;
  double squares;
};

// A factor for each output channel. The arrays have room for two whole last vectors.
struct ChannelFactors {
  const std::int32_t* bias;
  const std::int32_t* mantissas;
  const std::int32_t* lefts;
  const std::int32_t* rights;
  const double* reals;  // If present these are used instead, and the product is rounded once.
  bool all_shift_down;  // Every factor shifts right by two bits or more.
};

// One line of the result of a depthwise convolution on 8-bit data. Each two vectors of channels share one of words.
struct DepthwiseLine {
  const std::int32_t* image;  // The first window.
  Index step, pixels, channels;
  const Index* taps;
  Index tap_count;
  // For each two vectors of channels and each tap: the first's weights in low halves, then the second's in high ones.
  const std::int32_t* filter;
};

// Integer products work on 4-byte words: pairs of int16, or quads of unsigned bytes times signed ones.
struct IntegerLoops {
  using TileLoop = void (*)(const Tile& tile);  // Writes whole vectors of int32 sums to `out`, and no more.
  TileLoop multiply_pairs[kMostTileRows][kMostTileVectors];
  TileLoop multiply_quads[kMostTileRows][kMostTileVectors];  // Null where the instruction set has none.
  bool signed_quads;                                         // Whether the left bytes are signed too.

  // To 8 bits. Rows of `sums` have room for a whole last vector.
  void (*requantize)(const std::int32_t* sums, Index sums_stride, Index rows, Index count,
                     const ChannelFactors& factors, Stored stored, void* out, Index out_stride);
  void (*centre)(const void* in, Stored stored, std::int16_t* out, Index count);
  void (*flip_bytes)(const void* in, std::uint8_t flip, std::uint8_t* out, Index count);
  // Stages pixels as depthwise_line reads them, as distances from the zero point.
  void (*pair_channels)(const void* in, Stored stored, Index pixels, Index channels, std::int32_t* out);
  void (*depthwise_line)(const DepthwiseLine& line, const ChannelFactors& factors, Stored stored, void* out);
  // F(2x2, 3x3) on one tile. Pixels and rows are whole vectors, and point p starts at p * point_stride. The input's
  // strides count words, and the output is the four pixels' sums, `count` apart.
  void (*winograd_input)(const float* image, Index row_stride, Index words, float* points, Index point_stride);
  void (*winograd_output)(const std::int32_t* points, Index point_stride, Index count, std::int32_t* sums);
  void (*combine)(const IntegerBinary& binary, const void* left, const void* right, void* out, Index count);
  void (*sum_columns)(const void* in, Stored from, Index rows, Index count, FixedPoint factor, Stored to, void* out);
  void (*quantize)(const float* in, float scale, Stored stored, void* out, Index count);
  void (*pool_row)(const Window& window, Index row, bool averages, const void* image, Stored stored, void* out);
};

struct Loops {
  Index lanes;
  Index tile_rows;
  Index tile_vectors;

  // Moving data. Sizes and strides are in bytes, but for the loops on 4-byte words.
  void (*copy_rows)(const char* in, Index in_stride, char* out, Index out_stride, Index rows, Index bytes);
  void (*repeat_words)(const float* in, Index in_stride, float* out, Index out_stride, Index rows, Index count);
  void (*transpose_words)(const float* in, Index in_stride, float* out, Index out_stride, Index rows, Index columns);
  // Stores indices as offsets from 0, a negative one counted from `wrap`. False if any falls outside [0, size).
  bool (*resolve_indices)(const void* indices, bool wide, Index count, Index wrap, Index size, std::uint32_t* out);
  void (*gather_rows)(const char* in, const std::uint32_t* indices, Index count, Index bytes, char* out);
  void (*gather_words)(const float* in, Index size, const std::uint32_t* indices, Index count, float* out,
                       Index out_stride, Index rows);

  void (*map)(Unary function, const float* in, float* out, Index stride, Index rows, Index count);
  void (*clamp)(Clamp clamp, const float* in, float* out, Index count);
  void (*combine)(Binary operation, const Rows& left, const Rows& right, Clamp clamp, float* out, Index out_stride,
                  Index rows, Index count);

  void (*widen[2])(const void* in, float* out, Index count);  // These two are indexed by Half.
  void (*narrow[2])(const float* in, void* out, Index count);

  float (*reduce_row)(Reduction reduction, const float* in, Index count);
  void (*reduce_columns)(Reduction reduction, const float* in, Index stride, Index rows, Index count, float* out);
  // softmax(in * scale + bias), bias being optional. A row of only -infinity gives zeros if `zero_masked`.
  void (*softmax_rows)(const float* in, const Rows& bias, float scale, bool zero_masked, float* out, Index stride,
                       Index rows, Index count);
  Moments (*row_moments)(const float* in, Index count, float pivot);
  void (*column_moments)(const float* in, Index stride, Index rows, Index count, const float* pivots, double* sums,
                         double* squares);
  // affine(in) * gamma + beta, either being optional. Meanwhile `next` is fetched into the cache.
  void (*normalize_row)(const float* in, Affine affine, const float* gamma, const float* beta, float* out, Index count,
                        const float* next);
  void (*normalize_columns)(const float* in, const float* centres, const float* scales, const float* shifts, float* out,
                            Index rows, Index count);

  void (*multiply_tile[kMostTileRows][kMostTileVectors])(const Tile& tile);
  // Indexed by tile size / 2 - 1. Point p of a transformed tile starts at p * point_stride.
  void (*winograd_input[2])(const float* image, const WinogradPatch& patch, float* points, Index point_stride);
  // False if any sum is not finite.
  bool (*winograd_output[2])(const float* points, Index point_stride, const WinogradPatch& patch, const float* bias,
                             const float* addend, Clamp clamp, float* image);

  // How many keys there are up to the last that a row of a mask shows. All of them, if it shows none.
  Index (*seen_keys)(const float* mask, Index count);
  // Rows of `scores` have room for a whole last vector.
  void (*score_keys)(const float* const* queries, Index rows, const Rows& keys, Index count, Index depth, float* scores,
                     Index stride);
  void (*mix_values)(const float* weights, Index stride, Index rows, const Rows& values, Index count, Index depth,
                     float* const* out);
  void (*rotate_rows)(const Rows& in, const float* cosines, const float* sines, Index table_stride, float* out,
                      Index out_stride, Index rows, Index half);

  // Each makes one output row of one image.
  void (*depthwise_row)(const Window& window, Index row, const float* image, const float* filter, const float* bias,
                        Clamp clamp, float* out);
  void (*pool_row)(const Window& window, Index row, Reduction reduction, const float* image, Clamp clamp, float* out);
  void (*blend_pixels)(const float* const corners[4], const float weights[4], float* out, Index channels);

  IntegerLoops integer;
  SmallLoops small[kSmallTypes];

  // Runs `rounds` rounds of independent multiply-adds, and returns how many operations that was.
  double (*spin_arithmetic)(Index rounds);
};

const Loops& loops();

}  // namespace circlet::fast
