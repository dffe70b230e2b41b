#pragma once

#include "kernels/fast/loop_nest.h"
#include "runtime/core/parallel.h"

namespace circlet::fast {

// Copies between two strided layouts, which covers broadcast, transpose, slice, fill, pad and concatenation. Exact.
class Copy {
 public:
  // Strides count elements of `width` bytes: 1, 2, 4 or 8. The input's may be zero or negative.
  Copy(Sizes shape, Sizes in_strides, Sizes out_strides, Index width);

  // The two must not overlap.
  void run(const void* in, void* out, Parallel& parallel) const;

 private:
  enum class Method { kRuns, kRepeats, kTransposes, kElements };

  LoopNest nest_;
  Index width_;
  Method method_ = Method::kElements;
};

}  // namespace circlet::fast
