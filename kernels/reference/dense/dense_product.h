#pragma once

#include <cstdint>

#include "runtime/core/parallel.h"

namespace circlet {

// A matrix in someone else's memory. Strides are in elements, and may be zero or negative.
struct DenseMatrix {
  DenseMatrix(const double* first, std::int64_t rows, std::int64_t columns, std::int64_t row_stride,
              std::int64_t column_stride = 1)
      : doubles(first), rows(rows), columns(columns), row_stride(row_stride), column_stride(column_stride) {}
  DenseMatrix(const float* first, std::int64_t rows, std::int64_t columns, std::int64_t row_stride,
              std::int64_t column_stride = 1)
      : floats(first), rows(rows), columns(columns), row_stride(row_stride), column_stride(column_stride) {}

  DenseMatrix transposed() const;

  const double* doubles = nullptr;
  const float* floats = nullptr;
  std::int64_t rows, columns, row_stride, column_stride;
};

enum class DenseUpdate { Overwrite, Accumulate };

// result[r * result_row_stride + c] = (or +=) the sum over k of left(r, k) * right(k, c), by Eigen's double GEMM.
// Float operands are widened a panel at a time. The bits do not depend on the number of workers.
void dense_product(const DenseMatrix& left, const DenseMatrix& right, double* result, std::int64_t result_row_stride,
                   DenseUpdate update = DenseUpdate::Overwrite, Parallel& parallel = Parallel::serial());

}  // namespace circlet
