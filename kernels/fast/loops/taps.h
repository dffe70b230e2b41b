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

}  // namespace circlet::fast::CIRCLET_ISA
