#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/fast/types.h"

namespace circlet::fast {

using Sizes = std::span<const std::int64_t>;

// The axes over which a result and up to two operands are walked together, merged where their strides allow.
struct LoopNest {
  using Offsets = std::array<Index, 3>;  // The result's, then the operands'.
  struct Axis {
    Index size = 1;
    Offsets strides{};
  };

  // `second` may be empty. There are always at least two axes.
  LoopNest(Sizes shape, Sizes result, Sizes first, Sizes second = {});

  const Axis& rows() const { return axes[axes.size() - 2]; }
  const Axis& columns() const { return axes.back(); }

  std::vector<Axis> axes;
  Index elements = 1;
};

}  // namespace circlet::fast
