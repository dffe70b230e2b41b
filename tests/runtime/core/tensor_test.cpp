#include "runtime/core/tensor.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "runtime/core/error.h"

namespace circlet {
namespace {

Tensor counting(DType dtype, const Shape& shape) {
  std::vector<std::int64_t> values(element_count(shape));
  std::iota(values.begin(), values.end(), 0);
  return Tensor::of_integers(dtype, shape, values);
}

TEST(DType, RoundsHalvesAsIeee754Says) {
  EXPECT_EQ(encode_half(DType::Float16, 1.0), 0x3c00);
  EXPECT_EQ(encode_half(DType::Float16, 1 + 0x1p-11), 0x3c00);  // a tie goes to the even neighbour
  EXPECT_EQ(encode_half(DType::Float16, 1 + 0x3p-11), 0x3c02);
  EXPECT_EQ(encode_half(DType::Float16, 1 + 0x1p-11 + 0x1p-40), 0x3c01);  // rounding through float32 would give 0x3c00
  EXPECT_EQ(encode_half(DType::Float16, -0x1p-24), 0x8001);
  EXPECT_EQ(encode_half(DType::Float16, 65519), 0x7bff);
  EXPECT_EQ(encode_half(DType::Float16, 65520), 0x7c00);
  EXPECT_EQ(encode_half(DType::BFloat16, 3.140625), 0x4049);
  for (const DType type : {DType::Float16, DType::BFloat16}) {
    for (std::uint32_t bits = 0; bits <= 0xffff; ++bits) {
      const double value = decode_half(type, bits);
      ASSERT_TRUE(std::isnan(value) || encode_half(type, value) == bits) << bits;
    }
  }
}

TEST(DType, WrapsIntegers) {
  EXPECT_EQ(wrap_to(DType::Int8, 128), -128);
  EXPECT_EQ(wrap_to(DType::UInt8, -1), 255);
  EXPECT_EQ(wrap_to(DType::Int4, 9), -7);
  EXPECT_EQ(wrap_to(DType::Bool, 256), 1);
}

TEST(Tensor, CopiesThroughAnyStrides) {
  const Tensor base = counting(DType::Float32, {3, 40, 50});
  const Tensor copy = base.view({50, 2, 3, 40}, {1, 0, -2000, 50}, 4000).widened();
  for (std::int64_t i = 0; i < copy.size(); ++i) {
    ASSERT_EQ(copy.integer(i), 4000 + i / 240 - 2000 * (i / 40 % 3) + 50 * (i % 40)) << i;
  }
}

TEST(Tensor, AssignsBetweenOverlappingViews) {
  const Tensor base = counting(DType::Int64, {5});
  base.view({4}, {1}, 1).assign(base.view({4}, {1}, 0));
  EXPECT_EQ(base.to_integers(), (std::vector<std::int64_t>{0, 0, 1, 2, 3}));
}

TEST(Tensor, KeepsItsDeclaredTypeWhenWide) {
  Tensor wide = Tensor::wide(DType::Float32, {1});
  wide.set_real(0, 0.1);
  EXPECT_EQ(wide.real(0), 0.1);
  EXPECT_EQ(wide.narrowed().values<float>()[0], 0.1F);
  wide.round_to_declared();
  EXPECT_EQ(wide.real(0), static_cast<double>(0.1F));
}

TEST(Tensor, RefusesWhatLeavesItsStorage) {
  const Tensor base = counting(DType::Int32, {6});
  EXPECT_THROW(base.view({2, 3}, {3, 1}, 1), Error);
  EXPECT_THROW(base.view({3}, {-1}, 1), Error);
  EXPECT_THROW(base.view({3}, {INT64_MAX}, 0), Error);
  EXPECT_THROW(Tensor::borrow(DType::Int32, {7}, base.bytes(), nullptr), Error);
  EXPECT_THROW(Tensor::zeros(DType::Float32, {1LL << 40, 1LL << 40}), Error);
}

TEST(Error, ShowsThePlaceAndNoEscapeCodes) {
  Error error(ErrorKind::Undefined, "index is 12", "Check it.");
  error.at_node("a\x1b[2J", "aten.gather.default", "f.py:4: y = é").in_file("m.pt2");
  EXPECT_STREQ(error.what(),
               "m.pt2: node 'a\\x1b[2J' (aten.gather.default)\n  source: f.py:4: y = é\n  cause:  index is 12\n"
               "  fix:    Check it.");
}

}  // namespace
}  // namespace circlet
