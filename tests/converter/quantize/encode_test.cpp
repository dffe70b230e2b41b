#include "converter/quantize/encode.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "runtime/core/error.h"
#include "verify/quantized/weights.h"

namespace circlet {
namespace {

constexpr Codes kForms[] = {Codes::Float16, Codes::Int8, Codes::Int4, Codes::GgmlQ8_0, Codes::GgmlQ4_0};

// Rows of magnitudes from 1e-9 to 1e3, and one whose two ends are equal.
Tensor random_weights() {
  std::mt19937 random(1);
  Tensor weights = Tensor::uninitialized(DType::Float32, {130, 64});
  for (std::int64_t i = 0; i < weights.size(); ++i) {
    weights.set_real(i,
                     std::normal_distribution<double>()(random) * std::pow(10.0, static_cast<double>(i / 64 % 13 - 9)));
  }
  weights.set_real(64 * 9, 5);
  weights.set_real(64 * 9 + 1, -5);
  return weights;
}

TEST(SmallWeights, EachLiesWithinHalfItsStepAndSomeNearlyThatFar) {
  const Tensor weights = random_weights();
  for (const Codes codes : kForms) {
    const Value small{.type = weights.type(),
                      .constant = encode_weights(weights, codes, 64, Parallel::serial()).value()};
    const Tensor values = verify::weight_values(small).narrowed(), steps = verify::weight_steps(small);
    std::int64_t far = 0;
    for (std::int64_t i = 0; i < weights.size(); ++i) {
      const double distance = std::abs(values.real(i) - weights.real(i)) / steps.real(i);
      ASSERT_LE(distance, 0.5001) << codes_name(codes) << ", element " << i;
      far += distance > 0.4 ? 1 : 0;
    }
    EXPECT_GT(far, weights.size() / 20) << codes_name(codes);
  }
}

TEST(SmallWeights, AViewDecodesTheElementsThatItShows) {
  for (const Codes codes : kForms) {
    const Tensor small = encode_weights(random_weights(), codes, 32, Parallel::serial()).value();
    const Tensor plain = small.narrowed();
    ASSERT_EQ(plain.encoding(), nullptr);
    for (const Shape& strides : {Shape{7, 1}, Shape{1, 64}, Shape{-64, 3}}) {
      const Tensor view = small.view({5, 7}, strides, 333);
      EXPECT_EQ(view.to_reals(), plain.view({5, 7}, strides, 333).to_reals()) << codes_name(codes);
      EXPECT_EQ(view.real(34), view.to_reals()[34]);
      EXPECT_EQ(whole_encoding(view), nullptr);
    }
    EXPECT_EQ(small.values<float>()[4000], plain.values<float>()[4000]);
  }
}

TEST(SmallWeights, ThoseThatAFormCannotHoldAreNotRounded) {
  for (const Codes codes : kForms) {
    for (const double element : {double{NAN}, HUGE_VAL, 1e7, 1e-9}) {
      const Tensor weights = Tensor::full(DType::Float32, {2, 32}, Scalar::real(element));
      EXPECT_EQ(encode_weights(weights, codes, 32, Parallel::serial()).has_value(),
                codes == Codes::Int8 && std::isfinite(element))
          << codes_name(codes) << " " << element;
    }
  }
}

TEST(SmallWeights, PartsThatDoNotFitAreRefused) {
  const Bytes bytes = Bytes::own(std::vector<std::byte>(36));
  EXPECT_NO_THROW(Tensor::encoded(DType::Float32, {64}, {Codes::GgmlQ4_0, bytes}));
  EXPECT_THROW(Tensor::encoded(DType::Float32, {63}, {Codes::GgmlQ4_0, bytes}), Error);
  EXPECT_THROW(Tensor::encoded(DType::Float32, {96}, {Codes::GgmlQ4_0, bytes}), Error);
  EXPECT_THROW(Tensor::encoded(DType::Float32, {36}, {Codes::Int8, bytes, Tensor::zeros(DType::Float32, {5}), {}, 6}),
               Error);
}

}  // namespace
}  // namespace circlet
