#include "kernels/fast/copy.h"

#include <cstring>

#include "kernels/fast/loops.h"
#include "kernels/fast/walk.h"

namespace circlet::fast {
namespace {

constexpr std::size_t kOut = 0;
constexpr std::size_t kIn = 1;
constexpr Index kWord = sizeof(float);

template <Index kWidth>
void repeat_elements(const char* in, Index in_stride, char* out, Index out_stride, Index rows, Index columns) {
  constexpr Index kPiece = 32;
  const Index bytes = columns * kWidth;
  for (Index row = 0; row < rows; ++row, in += in_stride, out += out_stride) {
    char piece[kPiece];
    for (Index i = 0; i < kPiece; i += kWidth) std::memcpy(piece + i, in, kWidth);
    Index i = 0;
    for (; i + kPiece <= bytes; i += kPiece) std::memcpy(out + i, piece, kPiece);
    for (; i < bytes; i += kWidth) std::memcpy(out + i, piece, kWidth);
  }
}

using Pair = std::array<Index, 2>;  // Of rows, and of columns.

// A few columns, such as an image's colours, are copied one after another.
void copy_elements(const Loops& table, const char* in, Pair in_strides, char* out, Pair out_strides, Pair counts,
                   Index width) {
  const std::size_t outer = counts[1] <= 4 && counts[0] > counts[1] ? 1 : 0, inner = 1 - outer;
  for (Index i = 0; i < counts[outer]; ++i) {
    table.copy_rows(in + i * in_strides[outer], in_strides[inner], out + i * out_strides[outer], out_strides[inner],
                    counts[inner], width);
  }
}

}  // namespace

Copy::Copy(Sizes shape, Sizes in_strides, Sizes out_strides, Index width)
    : nest_(shape, out_strides, in_strides), width_(width) {
  const LoopNest::Offsets steps = nest_.columns().strides;
  if (steps[kOut] != 1) return;
  if (steps[kIn] == 1) {
    method_ = Method::kRuns;
  } else if (steps[kIn] == 0) {
    method_ = Method::kRepeats;
  } else if (width == kWord) {
    const auto last = nest_.axes.end() - 1;
    const auto dense = std::find_if(nest_.axes.begin(), last, [](const auto& axis) { return axis.strides[kIn] == 1; });
    if (dense == last) return;
    std::rotate(dense, dense + 1, last);
    method_ = Method::kTransposes;
  }
}

void Copy::run(const void* in, void* out, Parallel& parallel) const {
  const Loops& table = loops();
  const LoopNest::Offsets strides = nest_.rows().strides;
  const LoopNest::Offsets steps = nest_.columns().strides;
  const Index in_stride = strides[kIn] * width_;
  const Index out_stride = strides[kOut] * width_;
  for_each_block(nest_, parallel, [&](const LoopNest::Offsets& offsets, Index rows, Index columns) {
    const char* from = static_cast<const char*>(in) + offsets[kIn] * width_;
    char* to = static_cast<char*>(out) + offsets[kOut] * width_;
    switch (method_) {
      case Method::kRuns:
        return table.copy_rows(from, in_stride, to, out_stride, rows, columns * width_);
      case Method::kRepeats:
        if (width_ == 1) return repeat_elements<1>(from, in_stride, to, out_stride, rows, columns);
        if (width_ == 2) return repeat_elements<2>(from, in_stride, to, out_stride, rows, columns);
        if (width_ == 8) return repeat_elements<8>(from, in_stride, to, out_stride, rows, columns);
        return table.repeat_words(reinterpret_cast<const float*>(from), strides[kIn], reinterpret_cast<float*>(to),
                                  strides[kOut], rows, columns);
      case Method::kTransposes:
        return table.transpose_words(reinterpret_cast<const float*>(from), steps[kIn], reinterpret_cast<float*>(to),
                                     strides[kOut], /*rows=*/columns, /*columns=*/rows);
      case Method::kElements:
        return copy_elements(table, from, {in_stride, steps[kIn] * width_}, to, {out_stride, steps[kOut] * width_},
                             {rows, columns}, width_);
    }
  });
}

}  // namespace circlet::fast
