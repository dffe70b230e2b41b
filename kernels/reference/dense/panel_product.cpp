#include "kernels/reference/dense/panel_product.h"

#include <Eigen/Core>

#ifndef CIRCLET_MULTIPLY
#define CIRCLET_MULTIPLY multiply_baseline
#endif

namespace circlet::dense {
namespace {

using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using ColumnMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor>;
using Stride = Eigen::OuterStride<>;

template <typename Right>
void multiply(const PanelProduct& p) {
  const Eigen::Map<const RowMajor, 0, Stride> left(p.left, p.rows, p.depth, Stride(p.left_stride));
  const Eigen::Map<const Right, 0, Stride> right(p.right, p.depth, p.columns, Stride(p.right_stride));
  Eigen::Map<RowMajor, 0, Stride> result(p.result, p.rows, p.columns, Stride(p.result_stride));
  result.noalias() += left * right;
}

}  // namespace

void CIRCLET_MULTIPLY(const PanelProduct& product) {
  if (product.right_is_row_major) {
    multiply<RowMajor>(product);
  } else {
    multiply<ColumnMajor>(product);
  }
}

}  // namespace circlet::dense
