#include "kernels/reference/dense/dense_product.h"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "runtime/exec/thread_pool.h"

namespace circlet {
namespace {

// Small integers, so that every order of summing gives the same bits.
template <typename T>
std::vector<T> pattern(std::int64_t count, int period) {
  std::vector<T> values(count);
  const int middle = period / 2;
  for (std::int64_t i = 0; i < count; ++i) values[i] = static_cast<T>(i % period - middle);
  return values;
}

double element(const DenseMatrix& m, std::int64_t row, std::int64_t column) {
  const std::int64_t at = row * m.row_stride + column * m.column_stride;
  return m.doubles != nullptr ? m.doubles[at] : m.floats[at];
}

void expect_product(const DenseMatrix& left, const DenseMatrix& right, DenseUpdate update) {
  const std::int64_t stride = right.columns + 1;
  std::vector<double> result(left.rows * stride, 7), expected = result;
  dense_product(left, right, result.data(), stride, update);
  for (std::int64_t r = 0; r < left.rows; ++r) {
    for (std::int64_t c = 0; c < right.columns; ++c) {
      double& sum = expected[r * stride + c];
      if (update == DenseUpdate::Overwrite) sum = 0;
      for (std::int64_t k = 0; k < left.columns; ++k) sum += element(left, r, k) * element(right, k, c);
    }
  }
  EXPECT_EQ(result, expected);
}

TEST(DenseProduct, MatchesTheDefinitionForEveryLayoutAcrossTileEdges) {
  const auto doubles = pattern<double>(120'000, 13);
  const auto floats = pattern<float>(120'000, 7);
  expect_product({doubles.data(), 390, 9, 9}, {floats.data(), 9, 200, 200}, DenseUpdate::Overwrite);
  expect_product({floats.data(), 5, 300, 1, 5}, {doubles.data(), 300, 7, 1, 300}, DenseUpdate::Accumulate);
  expect_product({doubles.data(), 1, 520, 520}, {floats.data(), 520, 33, 1, 520}, DenseUpdate::Overwrite);
  expect_product({doubles.data() + 50, 4, 6, 0, -2}, {doubles.data() + 99, 6, 3, -3, 1}, DenseUpdate::Overwrite);
  expect_product({doubles.data(), 3, 0, 0}, {floats.data(), 0, 2, 2}, DenseUpdate::Overwrite);
}

TEST(DenseProduct, GivesTheSameBitsOnAnyNumberOfThreads) {
  std::vector<double> values(400 * 400), serial(400 * 400), threaded(400 * 400);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<double>(i));
  const DenseMatrix matrix(values.data(), 400, 400, 400);
  ThreadPool pool(3);
  dense_product(matrix, matrix.transposed(), serial.data(), 400);
  dense_product(matrix, matrix.transposed(), threaded.data(), 400, DenseUpdate::Overwrite, pool);
  EXPECT_EQ(serial, threaded);
}

}  // namespace
}  // namespace circlet
