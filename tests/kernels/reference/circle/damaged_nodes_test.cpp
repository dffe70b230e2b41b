#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "kernels/reference/circle/circle_reference.h"
#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/ir/target_check.h"
#include "tests/support/recorded_cases.h"

namespace circlet {
namespace {

// Changes a node as a damaged file might, in ways that the reader cannot know are wrong.
class Vandal {
 public:
  explicit Vandal(unsigned seed) : random_(seed) {}

  void damage(Graph& graph) {
    Node& node = graph.nodes[0];
    const ValueId id = node.inputs[below(node.inputs.size())];
    if (id == kNoValue) return;
    Value& value = graph.value(id);
    switch (below(8)) {
      case 0:
        node.inputs[below(node.inputs.size())] = below(2) == 0 ? kNoValue : id;
        break;
      case 1:
        return damage_option(node);
      case 2:
        return damage_scale(below(2) == 0 ? value : graph.value(node.outputs[0]));
      case 3:
        value.constant = value.constant.cast(static_cast<DType>(below(14)));
        break;
      case 4:
      case 5:
        value.constant = value.constant.clone();
        if (value.constant.size() > 0) value.constant.set_integer(below(value.constant.size()), odd_number());
        break;
      default:
        value.constant = Tensor::zeros(value.type.dtype, damaged(value.type.shape));
    }
    value.type = value.constant.type();
  }

 private:
  std::size_t below(std::size_t count) { return random_() % count; }

  std::int64_t odd_number() {
    constexpr std::int64_t kOdd[] = {0, 0, 1, -1, 2, -2, 3, 7, -9, 1000, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
    return kOdd[below(std::size(kOdd))];
  }

  Shape damaged(Shape shape) {
    if (shape.empty() || below(6) == 0) shape.push_back(1);
    shape[below(shape.size())] = static_cast<std::int64_t>(below(4));
    if (below(6) == 0) shape.pop_back();
    return shape;
  }

  void damage_option(Node& node) {
    if (node.attributes.size() == 0) return;
    const auto [name, old] = *(node.attributes.begin() + below(node.attributes.size()));
    if (old.is<std::int64_t>()) node.attributes.set(name, static_cast<std::int32_t>(odd_number()));
    if (old.is<bool>()) node.attributes.set(name, !old.boolean());
    if (old.is<double>()) node.attributes.set(name, below(2) == 0 ? NAN : -1e30);
  }

  void damage_scale(Value& value) {
    constexpr float kOdd[] = {0, -1, 1e-30F, 1e30F, INFINITY, NAN, 3e3F, 1e-7F};
    if (!value.quantization) value.quantization = Quantization{{1}, {0}};
    if (below(2) == 0) value.quantization->scales[0] = kOdd[below(std::size(kOdd))];
    if (below(2) == 0) value.quantization->zero_points[0] = odd_number();
  }

  std::mt19937 random_;
};

TEST(DamagedNodes, EndInAResultOfTheRulesShapeOrAnError) {
  const Limits usual = std::exchange(limits(), {.tensor_bytes = 1U << 22U});
  const unsigned rounds = std::getenv("CIRCLET_LONG_TESTS") != nullptr ? 400 : 10;
  unsigned seed = 0, refused = 0;
  for (const Recorded& recorded : recorded_cases()) {
    if (recorded.model.graphs.size() > 1) continue;  // Subgraphs run only in an execution.
    for (unsigned round = 0; round < rounds; ++round, ++seed) {
      Graph graph = recorded.model.entry();
      for (std::size_t i = 0; i < recorded.inputs.size(); ++i)
        graph.value(graph.inputs[i]).constant = recorded.inputs[i];
      for (const State& state : recorded.model.states) graph.value(graph.inputs[state.input]).constant = state.initial;
      Vandal vandal(seed);
      for (unsigned times = 0; times <= round % 3; ++times) vandal.damage(graph);

      const Node& node = graph.nodes[0];
      std::vector<Tensor> inputs;
      std::vector<KnownOperand> known;
      for (const ValueId id : node.inputs) {
        const Tensor& input = inputs.emplace_back(id == kNoValue ? Tensor() : graph.value(id).constant);
        known.push_back({input.defined(), input.type(), input});
      }
      target_refusal(Target::Luci, graph, node);
      try {
        const Kernel& kernel = circle_reference().at(node.op);
        const std::vector<TensorType> types = kernel.shapes(graph, node, known);
        Call call(graph, node, inputs);
        const Tensor result = kernel.run(call).at(0);
        EXPECT_TRUE(types.at(0).admits({types[0].dtype, result.shape()})) << recorded.name << ", seed " << seed;
      } catch (const Error& error) {
        EXPECT_NE(error.kind(), ErrorKind::Internal) << recorded.name << ", seed " << seed << ": " << error.what();
        ++refused;
      }
    }
  }
  limits() = usual;
  EXPECT_GT(refused, seed / 10);
}

}  // namespace
}  // namespace circlet
