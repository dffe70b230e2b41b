#pragma once

#include <gtest/gtest.h>

#include "kernels/reference/circle/circle_reference.h"
#include "runtime/core/error.h"
#include "runtime/exec/session.h"

namespace circlet {

inline Tensor reals(Shape shape, const std::vector<double>& values) {
  return Tensor::of_reals(DType::Float32, std::move(shape), values);
}
inline Tensor ints(Shape shape, const std::vector<std::int64_t>& values) {
  return Tensor::of_integers(DType::Int32, std::move(shape), values);
}

// A graph of one node on constant operands.
inline Graph one_node(const std::string& op, const std::vector<Tensor>& operands, Attributes options,
                      TensorType result) {
  Graph graph;
  Node node{.name = "y", .op = op, .attributes = std::move(options)};
  for (const Tensor& operand : operands) {
    node.inputs.push_back(operand.defined() ? graph.add_value({"c", operand.type(), operand}) : kNoValue);
  }
  node.outputs = graph.outputs = {graph.add_value({"y", std::move(result)})};
  graph.nodes.push_back(node);
  return graph;
}

// The kernel's own result, wide and unrounded.
inline Tensor run_node(const std::string& op, const std::vector<Tensor>& operands, Attributes options = {}) {
  const Graph graph = one_node(op, operands, std::move(options), {});
  Call call(graph, graph.nodes[0], operands);
  return circle_reference().at(op).run(call)[0];
}

template <typename Work>
void expect_error(ErrorKind kind, std::string_view part, Work work) {
  try {
    work();
    ADD_FAILURE() << "no error about " << part;
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), kind) << error.what();
    EXPECT_NE(std::string_view(error.what()).find(part), std::string_view::npos) << error.what();
  }
}

}  // namespace circlet
