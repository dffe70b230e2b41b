#include <gtest/gtest.h>

#include <atomic>

#include "runtime/core/error.h"
#include "runtime/exec/session.h"
#include "runtime/exec/thread_pool.h"

namespace circlet {
namespace {

// The executor knows no operator, so these tests bring their own.
KernelTable adding_kernels() {
  KernelTable table;
  table.add("sum", {Numerics::Rounds, [](Call& call) {
                      Tensor result = Tensor::wide(DType::Float32, {});
                      result.set_real(0, call.input(0).real(0) + call.input(1).real(0));
                      return std::vector{result};
                    }});
  return table;
}

// total = total + x, which is both the result and the next state.
Model accumulator() {
  Graph graph{.values = {{.name = "x"}, {.name = "total"}, {.name = "next"}}, .inputs = {0, 1}, .outputs = {2, 2}};
  graph.nodes.push_back(
      {.name = "next", .op = "sum", .inputs = {0, 1}, .outputs = {2}, .origins = {{.file = "a/b.py", .line = 3}}});
  return {.graphs = {graph}, .states = {{"total", 1, 1, Tensor::of_reals(DType::Float32, {}, {1})}}};
}

Tensor number(double value) { return Tensor::of_reals(DType::Float32, {}, {value}); }

TEST(Execution, RoundsResultsOnlyInDeclaredPrecision) {
  const Model model = accumulator();
  const KernelTable kernels = adding_kernels();
  const std::vector inputs = {number(1), number(0x1p-30)};
  EXPECT_EQ(Execution(model, kernels).run(inputs)[0].real(0), 1);
  EXPECT_EQ(Execution(model, kernels, {.precision = Precision::Float64}).run(inputs)[0].real(0), 1 + 0x1p-30);
}

TEST(Execution, RefusesAResultOfAnotherTypeThanDeclared) {
  Model model = accumulator();
  model.entry().values[2].type.shape = {2};
  EXPECT_THROW(Session(model, adding_kernels()).call({number(1)}), Error);
}

TEST(Session, CarriesStateFromCallToCall) {
  const Model model = accumulator();
  const KernelTable kernels = adding_kernels();
  Session session(model, kernels);
  EXPECT_EQ(session.call({number(2)})[0].real(0), 3);
  EXPECT_EQ(session.call({number(4)})[0].real(0), 7);
  session.reset_state();
  EXPECT_EQ(session.call({number(4)})[0].real(0), 5);
}

TEST(Session, LetsTwoBuffersChangePlaces) {
  const Graph graph{.values = {{.name = "a"}, {.name = "b"}}, .inputs = {0, 1}, .outputs = {0, 1, 0}};
  const Model model{.graphs = {graph}, .states = {{"a", 0, 1, number(1)}, {"b", 1, 2, number(2)}}};
  const KernelTable kernels;
  Session session(model, kernels);
  for (const double expected : {1, 2, 1, 2, 1}) EXPECT_EQ(session.call({})[0].real(0), expected);
}

TEST(Session, ListsEveryUnsupportedOperatorWithItsLine) {
  Model model = accumulator();
  model.entry().nodes.push_back({.name = "other", .op = "product"});
  try {
    const Session session(model, KernelTable());
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.cause(), "2 unsupported operators:\n  sum at node 'next', b.py:3\n  product at node 'other'");
  }
}

TEST(Validate, RefusesGraphsThatAreNotInSingleAssignmentForm) {
  EXPECT_NO_THROW(validate(accumulator()));
  const auto refuses = [](void (*damage)(Node&)) {
    Model model = accumulator();
    damage(model.entry().nodes[0]);
    EXPECT_THROW(validate(model), Error);
  };
  refuses([](Node& node) { node.inputs[0] = 2; });
  refuses([](Node& node) { node.inputs[0] = 9; });
  refuses([](Node& node) { node.outputs.push_back(0); });
  refuses([](Node& node) { node.attributes.set("body", Subgraph{0}); });
}

TEST(ThreadPool, RunsEachTaskOnceAndPassesOnAFailure) {
  ThreadPool pool(3);
  std::vector<int> runs(1000);
  pool.for_each(100, [&](std::size_t outer, std::size_t) {
    pool.for_each(10, [&](std::size_t inner, std::size_t) { ++runs[10 * outer + inner]; });
  });
  EXPECT_EQ(runs, std::vector<int>(1000, 1));
  EXPECT_THROW(pool.for_each(100, [](std::size_t task, std::size_t) { require(task != 57, "task {}", task); }), Error);
}

}  // namespace
}  // namespace circlet
