#include "runtime/ir/graph_editor.h"

#include <gtest/gtest.h>

#include "runtime/core/error.h"

namespace circlet {
namespace {

const TensorType kVector{DType::Float32, {4}};
const Quantization kGrid{.scales = {0.5F}, .zero_points = {3}};
using Names = std::vector<std::string>;

// x -> EXP -> NEG, where EXP has a history and a quantized result.
Graph two_nodes() {
  Graph graph;
  const ValueId x = graph.add_value({.name = "x", .type = kVector});
  const ValueId y = graph.add_value({.name = "y", .type = kVector, .quantization = kGrid});
  const ValueId z = graph.add_value({.name = "z", .type = kVector});
  graph.nodes.push_back({.op = "EXP",
                         .inputs = {x},
                         .outputs = {y},
                         .origins = {{.node = "exp", .file = "model.py", .line = 7}},
                         .trace = {{"lower", "earlier.cpp:1"}},
                         .metadata = {{"torch_fn", "exp"}}});
  graph.nodes.push_back({.op = "NEG", .inputs = {y}, .outputs = {z}, .origins = {{.node = "neg"}}});
  graph.inputs = {x};
  graph.outputs = {z};
  return graph;
}

NewNode unary(const char* op, ValueId input) { return {.op = op, .inputs = {input}, .results = {kVector}}; }

Names operators(const GraphEditor& editor) {
  Names names;
  for (const NodeId id : editor.nodes()) names.push_back(editor.node(id).op);
  return names;
}

TEST(GraphEditor, InsertsBeforeAndAfterAChosenNode) {
  GraphEditor editor(two_nodes(), "test");
  const NodeId exp = editor.first(), neg = editor.last();
  editor.insert(Position::before(exp), unary("SIN", 0));
  editor.insert(Position::after(exp), unary("COS", 0));
  editor.insert(Position::after(neg), unary("LOG", 0));
  editor.insert(Position::end(), unary("ABS", 0));
  EXPECT_EQ(operators(editor), (Names{"SIN", "EXP", "COS", "NEG", "LOG", "ABS"}));
  EXPECT_EQ(editor.uses(0).size(), 5U);
}

TEST(GraphEditor, ANodeInheritsMetadataAndExtendsTheTrace) {
  GraphEditor editor(two_nodes(), "my_pass");
  const Node& exp = editor.node(editor.first());
  NewNode added = unary("SIN", 0);
  added.from = &exp;
  const int line = __LINE__ + 1;
  const Inserted inserted = editor.insert(Position::end(), added);
  const Node& made = editor.node(inserted.node);
  EXPECT_EQ(made.origins, exp.origins);
  EXPECT_EQ(made.metadata, exp.metadata);
  ASSERT_EQ(made.trace.size(), 2U);
  EXPECT_EQ(made.trace[1], (TraceEntry{"my_pass", "graph_editor_test.cpp:" + std::to_string(line)}));
  EXPECT_EQ(exp.trace.size(), 1U);
  EXPECT_FALSE(editor.value(inserted.result()).quantization);
}

TEST(GraphEditor, QuantizationIsInheritedOnRequestAndNeedsANode) {
  GraphEditor editor(two_nodes(), "test");
  NewNode added = unary("SIN", 0);
  added.inherit_quantization = true;
  EXPECT_THROW(editor.insert(Position::end(), added), Error);
  const Graph other = two_nodes();
  added.from = &other.nodes.front();
  EXPECT_THROW(editor.insert(Position::end(), added), Error);
  EXPECT_EQ(editor.nodes().size(), 2U);
  added.from = &editor.node(editor.first());
  EXPECT_EQ(editor.value(editor.insert(Position::end(), added).result()).quantization, kGrid);
}

TEST(GraphEditor, WrapsANodeInAQuantizeDequantizePair) {
  GraphEditor editor(two_nodes(), "test");
  NewNode added = unary("SIN", 0);
  added.quantize_through = QuantizedType{DType::UInt8, kGrid};
  const Inserted inserted = editor.insert(Position::before(editor.last()), added);
  EXPECT_EQ(operators(editor), (Names{"EXP", "SIN", "QUANTIZE", "DEQUANTIZE", "NEG"}));
  EXPECT_EQ(editor.producer(inserted.result()), inserted.last);
  EXPECT_EQ(editor.value(inserted.result()).type, kVector);
  const Value& stored = editor.value(editor.node(inserted.last).inputs[0]);
  EXPECT_EQ(stored.type.dtype, DType::UInt8);
  EXPECT_EQ(stored.quantization, kGrid);
}

TEST(GraphEditor, ReplacingAValueFreesItsProducers) {
  GraphEditor editor(two_nodes(), "test");
  const NodeId neg = editor.last();
  EXPECT_THROW(editor.erase(neg), Error);
  const Inserted sine = editor.insert(Position::before(neg), unary("SIN", 0));
  editor.absorb(sine.node, editor.node(neg));
  editor.absorb(sine.node, editor.node(neg));
  editor.replace_uses(editor.node(neg).outputs[0], sine.result());
  editor.erase_if_unused(neg);
  EXPECT_EQ(operators(editor), Names{"SIN"});
  EXPECT_EQ(editor.only_reader(0), sine.node);

  const Graph graph = std::move(editor).finish();
  EXPECT_EQ(graph.values.size(), 2U);
  EXPECT_EQ(graph.outputs, graph.nodes[0].outputs);
  EXPECT_EQ(graph.inputs, graph.nodes[0].inputs);
  EXPECT_EQ(graph.nodes[0].origins.size(), 1U);
}

}  // namespace
}  // namespace circlet
