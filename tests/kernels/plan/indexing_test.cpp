#include <cmath>

#include "kernels/plan/planner.h"
#include "runtime/core/error.h"
#include "runtime/exec/session.h"
#include "tests/kernels/plan/sketch.h"

namespace circlet {
namespace {

TEST(Indexing, TopKKeepsTheOrderOfTiesAndPutsNanFirst) {
  for (const std::int64_t k : {1, 5, 90, 700}) {
    Sketch s;
    Tensor x = s.noise({4, 700});
    const double choices[] = {0.0, -0.0, 1, -1, HUGE_VAL, -HUGE_VAL, NAN};
    for (std::int64_t i = 0; i < 700; ++i) {
      x.set_real(i, choices[s.between(0, 6)]);
      x.set_real(700 + i, choices[s.between(0, 1)]);
      x.set_real(1400 + i, std::floor(static_cast<double>(i) / 3));
    }
    const auto results =
        s.add_all("TOPK_V2", {s.input(x), s.list({}, {k})}, {}, {{DType::Float32, {4, k}}, {DType::Int32, {4, k}}});
    s.output(results[0]);
    if (k != 90) s.output(results[1]);
    EXPECT_EQ(s.check(), "top_k");
  }
}

TEST(Indexing, CoordinatesGatherAndScatterAndAreChecked) {
  for (const std::int64_t length : {1, 21}) {
    for (const bool scatters : {false, true}) {
      Sketch s;
      const ValueId places = s.input(Tensor::of_integers(DType::Int32, {4, 2}, {2, 1, 0, 3, 2, 1, 1, 0}));
      scatters ? s.add("SCATTER_ND", {places, s.input({4, length}), s.list({3, 4, length})})
               : s.add("GATHER_ND", {s.input({3, 4, length}), places});
      EXPECT_EQ(s.check(), scatters ? "scatter" : "gather");
      for (const std::int64_t outside : {-1, 4}) {
        s.inputs[0].set_integer(3, outside);
        EXPECT_THROW(Session(s.model, reference_for(s.model), plan_fast).call(s.inputs), Error);
      }
    }
  }
}

TEST(Indexing, IntegersReduceExactly) {
  for (const char* op : {"SUM", "REDUCE_MAX", "REDUCE_MIN"}) {
    for (const DType dtype : {DType::Int32, DType::Int64}) {
      Sketch s;
      s.add(op, {s.input(s.noise({3, 37, 2}, dtype)), s.list({1})});
      EXPECT_EQ(s.check(), "reduce");
    }
  }
}

}  // namespace
}  // namespace circlet
