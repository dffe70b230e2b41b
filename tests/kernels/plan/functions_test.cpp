#include "tests/kernels/plan/sketch.h"

namespace circlet {
namespace {

TEST(Functions, TheCommonOnesHaveTunedKernels) {
  Sketch s;
  const ValueId x = s.input({5, 37}), positive = s.add("ABS", {x});
  s.output(positive);
  for (const char* op : {"SIN", "COS", "FLOOR", "ROUND"}) s.output(s.add(op, {x}));
  s.output(s.add("LOG", {positive}));
  s.output(s.add("POW", {x, s.number(3)}));
  s.output(s.add("POW", {positive, s.input({37})}));
  EXPECT_EQ(s.check(), "map map map map map map map power");
}

TEST(Functions, HalfPrecisionIsWidenedAndRoundedOnce) {
  for (const DType half : {DType::Float16, DType::BFloat16}) {
    Sketch s;
    const ValueId x = s.add("CAST", {s.input({5, 64})}, {{"out_data_type", half}});
    const ValueId y =
        s.add("FULLY_CONNECTED", {x, s.constant(s.noise({21, 64}, half)), s.constant(s.noise({21}, half))});
    const ValueId turned = s.add("TRANSPOSE", {s.add("TANH", {y}), s.list({1, 0})});
    s.output(s.add("MUL", {turned, s.constant(s.noise({5}, half))}));
    s.output(s.add("LESS", {x, s.input(s.noise({64}, half))}));
    s.add("CAST", {x}, {{"out_data_type", DType::Float32}});
    EXPECT_EQ(s.check(), "cast small_gemm map binary compare cast");
  }
}

TEST(Functions, IntegerArithmeticWrapsAsTheReferenceDoes) {
  for (const DType dtype : {DType::Int32, DType::Int64}) {
    Sketch s;
    const ValueId left =
        s.input(Tensor::of_integers(dtype, {3, 1}, {highest_integer(dtype), lowest_integer(dtype), -3}));
    const ValueId right = s.input(s.noise({21}, dtype));
    for (const char* op : {"ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM"}) s.output(s.add(op, {left, right}));
    s.output(s.add("ADD", {left, right}, {{"fused_activation_function", "RELU"}}));
    EXPECT_EQ(s.check(), "whole_binary whole_binary whole_binary whole_binary whole_binary reference");
  }
}

}  // namespace
}  // namespace circlet
