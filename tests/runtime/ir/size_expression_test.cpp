#include "runtime/ir/size_expression.h"

#include <gtest/gtest.h>

#include "runtime/io/pt2/pt2_reader.h"
#include "tests/support/recorded_programs.h"

namespace circlet::testing {
namespace {

std::optional<std::int64_t> at_seven(std::string_view text) {
  return SizeExpression::parse(text)->evaluate({{"s0", 7}});
}

TEST(SizeExpression, ReadsBothNotations) {
  EXPECT_EQ(at_seven("Add(Mul(Integer(-3), Symbol('s0', positive=True, integer=True)), Integer(1))"), -20);
  EXPECT_EQ(at_seven("FloorDiv(Add(Symbol('s0'), Integer(-10)), Integer(2))"), -2);
  EXPECT_EQ(at_seven("TruncToInt(Mul(Float('1.5', precision=53), ToFloat(Symbol('s0'))))"), 10);
  EXPECT_EQ(at_seven("2*s0 - (s0 + 2)//4 + s0**2"), 61);
  EXPECT_EQ(at_seven(SizeExpression::parse("Max(1, s0 % 4) - 5")->text()), -2);
}

TEST(SizeExpression, HasNoValueWhereItCannotKnow) {
  for (const char* text : {"u0 + s0", "Unheard(s0)", "s0 // 0", "s0**99"})
    EXPECT_EQ(at_seven(text), std::nullopt) << text;
}

TEST(SizeExpression, RefusesDamage) {
  for (const char* text : {"", "Add(s0", "s0 +", "Symbol('s0", "s0 s1"}) {
    expect_error(ErrorKind::BadInput, "size expression", [&] { SizeExpression::parse(text); });
  }
  expect_error(ErrorKind::Limit, "nests", [] { SizeExpression::parse(std::string(100'000, '(')); });
}

TEST(BindSizes, SolvesDerivedSizes) {
  const Model model = read_pt2(program_file("derived_sizes"));  // 2 * half and half + 1, for half from 3 to 10
  const SizeBindings bindings = bind_sizes(model, {{12}, {7}});
  EXPECT_EQ(resolve_shape(model.entry().value(model.entry().outputs[0]), bindings), Shape{6});
  expect_error(ErrorKind::BadInput, "call for 7", [&] { bind_sizes(model, {{12}, {8}}); });
  expect_error(ErrorKind::BadInput, "is 13", [&] { bind_sizes(model, {{13}, {7}}); });
  expect_error(ErrorKind::BadInput, "at least 3", [&] { bind_sizes(model, {{4}, {3}}); });
  expect_error(ErrorKind::BadInput, "at most", [&] { bind_sizes(model, {{22}, {12}}); });
}

TEST(BindSizes, AdmitsOneBelowTheImplicitBoundOfTwo) {
  Model model = read_pt2(program_file("derived_sizes"));
  for (SizeRange& range : model.size_ranges) range.lowest = 2;
  EXPECT_EQ(bind_sizes(model, {{2}, {2}}).begin()->second, 1);
}

}  // namespace
}  // namespace circlet::testing
