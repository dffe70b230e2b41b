#pragma once

#include <deque>
#include <optional>

#include "kernels/plan/operation.h"
#include "runtime/exec/kernel.h"

namespace circlet::plan {

// What is certain of a value for the inputs being planned for.
struct Facts {
  std::optional<TensorType> type;  // Has no dynamic size.
  Tensor content;                  // Contiguous, and stored as declared or encoded.
  // A node names it for its shape alone, as `expand_as` does. It has to exist, for that node's reference to run.
  bool must_exist = false;
};

// A graph as operations, in order.
struct Program {
  const Graph& graph() const { return model->graphs[graph_index]; }
  Facts& facts(ValueId id) { return values[static_cast<std::size_t>(id)]; }
  const Facts& facts(ValueId id) const { return values[static_cast<std::size_t>(id)]; }
  const Shape& shape(ValueId id) const { return facts(id).type->shape; }
  DType dtype(ValueId id) const { return facts(id).type->dtype; }
  std::int64_t size(ValueId id) const { return element_count(shape(id)); }
  bool in_graph(ValueId id) const { return static_cast<std::size_t>(id) < graph().values.size(); }
  // The value of a float32 constant with one element.
  std::optional<float> scalar(ValueId id) const;

  const Model* model;
  const KernelTable* kernels;
  std::deque<Facts> values;  // The graph's, and then constants that planning made.
  std::vector<Operation> operations;
  std::size_t graph_index = 0;
  std::shared_ptr<const std::vector<int>> callers;  // By graph: how often nodes name it.
};

bool calls_a_graph(const Node& node);

Program read_program(const Model& model, const KernelTable& kernels, std::span<const TensorType> inputs,
                     Parallel& parallel);
Program read_subgraph(const Program& caller, std::size_t graph, const std::vector<Facts>& inputs);

}  // namespace circlet::plan
