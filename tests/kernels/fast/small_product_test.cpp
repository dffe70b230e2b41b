#include "kernels/fast/small_product.h"

#include <bit>
#include <cmath>

#include "kernels/fast/elementwise.h"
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
        values.push_back(scale * ((*(bytes.end() - 16 + j) >> 4) - 8));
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

// With the identity for weights, a product gives back the row as the kernel holds it.
TEST_P(SmallWeights, AnElementMovesByNoMoreThanItsBoundEvenBesideAnOutlier) {
  for (const SmallType type : {SmallType::kInt8, SmallType::kInt4}) {
    const Index per_byte = type == SmallType::kInt4 ? 2 : 1;
    std::vector<std::uint8_t> identity(32 * 32 / per_byte);
    for (Index i = 0; i < 32; ++i) identity[33 * i / per_byte] = i % per_byte == 0 ? 1 : 16;
    const float one = 1;
    const SmallProduct product({type, identity.data(), 32, 32, &one, nullptr, 32, 0});
    for (const double size : {0.0, 1e-30, 1e-3, 1.0, 1e25}) {
      for (const double outlier : {1.0, 7.99, -8.0, 1e3, 1e6, 1e12}) {
        const Floats row = normal(32, 0, size);
        row[between(0, 31)] = static_cast<float>(size * outlier);
        const auto out = result_of(
            32, [&](float* to, Parallel& pool) { product.run(row.data(), 32, 1, nullptr, {}, to, scratch, pool); });
        double largest = 0;
        for (const float element : row.values()) largest = std::fmax(largest, std::abs(element));
        for (Index i = 0; i < 32; ++i)
          ASSERT_TRUE(is_near(out[i], row[i], 2.1 * kUnit * (outlier < 10 ? largest : size))) << size << " " << outlier;
      }
    }
    for (const float special : {kInfinity, NAN}) {
      const Floats row = normal(32), out(32);
      row[5] = special;
      product.run(row.data(), 32, 1, nullptr, {}, out.data(), scratch, Parallel::serial());
      EXPECT_TRUE(is_near(out[5], special, 0) && std::isnan(out[6]));
    }
  }
}

TEST_P(SmallWeights, HalvesWidenExactlyAndRoundToTheNearestEven) {
  for (const Half half : {Half::kFloat16, Half::kBFloat16}) {
    const Index finite = half == Half::kFloat16 ? 0x7C00 : 0x7F80;
    const auto value = [&](Index bits) {
      return half == Half::kFloat16 ? float16_value(bits)
                                    : std::ldexp(bits < 128 ? 2 * bits : 128 + bits % 128, bits / 128 - 134);
    };
    std::vector<float> given{NAN};
    std::vector<std::uint16_t> wanted{0};
    for (Index bits = 0; bits < finite; ++bits) {
      const auto middle = static_cast<float>((value(bits) + value(bits + 1)) / 2);
      const Index sign = between(0, 1);
      for (const float x :
           {static_cast<float>(value(bits)), std::nextafter(middle, 0.0F), middle, std::nextafter(middle, kInfinity)}) {
        given.push_back(sign == 1 ? -x : x);
        wanted.push_back(sign << 15 | (x < middle ? bits : x > middle ? bits + 1 : bits + bits % 2));
      }
    }
    const Floats in = given, back(in.size());
    const Guarded<std::uint16_t> rounded(in.size());
    narrow(half, in.data(), rounded.data(), in.size(), three_workers());
    widen(half, rounded.data(), back.data(), in.size(), three_workers());
    EXPECT_TRUE(std::isnan(back[0]));
    for (Index i = 1; i < in.size(); ++i) {
      const Index bits = wanted[i] & 0x7FFF;
      ASSERT_TRUE(rounded[i] == wanted[i] && back[i] == std::copysign(bits == finite ? HUGE_VAL : value(bits), in[i]))
          << in[i];
    }
  }
}

}  // namespace
}  // namespace circlet::fast
