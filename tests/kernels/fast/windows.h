#pragma once

#include "kernels/fast/types.h"

// Sliding windows by their definition.
namespace circlet::fast {

inline WindowAxis axis_of(Index input, Index size, Index stride, Index dilation, Index before, Index after) {
  return {input, (input + before + after - (size - 1) * dilation - 1) / stride + 1, size, stride, dilation, before};
}

inline Index pixels_in(const Window& w) { return w.batches * w.rows.input * w.columns.input; }
inline Index pixels_out(const Window& w) { return w.batches * w.rows.output * w.columns.output; }
inline Index taps_of(const Window& w) { return w.rows.size * w.columns.size; }

// The input pixel under one tap of an output pixel's window, or -1 for padding.
inline Index pixel_under(const Window& w, Index pixel, Index tap) {
  const Index line = pixel / w.columns.output;
  const Index y = line % w.rows.output * w.rows.stride + tap / w.columns.size * w.rows.dilation - w.rows.before;
  const Index x =
      pixel % w.columns.output * w.columns.stride + tap % w.columns.size * w.columns.dilation - w.columns.before;
  if (y < 0 || y >= w.rows.input || x < 0 || x >= w.columns.input) return -1;
  return (line / w.rows.output * w.rows.input + y) * w.columns.input + x;
}

}  // namespace circlet::fast
