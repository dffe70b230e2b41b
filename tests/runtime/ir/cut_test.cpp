#include "runtime/ir/cut.h"

#include <gtest/gtest.h>

namespace circlet {
namespace {

using Nodes = std::vector<std::size_t>;
using Values = std::vector<ValueId>;

// a = exp(x); row = a[0]; written = row.add_(w); b = neg(a)
enum : ValueId { kX, kW, kA, kRow, kWritten, kB };

Model writes_through_a_view() {
  Graph graph{.inputs = {kX}, .outputs = {kB}};
  for (const char* name : {"x", "w", "a", "row", "written", "b"}) graph.add_value({.name = name});
  graph.value(kW).constant = Tensor::zeros(DType::Float32, {});
  graph.nodes = {{.op = "aten.exp.default", .inputs = {kX}, .outputs = {kA}},
                 {.op = "aten.select.int", .inputs = {kA}, .outputs = {kRow}, .aliases = 0},
                 {.op = "aten.add_.Tensor", .inputs = {kRow, kW}, .outputs = {kWritten}, .writes = {0}, .aliases = 0},
                 {.op = "aten.neg.default", .inputs = {kA}, .outputs = {kB}}};
  return {.graphs = {graph}};
}

Cut cut_at_every_value(const Model& model, ValueId result, std::size_t read_after) {
  const Dataflow flow(model.entry());
  return Cutter(model.entry(), flow).find({result}, read_after, [&](ValueId id) { return id != result; });
}

TEST(Cut, EndsAtEntriesAndLeavesConstantsInside) {
  const Cut cut = cut_at_every_value(writes_through_a_view(), kWritten, 3);
  EXPECT_EQ(cut.nodes, Nodes{2});
  EXPECT_EQ(cut.entries, Values{kRow});
}

TEST(Cut, TakesAWriteThroughAViewWithTheValueThatSeesIt) {
  const Cut cut = cut_at_every_value(writes_through_a_view(), kB, 4);
  EXPECT_EQ(cut.nodes, (Nodes{1, 2, 3}));
  EXPECT_EQ(cut.entries, Values{kA});
}

TEST(Cut, ReadsAResultBeforeOrAfterAWrite) {
  EXPECT_EQ(cut_at_every_value(writes_through_a_view(), kA, 1).nodes, Nodes{0});
  EXPECT_EQ(cut_at_every_value(writes_through_a_view(), kA, 4).nodes, (Nodes{0, 1, 2}));
}

TEST(Cut, BecomesAModelOfItsOwn) {
  const Model whole = writes_through_a_view();
  const CutModel part(whole, cut_at_every_value(whole, kWritten, 3));
  EXPECT_EQ(part.originals, (Values{kRow, kW, kWritten}));
  EXPECT_EQ(part.model.entry().nodes.at(0).inputs, (Values{0, 1}));
  EXPECT_EQ(part.model.entry().outputs, Values{2});
}

}  // namespace
}  // namespace circlet
