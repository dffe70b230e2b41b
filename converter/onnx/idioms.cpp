#include "converter/onnx/idioms.h"

#include <algorithm>
#include <array>
#include <numbers>

#include "runtime/ir/dataflow.h"

namespace circlet::converter::from_onnx {
namespace {

class Idioms {
 public:
  explicit Idioms(const Graph& graph) : graph_(graph), flow_(graph) {}

  // A tensor that is put on a grid and taken off it again can be a quantized tensor of Circle's.
  void join_quantize_pair(Node& node) const {
    const Node* first = made_by(node.inputs[0], "QuantizeLinear");
    if (first == nullptr || first->attributes.find("precision") != nullptr) return;
    if (same_number(*first, node, 1) && same_number(*first, node, 2) && is_float(first->inputs[0]) &&
        is_float(first->inputs[1]) && is_float(node.outputs[0])) {
      become(node, kThroughGrid, {first->inputs[0], node.inputs[1], node.inputs[2]}, {first});
    }
  }

  // Before opset 20, exporters write x * (erf(x / sqrt 2) + 1) * 0.5, with the factors in any order.
  void join_gelu(Node& node) const {
    for (const int side : {0, 1}) {
      const Node* inner = made_by(node.inputs[side], "Mul");
      if (inner == nullptr) continue;
      std::array factors{inner->inputs[0], inner->inputs[1], node.inputs[1 - side]};
      std::sort(factors.begin(), factors.end());
      do {
        const auto [x, half, rest] = factors;
        const Node* sum = made_by(rest, "Add");
        const Node* erf = sum != nullptr && is_number(sum->inputs[1], 1) ? made_by(sum->inputs[0], "Erf") : nullptr;
        const Node* quotient = erf != nullptr ? made_by(erf->inputs[0], "Div") : nullptr;
        if (quotient != nullptr && quotient->inputs[0] == x &&
            is_number(quotient->inputs[1], std::numbers::sqrt2_v<float>) && is_number(half, 0.5F)) {
          return become(node, "Gelu", {x}, {quotient, erf, sum, inner});
        }
      } while (std::next_permutation(factors.begin(), factors.end()));
    }
  }

 private:
  const Node* made_by(ValueId id, std::string_view op) const {
    const std::optional<std::size_t> maker = flow_.producer(id);
    return maker && graph_.nodes[*maker].op == op ? &graph_.nodes[*maker] : nullptr;
  }

  bool is_float(ValueId id) const { return graph_.value(id).type.dtype == DType::Float32; }

  bool is_number(ValueId id, float number) const {
    const Tensor& content = graph_.value(id).constant;
    return content.defined() && content.rank() == 0 && is_float(id) && content.real(0) == number;
  }

  bool same_number(const Node& first, const Node& second, std::size_t slot) const {
    const auto content = [&](const Node& node) {
      return slot < node.inputs.size() && node.inputs[slot] != kNoValue ? graph_.value(node.inputs[slot]).constant
                                                                        : Tensor();
    };
    const Tensor a = content(first), b = content(second);
    return a.size() == 1 && b.size() == 1 && a.dtype() == b.dtype() && a.real(0) == b.real(0);
  }

  static void become(Node& node, const char* op, std::vector<ValueId> operands,
                     std::initializer_list<const Node*> others) {
    node.op = op;
    node.inputs = std::move(operands);
    node.attributes = {};
    for (const Node* other : others)
      node.origins.insert(node.origins.end(), other->origins.begin(), other->origins.end());
  }

  const Graph& graph_;
  const Dataflow flow_;
};

}  // namespace

void join_idioms(Graph& graph) {
  const Idioms idioms(graph);
  for (Node& node : graph.nodes) {
    if (node.outputs.empty()) continue;
    if (node.op == "DequantizeLinear") idioms.join_quantize_pair(node);
    if (node.op == "Mul") idioms.join_gelu(node);
  }
}

}  // namespace circlet::converter::from_onnx
