#pragma once

#include "kernels/fast/simd/vector.h"

namespace circlet::fast::CIRCLET_ISA {

// The taps [first, end) of one window that fall inside the input. Tap t reads position origin + t * dilation.
struct Taps {
  Index origin;
  Index first;
  Index end;
};

CIRCLET_INLINE Taps taps_at(const WindowAxis& axis, Index output) {
  const Index origin = output * axis.stride - axis.before;
  if (axis.dilation == 1) return {origin, most(0, -origin), least(axis.size, axis.input - origin)};
  const auto taps_within = [&](Index distance) { return (most(0, distance) + axis.dilation - 1) / axis.dilation; };
  return {origin, taps_within(-origin), least(axis.size, taps_within(axis.input - origin))};
}

// Calls body(tap, offset) for each tap of a window inside the image, with the offset of its pixel.
template <typename Body>
CIRCLET_INLINE void for_each_tap(const Window& window, const Taps& rows, const Taps& columns, Body body) {
  for (Index y = rows.first; y < rows.end; ++y) {
    const Index line = (rows.origin + y * window.rows.dilation) * window.columns.input + columns.origin;
    for (Index x = columns.first; x < columns.end; ++x) {
      body(y * window.columns.size + x, (line + x * window.columns.dilation) * window.channels);
    }
  }
}

}  // namespace circlet::fast::CIRCLET_ISA
