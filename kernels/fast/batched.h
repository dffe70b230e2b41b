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

// out[i] = softmax(scale * queries[i] * keys[i] + mask[i]) * values[i], a few rows at a time, so that the scores stay
// in the cache. It rounds as Product and softmax do, one after the other.
class Attention {
 public:
  struct Layout {
    Index queries = 1, keys = 1, depth = 1, value_depth = 1;
    // Rows are contiguous, but for `key` [depth, keys] and `value` [keys, value_depth].
    Matrices query, key, value, out;
    Matrices mask;  // No offsets where there is none.
    float scale = 1;
    bool zero_masked_rows = false;  // Otherwise a row that is all -infinity gives NaN.
  };

  explicit Attention(Layout layout);

  void run(const float* query, const float* key, const float* value, const float* mask, float* out, Scratch& scratch,
           Parallel& parallel) const;

 private:
  Layout layout_;
  Product scores_, mixture_;
};

}  // namespace circlet::fast
