#pragma once

#include <map>
#include <string>

#include "kernels/plan/translation.h"

namespace circlet::plan {

// Reads the operands and options of a Circle node.
class CircleNode {
 public:
  explicit CircleNode(Translation& translation) : t(translation), node(translation.node()), operands(node.inputs) {}

  ValueId operator[](std::size_t slot) const { return slot < operands.size() ? operands[slot] : kNoValue; }
  Shape integers(std::size_t slot) const { return t.content((*this)[slot]).to_integers(); }
  std::int64_t integer(const char* option, std::int64_t fallback = 0) const {
    return node.attributes.get_or(option, fallback).integer();
  }
  bool flag(const char* option) const { return node.attributes.get_or(option, false).boolean(); }
  double real(const char* option) const { return static_cast<float>(node.attributes.get_or(option, 0.0).real()); }
  std::string name(const char* option, const char* fallback) const {
    return node.attributes.get_or(option, fallback).string();
  }
  const Value& result(std::size_t slot = 0) const { return t.program().graph().value(node.outputs[slot]); }

  Sliding sliding(const std::string& axis, std::int64_t size = 1) const {
    return {.size = size,
            .stride = integer(("stride_" + axis).c_str()),
            .dilation = integer(("dilation_" + axis + "_factor").c_str(), 1),
            .same = name("padding", "SAME") == "SAME"};
  }

  fast::Clamp activation() const {
    static const std::map<std::string, fast::Clamp> clamps{
        {"NONE", {}}, {"RELU", {0, fast::kInfinity}}, {"RELU6", {0, 6}}, {"RELU_N1_TO_1", {-1, 1}}};
    const auto found = clamps.find(name("fused_activation_function", "NONE"));
    expect(found != clamps.end());
    return found->second;
  }

  Operation activated(Operation operation) const {
    operation.finish.clamp = activation();
    expect(operation.as<CombineWhole>() == nullptr || !operation.finish.clamps());
    return operation;
  }

  Translation& t;
  const Node& node;
  std::vector<ValueId> operands;  // The node's, unless one is replaced by a constant that planning made.
};

// For a node that computes on quantized tensors.
Operation from_quantized(const CircleNode& n);

Operation lstm(const CircleNode& n);
Operation general_lstm(const CircleNode& n);
Operation svdf(const CircleNode& n);
Operation gru(const CircleNode& n);
Operation branch(const CircleNode& n);
Operation loop(const CircleNode& n);

}  // namespace circlet::plan
