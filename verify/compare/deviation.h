#pragma once

#include <array>
#include <cmath>
#include <limits>

#include "runtime/core/tensor.h"
#include "verify/report.h"
#include "verify/settings.h"

namespace circlet::verify {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// One figure for a tensor's ordinary elements, and one for its sentinels: a mask's -1e9 must not excuse the rest.
using ByClass = std::array<double, 2>;

ByClass larger(const ByClass& first, const ByClass& second);

// How large the expected values are.
struct Scale {
  double sentinels_from = kInfinity;
  ByClass largest{};      // finite magnitudes
  ByClass least_noise{};  // one rounding of the largest; 0 for integers

  std::size_t class_of(double expected) const { return std::abs(expected) >= sentinels_from ? 1 : 0; }
};

// The relative size of one rounding in a declared type. Float64 gets room for sums taken in another order.
double rounding_of(DType dtype);
Scale scale_of(const Tensor& expected);
// Whether any two elements differ.
bool varies(const Tensor& tensor);

// What to do where the expected element is NaN.
enum class Nans { MustMatch, Unchecked };

struct Deviation {
  ByClass largest{};
  std::array<std::int64_t, 2> where{};
  double squares = 0;           // the sum over finite differences, relative to each class's largest magnitude
  std::int64_t broken_at = -1;  // an element that is finite in one tensor alone, or the other infinity
  std::int64_t unchecked = 0;
  double gain = 0;  // g, where most of the difference is that the actual values are the expected ones times 1 + g
};

// The tensors have the same shape. Magnitudes past the expected type's range count as infinite in both.
Deviation deviation(const Tensor& expected, const Tensor& actual, const Scale& scale, Nans nans);
double element_difference(double expected, double actual, DType dtype, Nans nans);

// A deviation against its noise.
struct Score {
  double times_noise = 0;
  double error = 0, noise = 0;
  std::int64_t where = 0;
};

// `slack` is taken off the error first.
Score score(const Deviation& deviation, const Scale& scale, const ByClass& measured_noise = {}, double slack = 0);
WorstElement worst_element(const Tensor& expected, const Tensor& actual, const Score& score);

// The element furthest outside atol + rtol * |expected|, with the tolerance as its noise. At most 1 means inside.
Score score_by_tolerance(const Tensor& expected, const Tensor& actual, double atol, double rtol, Nans nans);

Tensor clamped(const Tensor& real, const Interval& range);

}  // namespace circlet::verify
