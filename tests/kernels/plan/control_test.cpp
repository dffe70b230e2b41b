// Loops, branches and recurrent layers.

#include "kernels/plan/planner.h"
#include "runtime/core/error.h"
#include "runtime/exec/session.h"
#include "tests/kernels/plan/sketch.h"

namespace circlet {
namespace {

Tensor counter(std::int64_t value) { return Tensor::of_integers(DType::Int32, {}, {value}); }

std::vector<TensorType> types_of(const Sketch& s, const std::vector<ValueId>& ids) {
  std::vector<TensorType> types;
  for (const ValueId id : ids) types.push_back(s.model.entry().value(id).type);
  return types;
}

// A subgraph with the inputs of the given types.
template <typename Build>
Subgraph add_graph(Sketch& s, const std::vector<TensorType>& types, Build build) {
  Sketch inner;
  std::vector<ValueId> inputs;
  for (const TensorType& type : types) inputs.push_back(inner.input(Tensor::zeros(type.dtype, type.shape)));
  for (const ValueId id : build(inner, inputs)) inner.output(id);
  s.model.graphs.push_back(inner.model.entry());
  return {s.model.graphs.size() - 1};
}

// Counts down, while two matrices trade places and one of them passes a layer whose weights travel with them.
Sketch looping(std::int64_t steps, bool grows = false) {
  Sketch s;
  const std::vector<ValueId> carried{s.input(counter(steps)), s.input({2, 5}), s.input({2, 5}), s.weights({5, 5})};
  std::vector<TensorType> types = types_of(s, carried);
  if (grows) types[1].shape[0] = types[2].shape[0] = kDynamic;
  const Subgraph condition = add_graph(s, types_of(s, carried), [](Sketch& g, const std::vector<ValueId>& in) {
    return std::vector{g.add("GREATER", {in[0], g.constant(counter(0))})};
  });
  const Subgraph body = add_graph(s, types_of(s, carried), [&](Sketch& g, const std::vector<ValueId>& in) {
    if (grows) g.model.entry().value(in[1]).type = g.model.entry().value(in[2]).type = types[1];
    const ValueId next = grows ? g.add("CONCATENATION", {in[1], in[2]}, {{"axis", 0}})
                               : g.add("TANH", {g.add("FULLY_CONNECTED", {in[1], in[3], kNoValue})});
    return std::vector{g.add("SUB", {in[0], g.constant(counter(1))}), in[2], next, in[3]};
  });
  const auto results =
      s.add_all("WHILE", carried, {{"cond_subgraph_index", condition}, {"body_subgraph_index", body}}, types);
  s.output(results[1]);
  s.output(results[2]);
  return s;
}

TEST(Control, ALoopRunsOnTunedKernelsUnlessWhatItCarriesGrows) {
  for (const std::int64_t steps : {0, 1, 2, 7}) EXPECT_EQ(looping(steps).check(), "loop");
  EXPECT_EQ(looping(3, true).check(), "reference");
}

TEST(Control, ABranchTakesEitherSideAndFailsOnlyOnTheOneItTakes) {
  for (const bool holds : {true, false}) {
    Sketch s;
    const ValueId condition = s.input(Tensor::full(DType::Bool, {1}, Scalar::integer(holds ? 1 : 0)));
    const ValueId x = s.add("TRANSPOSE", {s.input({4, 3}), s.list({1, 0})}), row = s.input(counter(holds ? 2 : 3));
    const std::vector<TensorType> types = types_of(s, {x, row});
    const Subgraph chosen = add_graph(s, types, [](Sketch& g, const std::vector<ValueId>& in) {
      return std::vector{g.add("MUL", {in[0], g.add("GATHER", {in[0], in[1]})}), in[1]};
    });
    const Subgraph otherwise = add_graph(s, types, [](Sketch& g, const std::vector<ValueId>& in) {
      return std::vector{g.add("EXP", {in[0]}), g.constant(counter(9))};
    });
    const Attributes options{{"then_subgraph_index", chosen}, {"else_subgraph_index", otherwise}};
    for (const ValueId id : s.add_all("IF", {condition, x, row}, options, types)) s.output(id);
    EXPECT_EQ(s.check(), "copy branch");
    s.inputs[2] = counter(3);
    if (!holds) continue;
    EXPECT_THROW(Session(s.model, reference_for(s.model), plan_fast).call(s.inputs), Error);
  }
}

TEST(Control, ALayerOnAsManyRowsAsTheDataSaysIsPlannedWhenTheyAreKnown) {
  Sketch s;
  const ValueId x = s.input({9, 6}), size = s.input(Tensor::of_integers(DType::Int32, {2}, {4, 6}));
  const ValueId rows = s.add("SLICE", {x, s.list({0, 0}), size});
  s.add("L2_NORMALIZATION", {s.add("FULLY_CONNECTED", {rows, s.input({5, 6}), s.weights({5})})});
  EXPECT_EQ(s.check(), "copy gemm l2_norm");

  Session fast(s.model, reference_for(s.model), plan_fast), plain(s.model, reference_for(s.model));
  for (const std::int64_t count : {7, 7, 0, 2}) {
    s.inputs[0] = s.noise({9, 6});
    s.inputs[1] = Tensor::of_integers(DType::Int32, {2}, {count, 6});
    expect_near(fast.call(s.inputs)[0], plain.call(s.inputs)[0]);
  }
}

TEST(Control, AnLstmGivesItsStepsAndItsStates) {
  for (const bool time_major : {false, true}) {
    Sketch s;
    const std::int64_t units = 19, batches = time_major ? 6 : 3;
    std::vector<ValueId> operands(24, kNoValue);
    operands[0] = s.input({3, 6, 7});
    for (std::size_t gate = 0; gate < 4; ++gate) {
      operands[1 + gate] = s.weights({units, 7});
      operands[5 + gate] = s.weights({units, units});
      operands[12 + gate] = s.weights({units});
    }
    for (const std::size_t state : {18, 19}) operands[state] = s.input({batches, units});
    const Attributes options{{"fused_activation_function", "TANH"}, {"time_major", time_major}, {"cell_clip", 0.8}};
    const TensorType state{DType::Float32, {batches, units}};
    const auto results =
        s.add_all("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, options, {{DType::Float32, {3, 6, units}}, state, state});
    for (const ValueId id : {results[0], results[time_major ? 1 : 2]}) s.output(id);
    EXPECT_EQ(s.check(), "lstm");
  }
}

TEST(Control, AGruGivesItsLastState) {
  Sketch s;
  s.add("GRU", {s.input({5, 1, 7}), s.weights({57, 7}), s.weights({57}), s.weights({57, 19}), s.weights({57}),
                s.input({1, 19})});
  EXPECT_EQ(s.check(), "gru");
}

}  // namespace
}  // namespace circlet
