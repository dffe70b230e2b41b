#include "tests/kernels/plan/sketch.h"

namespace circlet {
namespace {

TEST(Images, TransposedConvolutionsMatchTheReference) {
  for (unsigned trial = 0; trial < 40 && !HasFailure(); ++trial) {
    Sketch s(trial);
    const bool same = trial % 2 == 0;
    const Shape filter{s.between(1, 20), s.between(1, 4), s.between(1, 4), s.between(1, 9)};
    const Shape strides{s.between(1, 3), s.between(1, 3)};
    const Shape result{2, s.between(4, trial == 0 ? 90 : 9), s.between(4, 20), filter[0]};
    const auto size = [&](std::size_t axis) {
      return (result[axis] - (same ? 1 : filter[axis])) / strides[axis - 1] + 1;
    };
    const ValueId x = s.input({2, size(1), size(2), filter[3]});
    s.add("TRANSPOSE_CONV", {s.list(result), s.weights(filter), x, trial % 3 == 0 ? kNoValue : s.weights({filter[0]})},
          {{"padding", same ? "SAME" : "VALID"}, {"stride_h", strides[0]}, {"stride_w", strides[1]}});
    EXPECT_EQ(s.check(), "transposed_convolution") << trial;
  }
}

TEST(Images, MirroredBordersAndBlocksMatchTheReference) {
  for (const char* mode : {"REFLECT", "SYMMETRIC"}) {
    Sketch s;
    ValueId x = s.add("DEPTH_TO_SPACE", {s.input({2, 3, 4, 12})}, {{"block_size", 2}});
    x = s.add("MIRROR_PAD", {x, s.list({4, 2}, {0, 1, 5, 1, 2, 5, 1, 0})}, {{"mode", mode}});
    s.add("LEAKY_RELU", {s.add("SPACE_TO_DEPTH", {x}, {{"block_size", 3}})}, {{"alpha", 0.2}});
    EXPECT_EQ(s.check(), "copy pad copy binary");
  }
}

}  // namespace
}  // namespace circlet
