#include "kernels/fast/elementwise.h"

#include "kernels/fast/loops.h"
#include "kernels/fast/walk.h"

namespace circlet::fast {
namespace {

// Threads part at a cache line.
template <typename Body>
void for_each_span(Parallel& parallel, Index count, Index cost, const Body& body) {
  constexpr Index kUnit = kCacheLine / sizeof(float);
  for_each_run(parallel, divide_up(count, kUnit), kUnit * cost,
               [&](Index first, Index end) { body(first * kUnit, std::min(count, end * kUnit) - first * kUnit); });
}

}  // namespace

void map(Unary function, const float* in, float* out, Index count, Parallel& parallel) {
  for_each_span(parallel, count, function >= Unary::kExp ? 2 : 1,
                [&](Index first, Index span) { loops().map(function, in + first, out + first, 0, 1, span); });
}

void clamp(Clamp limits, const float* in, float* out, Index count, Parallel& parallel) {
  for_each_span(parallel, count, 1,
                [&](Index first, Index span) { loops().clamp(limits, in + first, out + first, span); });
}

void widen(Half half, const void* in, float* out, Index count, Parallel& parallel) {
  for_each_span(parallel, count, 1, [&](Index first, Index span) {
    loops().widen[static_cast<int>(half)](static_cast<const std::uint16_t*>(in) + first, out + first, span);
  });
}

void narrow(Half half, const float* in, void* out, Index count, Parallel& parallel) {
  for_each_span(parallel, count, 1, [&](Index first, Index span) {
    loops().narrow[static_cast<int>(half)](in + first, static_cast<std::uint16_t*>(out) + first, span);
  });
}

Combine::Combine(Binary operation, Sizes shape, Sizes left_strides, Sizes right_strides, Sizes out_strides, Clamp clamp)
    : operation_(operation), nest_(shape, out_strides, left_strides, right_strides), clamp_(clamp) {}

void Combine::run(const float* left, const float* right, float* out, Parallel& parallel) const {
  const Loops& table = loops();
  const LoopNest::Offsets strides = nest_.rows().strides;
  const LoopNest::Offsets steps = nest_.columns().strides;
  const bool direct = steps[0] == 1 && (steps[1] | steps[2]) == 1;
  for_each_block(nest_, parallel, [&](const LoopNest::Offsets& offsets, Index rows, Index columns) {
    if (!direct) return run_staged(left + offsets[1], right + offsets[2], out + offsets[0], rows, columns);
    table.combine(operation_, {left + offsets[1], strides[1], steps[1]}, {right + offsets[2], strides[2], steps[2]},
                  clamp_, out + offsets[0], strides[0], rows, columns);
  });
}

// Rows that are not contiguous pass through a buffer.
void Combine::run_staged(const float* left, const float* right, float* out, Index rows, Index columns) const {
  constexpr Index kStage = 256;
  const LoopNest::Offsets strides = nest_.rows().strides;
  const LoopNest::Offsets steps = nest_.columns().strides;
  float a[kStage];
  float b[kStage];
  for (Index row = 0; row < rows; ++row) {
    for (Index first = 0; first < columns; first += kStage) {
      const Index count = std::min(kStage, columns - first);
      for (Index i = 0; i < count; ++i) {
        a[i] = left[row * strides[1] + (first + i) * steps[1]];
        b[i] = right[row * strides[2] + (first + i) * steps[2]];
      }
      loops().combine(operation_, {a, 0, 1}, {b, 0, 1}, clamp_, a, 0, 1, count);
      for (Index i = 0; i < count; ++i) out[row * strides[0] + (first + i) * steps[0]] = a[i];
    }
  }
}

}  // namespace circlet::fast
