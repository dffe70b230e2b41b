#pragma once

#include "kernels/fast/loop_nest.h"
#include "runtime/core/parallel.h"

// types.h states the error of each function. A result may take the place of an operand that is laid out as it is.
namespace circlet::fast {

void map(Unary function, const float* in, float* out, Index count, Parallel& parallel);
void clamp(Clamp limits, const float* in, float* out, Index count, Parallel& parallel);

// From half precision, which is exact, and to the nearest value of it.
void widen(Half half, const void* in, float* out, Index count, Parallel& parallel);
void narrow(Half half, const float* in, void* out, Index count, Parallel& parallel);

// A binary operation on strided operands, which broadcast where a stride is zero.
class Combine {
 public:
  Combine(Binary operation, Sizes shape, Sizes left_strides, Sizes right_strides, Sizes out_strides, Clamp clamp = {});

  void run(const float* left, const float* right, float* out, Parallel& parallel) const;

 private:
  void run_staged(const float* left, const float* right, float* out, Index rows, Index columns) const;

  Binary operation_;
  LoopNest nest_;
  Clamp clamp_;
};

}  // namespace circlet::fast
