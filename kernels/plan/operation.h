#pragma once

#include <variant>
#include <vector>

#include "kernels/fast/cells.h"
#include "kernels/fast/image.h"
#include "kernels/fast/integer_convolution.h"
#include "kernels/fast/masks.h"
#include "kernels/fast/recurrence.h"
#include "runtime/ir/graph.h"

// What nodes of either dialect are read as. Each comment lists the operands; those in brackets may be kNoValue.
namespace circlet::plan {

struct Program;

// The node runs on its reference kernel.
struct Reference {};
// The node's results are known while planning.
struct Folded {};
// Another operation does the work.
struct Absorbed {};

// x, seen as `as`, rearranged, and then reshaped to the result's shape.
struct View {
  enum class Kind { kReshape, kPermute, kBroadcast, kSlice };
  Kind kind = Kind::kReshape;
  Shape as;
  Shape sizes;  // For a permutation, the order of the axes.
  Shape starts, steps;
};

// x. The operation's Finish is all that it does.
struct Map {};
// left, right
struct Combine {
  fast::Binary operation;
};
// left, right: int32 or int64
struct CombineWhole {
  fast::Binary operation;
};
// bases, exponents
struct Power {};
// x as [outer, size, inner], indices
struct Gather {
  std::int64_t outer, size, inner;
  bool wraps;
};
// x, indices of the result's shape
struct GatherElements {
  std::size_t axis;
};
// x or the updates, rows of coordinates into the first `axes` axes
struct MoveSlices {
  std::size_t axes;
  bool scatters;
};
// base, updates, indices: a Gather from the first two, joined along its axis, that keeps the base's shape
struct UpdateRows {
  std::int64_t outer, size, added, inner;
};
// base, updates, the corner of the block that they replace
struct UpdateBlock {};
// x, one element to pad with
struct Pad {
  Shape before;
};
// x. A border starts `gap` elements in from the edge, and runs inwards.
struct MirrorPad {
  Shape before;
  std::int64_t gap;
};
// the pieces
struct Concatenate {
  std::size_t axis;
};
// x. On bools, the maximum and the minimum stand for "any" and "all".
struct Reduce {
  fast::Reduction reduction;
  std::vector<bool> reduced;
};
// x, along its last axis
struct Softmax {
  float scale;
};
// x, (gamma), (beta), and for kBatch the means and the variances
struct Normalize {
  enum class Kind { kLayer, kRootMeanSquare, kInstancePlanar, kInstanceInterleaved, kBatch, kLength };
  Kind kind;
  double epsilon;
  std::int64_t parameters;  // How many gammas there are: a row's length, or the channels.
};
// x, weights as [columns, depth], (bias)
struct Linear {};
// left, right
struct MatrixProduct {
  bool transpose_left, transpose_right;
};
// query, key, value, (mask)
struct Attention {
  float scale;
  bool transpose_key;
  bool zero_masked_rows;
  // Where neighbouring heads share their keys and values: the shapes of those, with an axis of 1 after the heads'.
  Shape shared_keys, shared_values;
};
// x, cosines, sines
struct Rotate {};
// x, constant filter, (bias). A planar one has NCHW images and an OIHW filter.
struct Convolve {
  fast::Window window;
  std::int64_t groups;
  bool planar;
  bool filter_by_tap;  // [1, height, width, outputs], as Circle's depthwise filters are.
};
// x, constant filter, (bias). The window is that of the convolution from the result back to x.
struct ConvolveTransposed {
  fast::Window window;
};
// x
struct Pool {
  fast::Pooling pooling;
  fast::Window window;
  bool planar;
};
// x
struct Bilinear {
  std::vector<fast::Between> rows, columns;
};
// x
struct Convert {};
// left, right
struct Compare {
  fast::Predicate predicate;
};
// condition, chosen, otherwise
struct Select {};

// x. The further result is the places.
struct TopK {};
// x, constant weights for it and for the state, (a bias for each), the hidden state, and an LSTM's memory.
// An LSTM gives all its steps, and its two states as further results. A GRU gives its last state.
struct Recur {
  fast::Recurrence::Layer layer;
};
// x, the output state, and the memory, which are also its further results
struct RecurInGeneral {
  fast::GeneralLstm::Layer layer;
};
// x, and the memory, which is also its further result
struct FilterInTime {
  fast::Svdf::Layer layer;
};
// the condition, and the subgraphs' inputs
struct Branch {
  std::shared_ptr<const Program> chosen, otherwise;
};
// what is carried
struct Loop {
  std::shared_ptr<const Program> condition, body;
};

// x, constant weights. The layer holds all but the weights, which are centred when they are packed.
struct IntegerConvolve {
  fast::IntegerLayer layer;
  std::vector<std::int64_t> weight_zero_points;  // For each output channel.
  bool depthwise;
};
// left, right
struct IntegerCombine {
  fast::IntegerBinary binary;
};
// left, right
struct IntegerMatrixProduct {
  MatrixProduct transposes;
  fast::Stored left, right, out;
  double factor;
};
// x
struct IntegerPool {
  fast::Window window;
  fast::Stored stored;
  bool averages;
};
// x
struct IntegerSum {
  std::int64_t outer, count, inner;
  fast::Stored from, to;
  fast::FixedPoint factor;
};
// x
struct Quantize {
  float scale;
  fast::Stored stored;
};
// x
struct IntegerSoftmax {
  fast::Stored in;
  double step;
  fast::Stored out;
};
// x, to another grid, whose elements are signed or have one byte
struct Requantize {
  fast::Stored from;
  fast::FixedPoint factor;
  std::int64_t zero_point;
};
// x, a constant table with an entry for each of its bit patterns
struct LookUp {};

// function(clamp(result + addend)) * factor
struct Finish {
  ValueId addend = kNoValue;
  fast::Clamp clamp;
  fast::Unary function = fast::Unary::kIdentity;
  ValueId factor = kNoValue;

  bool clamps() const { return clamp.low != -fast::kInfinity || clamp.high != fast::kInfinity; }
  bool activates() const { return clamps() || function != fast::Unary::kIdentity || factor != kNoValue; }
  bool is_empty() const { return addend == kNoValue && !activates(); }
};

struct Operation {
  using Work = std::variant<Reference, Folded, Absorbed, View, Map, Combine, CombineWhole, Power, Gather,
                            GatherElements, Pad, MirrorPad, Concatenate, Reduce, Softmax, Normalize, Linear,
                            MatrixProduct, Attention, Convolve, ConvolveTransposed, Pool, Bilinear, Convert, Compare,
                            Select, IntegerConvolve, IntegerCombine, IntegerMatrixProduct, IntegerPool, IntegerSum,
                            IntegerSoftmax, Quantize, Requantize, LookUp, UpdateRows, UpdateBlock, Rotate, MoveSlices,
                            TopK, Recur, RecurInGeneral, FilterInTime, Branch, Loop>;

  template <typename T>
  T* as() {
    return std::get_if<T>(&work);
  }
  template <typename T>
  const T* as() const {
    return std::get_if<T>(&work);
  }
  // The operands that are present, those of the Finish included.
  std::vector<ValueId> reads() const;

  bool calls_graphs() const { return as<Branch>() != nullptr || as<Loop>() != nullptr; }
  bool stands_alone() const { return widens || !further_types.empty() || calls_graphs(); }

  Work work;
  std::vector<ValueId> operands;
  TensorType type;  // As computed. `result` may be a reshape of that, after a permutation by `result_order`.
  Finish finish;
  ValueId result = kNoValue;  // Unused for Reference and Folded, whose results are their node's.
  Shape result_order;
  std::vector<std::size_t> nodes;
  // Counts the reference nodes before it that write in place. No read may move from one epoch to another.
  std::size_t epoch = 0;
  std::vector<TensorType> further_types;  // Of the node's results after the first, where one kernel makes them all.
  // Operands of half precision are widened first, and such a result is rounded last.
  bool widens = false;
};

}  // namespace circlet::plan
