#pragma once

#include <vector>

#include "kernels/fast/product.h"

// Products whose right operands are known only at run time.
namespace circlet::fast {

// Matrices of one shape within a tensor.
struct Matrices {
  std::vector<Index> offsets;
  Index row_stride = 0;
  Index column_stride = 1;

  MatrixView at(const float* data, Index i) const {
    return {data + offsets[static_cast<std::size_t>(i)], row_stride, column_stride};
  }
  Index count() const { return static_cast<Index>(offsets.size()); }
};

// out[i] = left[i] * right[i], within Product's bound. The left rows and the whole result are contiguous.
class BatchedProduct {
 public:
  BatchedProduct(Index rows, Index depth, Index columns, Matrices left, Matrices right);

  void run(const float* left, const float* right, float* out, Scratch& scratch, Parallel& parallel) const;

 private:
  Index rows_, columns_;
  Matrices left_, right_;
  Product product_;
};

}  // namespace circlet::fast
