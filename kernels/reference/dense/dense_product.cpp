#include "kernels/reference/dense/dense_product.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "kernels/reference/dense/panel_product.h"
#include "runtime/core/error.h"

namespace circlet {
namespace {

constexpr std::int64_t kTileRows = 384, kTileColumns = 192, kPanelDepth = 256;

using Multiply = void (*)(const dense::PanelProduct&);

Multiply choose_multiply() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) return dense::multiply_avx512;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return dense::multiply_avx2;
#endif
  return dense::multiply_baseline;
}

struct Block {
  std::int64_t row, rows, column, columns;
};

struct Panel {
  const double* first;
  std::int64_t stride;
};

template <typename Element>
void widen(const Element* first, const DenseMatrix& matrix, const Block& block, double* to) {
  for (std::int64_t row = 0; row < block.rows; ++row, to += block.columns) {
    const Element* from = first + row * matrix.row_stride;
    if (matrix.column_stride == 1) {
      std::copy_n(from, block.columns, to);
    } else {
      for (std::int64_t column = 0; column < block.columns; ++column) to[column] = from[column * matrix.column_stride];
    }
  }
}

// A block as row-major doubles: in place if it already is that, and otherwise in `scratch`.
Panel row_major_panel(const DenseMatrix& matrix, const Block& block, std::vector<double>& scratch) {
  const std::int64_t offset = block.row * matrix.row_stride + block.column * matrix.column_stride;
  if (matrix.doubles != nullptr && matrix.column_stride == 1 && matrix.row_stride >= block.columns) {
    return {matrix.doubles + offset, matrix.row_stride};
  }
  scratch.resize(std::max(scratch.size(), static_cast<std::size_t>(block.rows * block.columns)));
  if (matrix.doubles != nullptr) {
    widen(matrix.doubles + offset, matrix, block, scratch.data());
  } else {
    widen(matrix.floats + offset, matrix, block, scratch.data());
  }
  return {scratch.data(), block.columns};
}

std::int64_t pieces(std::int64_t size, std::int64_t piece) { return (size + piece - 1) / piece; }

}  // namespace

DenseMatrix DenseMatrix::transposed() const {
  DenseMatrix result = *this;
  std::swap(result.rows, result.columns);
  std::swap(result.row_stride, result.column_stride);
  return result;
}

void dense_product(const DenseMatrix& left, const DenseMatrix& right, double* result, std::int64_t result_row_stride,
                   DenseUpdate update, Parallel& parallel) {
  if (left.columns != right.rows) {
    fail(ErrorKind::Internal, "a matrix of {} columns cannot multiply one of {} rows", left.columns, right.rows);
  }
  static const Multiply multiply = choose_multiply();
  const bool right_is_row_major = std::abs(right.column_stride) <= std::abs(right.row_stride);
  const std::int64_t tiles_across = pieces(right.columns, kTileColumns);
  const auto tiles = static_cast<std::size_t>(pieces(left.rows, kTileRows) * tiles_across);

  parallel.for_each(tiles, [&](std::size_t tile, std::size_t) {
    thread_local std::vector<double> left_scratch, right_scratch;
    const std::int64_t row = static_cast<std::int64_t>(tile) / tiles_across * kTileRows;
    const std::int64_t column = static_cast<std::int64_t>(tile) % tiles_across * kTileColumns;
    const std::int64_t rows = std::min(kTileRows, left.rows - row);
    const std::int64_t columns = std::min(kTileColumns, right.columns - column);
    double* corner = result + row * result_row_stride + column;
    if (update == DenseUpdate::Overwrite) {
      for (std::int64_t r = 0; r < rows; ++r) std::fill_n(corner + r * result_row_stride, columns, 0.0);
    }
    for (std::int64_t k = 0; k < left.columns; k += kPanelDepth) {
      const std::int64_t depth = std::min(kPanelDepth, left.columns - k);
      const Panel a = row_major_panel(left, {row, rows, k, depth}, left_scratch);
      const Panel b = right_is_row_major
                          ? row_major_panel(right, {k, depth, column, columns}, right_scratch)
                          : row_major_panel(right.transposed(), {column, columns, k, depth}, right_scratch);
      multiply(
          {rows, depth, columns, a.first, a.stride, b.first, b.stride, right_is_row_major, corner, result_row_stride});
    }
  });
}

}  // namespace circlet
