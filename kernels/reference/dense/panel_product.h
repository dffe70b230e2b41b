#pragma once

#include <cstdint>

namespace circlet::dense {

// result += left * right. `left` and `result` are row-major; each stride is that of the outer axis.
struct PanelProduct {
  std::int64_t rows, depth, columns;
  const double* left;
  std::int64_t left_stride;
  const double* right;
  std::int64_t right_stride;
  bool right_is_row_major;
  double* result;
  std::int64_t result_stride;
};

// panel_product.cpp, compiled once for each instruction set.
void multiply_baseline(const PanelProduct& product);
void multiply_avx2(const PanelProduct& product);
void multiply_avx512(const PanelProduct& product);

}  // namespace circlet::dense
