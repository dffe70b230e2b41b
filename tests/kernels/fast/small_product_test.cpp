#include "kernels/fast/small_product.h"

#include <bit>
#include <cmath>

#include "tests/kernels/fast/harness.h"

namespace circlet::fast {
namespace {

CIRCLET_ON_EVERY_PATH(SmallWeights);

double float16_value(unsigned bits) {
  const int exponent = static_cast<int>(bits >> 10U & 31U);
  const double magnitude =
      exponent == 0 ? std::ldexp(bits & 1023U, -24) : std::ldexp(1024 + (bits & 1023U), exponent - 25);
  return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
}

// Random weights of one type, as bytes and as the numbers that the format's definition gives.
struct Weights {
  template <typename Between>
  Weights(SmallType type, Index rows, Index depth, Index group, bool has_zero_points, Between between) {
    for (Index i = 0; i < rows * depth / group; ++i) {
      scales.push_back(static_cast<float>(between(1, 100)) / 64);
      zero_points.push_back(has_zero_points ? static_cast<float>(between(-3, 7)) : 0);
    }
    const auto put_half = [&](unsigned bits) {
      bytes.insert(bytes.end(), {static_cast<std::uint8_t>(bits), static_cast<std::uint8_t>(bits >> 8U)});
      return bits;
    };
    const auto any_float16 = [&] {
      return float16_value(put_half(static_cast<unsigned>(between(0, 0x4400) | between(0, 1) << 15)));
    };
    const auto any_byte = [&] { return bytes.emplace_back(static_cast<std::uint8_t>(between(0, 255))); };
    const auto add_scaled = [&](int code) {
      const auto own = values.size() / static_cast<std::size_t>(group);
      values.push_back(scales[own] * (static_cast<float>(code) - zero_points[own]));
    };
    while (std::ssize(values) < rows * depth) {
      if (type == SmallType::kFloat16) values.push_back(any_float16());
      if (type == SmallType::kBFloat16)
        values.push_back(std::bit_cast<float>(
            put_half(static_cast<unsigned>(between(0x3c00, 0x4100) | between(0, 1) << 15)) << 16U));
      if (type == SmallType::kInt8) add_scaled(static_cast<std::int8_t>(any_byte()));
      if (type == SmallType::kUInt8) add_scaled(any_byte());
      if (type == SmallType::kInt4 || type == SmallType::kUInt4) {
        const int pair = any_byte();
        for (const int nibble : {pair % 16, pair / 16})
          add_scaled(type == SmallType::kInt4 && nibble > 7 ? nibble - 16 : nibble);
      }
      if (type != SmallType::kGgmlQ8 && type != SmallType::kGgmlQ4) continue;
      const double scale = any_float16();
      for (int j = 0; type == SmallType::kGgmlQ8 && j < 32; ++j)
        values.push_back(scale * static_cast<std::int8_t>(any_byte()));
      for (int j = 0; type == SmallType::kGgmlQ4 && j < 16; ++j) values.push_back(scale * (any_byte() % 16 - 8));
      for (int j = 0; type == SmallType::kGgmlQ4 && j < 16; ++j)
        values.push_back(scale * (*(bytes.end() - 16 + j) / 16 - 8));
    }
  }

  std::vector<std::uint8_t> bytes;
  std::vector<float> scales, zero_points;
  std::vector<double> values;
};

TEST_P(SmallWeights, ProductsAndGathersReadEveryTypeAsItIsDefined) {
  for (int round = 0; round < 12 * kSmallTypes; ++round) {
    const auto type = static_cast<SmallType>(round % kSmallTypes);
    const Index rows = 1 + round / kSmallTypes, outputs = between(1, 110), group = 32 * between(1, 2);
    const Index depth = group * (rows == 2 || rows == 9 ? 10 : between(1, 3));
    const bool has_zero_points = between(0, 1) == 1;
    const Weights weights(type, outputs, depth, group, has_zero_points,
                          [&](Index low, Index high) { return between(low, high); });
    const Guarded<std::uint8_t> bytes(weights.bytes);
    const Floats scales(weights.scales), zero_points(weights.zero_points);
    const auto matrix = std::make_shared<const SmallMatrix>(
        SmallMatrix{type, bytes.data(), outputs, depth, scales.data(), has_zero_points ? zero_points.data() : nullptr,
                    group, depth / group});

    const Index count = rows * outputs, stride = depth + 3;
    const Floats left = normal(rows * stride), bias = normal(outputs), addend = normal(count), factor = normal(count);
    const auto out = result_of(count, [&](float* to, Parallel& pool) {
      SmallProduct(*matrix).run(left.data(), stride, rows, bias.data(),
                                {addend.data(), {-1, kInfinity}, Unary::kNegate, factor.data()}, to, scratch, pool);
    });
    for (Index i = 0; i < count; ++i) {
      double sum = double{bias[i % outputs]} + addend[i],
             magnitudes = std::abs(bias[i % outputs]) + std::abs(addend[i]);
      for (Index k = 0; k < depth; ++k) {
        const double term = left[i / outputs * stride + k] * weights.values.data()[i % outputs * depth + k];
        sum += term;
        magnitudes += std::abs(term);
      }
      ASSERT_TRUE(
          is_near(out.data()[i], -std::fmax(-1, sum) * factor[i], 15 * kUnit * magnitudes * std::abs(factor[i])))
          << "round " << round << ", element " << i;
    }

    std::vector<std::int64_t> picks{outputs - 1, 0, between(0, outputs - 1)};
    const SmallGather gather{matrix, 3, true};
    const auto gathered = result_of(
        3 * depth, [&](float* to, Parallel& pool) { EXPECT_TRUE(gather.run(nullptr, picks.data(), to, pool)); });
    for (Index i = 0; i < 3 * depth; ++i) {
      ASSERT_EQ(gathered.data()[i], weights.values.data()[picks.data()[i / depth] * depth + i % depth])
          << "round " << round;
    }
    for (const std::int64_t outside : {std::int64_t{-1}, std::int64_t{outputs}}) {
      picks[1] = outside;
      EXPECT_FALSE(gather.run(nullptr, picks.data(), Floats(3 * depth).data(), Parallel::serial()));
    }
  }
}

}  // namespace
}  // namespace circlet::fast
