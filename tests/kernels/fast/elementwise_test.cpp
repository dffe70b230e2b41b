#include "kernels/fast/elementwise.h"

#include <cfloat>
#include <cmath>

#include "tests/kernels/fast/harness.h"

namespace circlet::fast {
namespace {

CIRCLET_ON_EVERY_PATH(Elementwise);

struct Function {
  Unary function;
  double (*exact)(double x);
  double units;
};

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

const Function kFunctions[] = {
#define CIRCLET_FUNCTION(name, bound, on_vector, exactly) {Unary::name, [](double x) { return exactly; }, bound},
#include "kernels/fast/functions.inc"
#undef CIRCLET_FUNCTION
    {Unary::kGelu, [](double x) { return x * 0.5 * std::erfc(-x / std::sqrt(2.0)); }, 3},
    {Unary::kGeluTanh, [](double x) { return x * logistic(std::sqrt(8 / M_PI) * (x + 0.044715 * x * x * x)); }, 3},
};

// The bounds that functions.inc and types.h state.
double allowance(const Function& f, double x) {
  const double result = std::abs(f.exact(x));

  if (f.function != Unary::kGelu && f.function != Unary::kGeluTanh) return f.units * kUnit * result + FLT_MIN;
  if (x >= -4) return f.units * kUnit * std::abs(x) + FLT_MIN;
  return (8 + (f.function == Unary::kGelu ? 2 * x * x : -x * x * x / 2)) * kUnit * result + FLT_MIN;
}

TEST_P(Elementwise, FunctionsKeepTheirBoundsOverTheWholeRange) {
  std::vector<float> points{0.0F, -0.0F, kInfinity, -kInfinity, NAN, FLT_MAX, -FLT_MAX, 88.72F, 88.73F, -103.9F};
  for (double x = 1e-44; x < 3e38; x *= 1.07) points.insert(points.end(), {float(x), float(-x)});
  for (double x = -14; x < 8; x += 0.00071) points.push_back(float(x));
  for (double x = -110; x < 90; x += 0.037) points.push_back(float(x));
  const Floats in = points;
  for (const Function& f : kFunctions) {
    const auto out =
        result_of(in.size(), [&](float* to, Parallel& pool) { map(f.function, in.data(), to, in.size(), pool); });
    for (Index i = 0; i < in.size(); ++i) {
      ASSERT_TRUE(is_near(out[i], f.exact(in[i]), allowance(f, in[i])))
          << "function " << int(f.function) << " at " << in[i];
    }
  }
}

TEST_P(Elementwise, FunctionsReachEveryTail) {
  for (Index count = 0; count <= kLongestTail; ++count) {
    const Floats in = normal(count, 0, 3);
    for (const Function& f : kFunctions) {
      const Floats out(count);
      map(f.function, in.data(), out.data(), count, Parallel::serial());
      for (Index i = 0; i < count; ++i) ASSERT_TRUE(is_near(out[i], f.exact(in[i]), allowance(f, in[i])));
    }
  }
}

TEST_P(Elementwise, ClampPassesNanOn) {
  const Floats in = std::vector<float>{-kInfinity, -1, 3, 7, kInfinity, NAN};
  const auto out = result_of(6, [&](float* to, Parallel& pool) { clamp({0, 6}, in.data(), to, 6, pool); });
  const double expected[] = {0, 0, 3, 6, 6, NAN};
  for (Index i = 0; i < 6; ++i) EXPECT_TRUE(is_near(out[i], expected[i], 0));
}

float apply(Binary operation, float a, float b) {
  if (operation == Binary::kLeak) return a < 0 ? a * b : a;
  if (std::isnan(a) || std::isnan(b)) return NAN;
  const float results[] = {a + b, a - b, a * b, a / b, std::fmax(a, b), std::fmin(a, b), (a - b) * (a - b)};
  return results[static_cast<int>(operation)];
}

TEST_P(Elementwise, BinaryOperationsBroadcastAlongAnyAxes) {
  for (Index trial = 0; trial < 8 * kLongestTail + 3; ++trial) {
    const bool large = trial >= 8 * kLongestTail;
    const std::vector<std::int64_t> shape{between(1, 3), large ? 1 + trial % 2 * 300 : between(1, 4),
                                          large ? 50001 - trial % 2 * 49800 : trial % kLongestTail + 1};
    const auto strides_of = [&](Index& size) {
      std::vector<std::int64_t> strides(3);
      size = between(0, 7) == 0 ? 2 : 1;
      for (int axis = 2; axis >= 0; --axis) {
        if (between(0, 2) != 0) strides[axis] = size, size *= shape[axis];
      }
      return strides;
    };
    Index left_size = 0;
    Index right_size = 0;
    const auto ls = strides_of(left_size);
    const auto rs = strides_of(right_size);
    const Floats left = normal(left_size);
    const Floats right = normal(right_size);
    if (left_size > 4) left[between(0, left_size - 1)] = NAN;
    if (right_size > 4) right[between(0, right_size - 1)] = NAN;
    const auto operation = static_cast<Binary>(between(0, 7));
    const std::vector<std::int64_t> dense{shape[1] * shape[2], shape[2], 1};
    const Combine combine(operation, shape, ls, rs, dense, {-2, kInfinity});
    const auto out = result_of(shape[0] * dense[0],
                               [&](float* to, Parallel& pool) { combine.run(left.data(), right.data(), to, pool); });
    for (Index i = 0; i < std::ssize(out); ++i) {
      const auto offset = [&](const auto& s) {
        return i / dense[0] * s[0] + i / dense[1] % shape[1] * s[1] + i % shape[2] * s[2];
      };
      const float exact = apply(operation, left[offset(ls)], right[offset(rs)]);
      ASSERT_TRUE(is_near(out[i], exact < -2 ? -2 : exact, 0)) << "trial " << trial << ", element " << i;
    }
  }
}

}  // namespace
}  // namespace circlet::fast
