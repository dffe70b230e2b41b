#pragma once

#include <memory>

#include "kernels/fast/product.h"
#include "kernels/fast/small_matrix.h"

namespace circlet::fast {

// out[rows, outputs] = epilogue(left[rows, depth] * weights[outputs, depth] + bias), straight from small weights, of
// which it keeps no copy. The error is within that of Product, and for a few rows on integer weights also this:
// each element of a row becomes an integer of 24 bits, which moves it by up to 2.1 u of the largest in its block of 32.
// A block in which half the elements are 64 times smaller than that takes 24 bits more.
class SmallProduct {
 public:
  explicit SmallProduct(const SmallMatrix& weights);

  // `bias` is optional.
  void run(const float* left, Index left_stride, Index rows, const float* bias, const Epilogue& epilogue, float* out,
           Scratch& scratch, Parallel& parallel) const;

 private:
  struct Job;

  void multiply_vectors(const Job& job, Scratch& scratch, Parallel& parallel) const;
  void finish_vectors(const Job& job, Index first, Index count) const;
  void multiply_strip(const Job& job, Index first, float* memory) const;

  const Loops* table_;
  SmallMatrix weights_;
  Product whole_strip_, last_strip_;
};

// out[i, :] = table[indices[i], :], decoded. Exact.
struct SmallGather {
  std::shared_ptr<const SmallMatrix> table;
  Index count = 0;
  bool wide_indices = false;  // int64 rather than int32.

  // As Gather::run, but that it has its operand already.
  [[nodiscard]] bool run(const void*, const void* indices, void* out, Parallel& parallel) const;
};

}  // namespace circlet::fast
