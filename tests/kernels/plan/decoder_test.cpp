#include "kernels/plan/planner.h"
#include "runtime/core/error.h"
#include "runtime/exec/session.h"
#include "tests/kernels/plan/sketch.h"

namespace circlet {
namespace {

Tensor integers(const Shape& values) { return Tensor::of_integers(DType::Int32, {std::ssize(values)}, values); }

ValueId attend(Sketch& s, ValueId query, ValueId key, ValueId value) {
  const ValueId scores = s.add("BATCH_MATMUL", {query, key}, {{"adjoint_rhs", true}});
  return s.add("BATCH_MATMUL", {s.add("SOFTMAX", {scores}, {{"beta", 1.0}}), value});
}

TEST(Decoder, HeadsThatShareKeysReadThemWhereTheyAre) {
  const auto kernels = [](std::int64_t queries, auto repeat) {
    Sketch s;
    const ValueId key = repeat(s, s.input({2, 2, 7, 8})), value = repeat(s, s.input({2, 2, 7, 8}));
    attend(s, s.input({2, 4, queries, 8}), key, value);
    return s.check();
  };
  const auto gathered = [](const Shape& heads) {
    return [=](Sketch& s, ValueId x) { return s.add("GATHER", {x, s.list(heads)}, {{"axis", 1}}); };
  };
  const auto broadcast = [](const Shape& as) {
    return [=](Sketch& s, ValueId x) {
      const ValueId all = s.add("BROADCAST_TO", {s.add("RESHAPE", {x, s.list(as)}), s.list({2, 2, 2, 7, 8})});
      return s.add("RESHAPE", {all, s.list({2, 4, 7, 8})});
    };
  };
  for (const std::int64_t queries : {1, 9}) {
    EXPECT_EQ(kernels(queries, gathered({0, 0, 1, 1})), "attention");
    EXPECT_EQ(kernels(queries, gathered({0, 1, 0, 1})), "gather gather attention");
    EXPECT_EQ(kernels(queries, broadcast({2, 2, 1, 7, 8})), "attention");
    EXPECT_EQ(kernels(queries, broadcast({2, 1, 2, 7, 8})), "copy copy attention");
  }
}

TEST(Decoder, RotaryEmbeddingIsOneStep) {
  for (const std::int64_t negated : {6, 0}) {
    Sketch s;
    const ValueId x = s.add("TRANSPOSE", {s.input({1, 5, 3, 12}), s.list({0, 2, 1, 3})});
    const auto half = [&](std::int64_t start) {
      return s.add("SLICE", {x, s.list({0, 0, 0, start}), s.list({1, 3, 5, 6})});
    };
    const ValueId turned = s.add("CONCATENATION", {s.add("NEG", {half(negated)}), half(6 - negated)}, {{"axis", 3}});
    s.add("ADD", {s.add("MUL", {x, s.input({5, 12})}), s.add("MUL", {turned, s.input({5, 12})})});
    EXPECT_EQ(s.check() == "rotary", negated == 6);
  }
}

// Takes two rows and where they go. It gives the cache's content after the call, negated, and may also keep the
// content before the call as a second state.
Sketch cached(bool by_gather, bool keeps_old) {
  Sketch s;
  const ValueId rows = s.input({3, 2, 4});
  const ValueId places = s.input(by_gather ? integers({0, 6, 7, 3, 4, 5}) : integers({0, 1, 0}));
  const ValueId cache = s.input({3, 6, 4}), old = s.input({3, 6, 4});
  const ValueId next =
      by_gather ? s.add("GATHER", {s.add("CONCATENATION", {cache, rows}, {{"axis", 1}}), places}, {{"axis", 1}})
                : s.add("DYNAMIC_UPDATE_SLICE", {cache, rows, places});
  s.output(s.add("NEG", {next}));
  s.output(old);
  s.keep(cache, next);
  s.keep(old, keeps_old ? cache : old);
  return s;
}

TEST(Decoder, ACacheFollowsTheReferenceThroughResetsAndFailedCalls) {
  for (const int variant : {0, 1, 2, 3}) {
    const bool by_gather = variant % 2 == 0, keeps_old = variant >= 2;
    Sketch s = cached(by_gather, keeps_old);
    EXPECT_EQ(s.check(), keeps_old ? "update map" : "update_state map");
    Session fast(s.model, reference_for(s.model), plan_fast), reference(s.model, reference_for(s.model));
    for (int call = 0; call < 200; ++call) {
      Shape places = by_gather ? Shape{0, 1, 2, 3, 4, 5} : Shape{s.between(-1, 1), s.between(-2, 7), s.between(0, 1)};
      for (int i = 0; by_gather && i < 3; ++i) places[s.between(0, 5)] = s.between(0, 7);
      const std::vector<Tensor> inputs{s.noise({3, 2, 4}), integers(places)};
      const std::int64_t event = s.between(0, 9);
      if (event == 0) {
        fast.reset_state();
        reference.reset_state();
      } else if (event == 1) {
        fast.start(inputs).finish();  // leaves the state as it is
      } else if (event == 2 && by_gather) {
        EXPECT_THROW(fast.call({inputs[0], integers({6, 1, 2, 3, 4, 8})}), Error);
      } else {
        const std::vector<Tensor> got = fast.call(inputs), wanted = reference.call(inputs);
        for (const std::size_t i : {0, 1}) ASSERT_EQ(got[i].to_reals(), wanted[i].to_reals()) << "call " << call;
      }
    }
  }
}

TEST(Decoder, ASessionDoesNotCopyTheCache) {
  Sketch s = cached(true, false);
  Session session(s.model, reference_for(s.model), plan_fast);
  session.call(s.inputs);
  const Tensor left = session.graph_inputs(s.inputs)[2];
  EXPECT_TRUE(session.start(s.inputs).value(s.model.entry().inputs[2]).shares_storage_with(left));
}

}  // namespace
}  // namespace circlet
