#include "kernels/reference/aten/recorded_shapes.h"

#include <algorithm>

#include "kernels/reference/aten/aten_reference.h"
#include "kernels/reference/aten/strided.h"
#include "runtime/core/error.h"
#include "runtime/ir/aten_misrecorded.h"
#include "runtime/ir/size_expression.h"

namespace circlet {
namespace {

bool reads_misrecorded(const Graph& graph) {
  std::vector<bool> is_wrong(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (std::any_of(node.inputs.begin(), node.inputs.end(), [&](ValueId id) { return is_wrong[id]; })) return true;
    for (std::size_t slot = 0; slot < node.outputs.size(); ++slot)
      is_wrong[node.outputs[slot]] = how_misrecorded(graph, node, slot) != Misrecorded::Nothing;
  }
  return false;
}

// A symbolic size stays with the first axis that has its sample value.
void declare_shape(Value& value, const Shape& actual) {
  std::vector<std::shared_ptr<const SizeExpression>> symbolic = std::exchange(value.aten.sizes, {});
  value.type.shape = actual;
  value.aten.strides.clear();
  for (std::size_t axis = 0; axis < actual.size(); ++axis) {
    const auto size = std::find_if(symbolic.begin(), symbolic.end(),
                                   [&](const auto& own) { return own && own->hint == actual[axis]; });
    if (size == symbolic.end()) continue;
    value.type.shape[axis] = kDynamic;
    value.aten.sizes.resize(actual.size());
    value.aten.sizes[axis] = std::exchange(*size, nullptr);
  }
}

Tensor sample_for(const Model& model, std::size_t position) {
  if (position < model.sample_inputs.size()) return aten::writable_copy(model.sample_inputs[position]);
  const Value& input = model.entry().value(model.entry().inputs[position]);
  Shape shape = input.type.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == kDynamic) shape[axis] = input.aten.sizes[axis]->hint.value_or(2);
  }
  return Tensor::wide(input.type.dtype, shape);
}

}  // namespace

void correct_recorded_types(Model& model) {
  Graph& graph = model.entry();
  if (!reads_misrecorded(graph)) return;
  std::vector<Tensor> tensors;
  for (const Value& value : graph.values) tensors.push_back(value.constant);
  const auto no_subgraphs = [](Subgraph, const std::vector<Tensor>&) -> std::vector<Tensor> {
    fail(ErrorKind::Unsupported, "the graph has control flow");
  };
  try {
    for (std::size_t i = 0; i < graph.inputs.size(); ++i) tensors[graph.inputs[i]] = sample_for(model, i);
    for (const Node& node : graph.nodes) {
      std::vector<Tensor> inputs;
      for (const ValueId id : node.inputs) inputs.push_back(tensors[id]);
      Call call(graph, node, std::move(inputs), Parallel::serial(), no_subgraphs);
      const std::vector<Tensor> results = aten_reference().at(node.op).run(call);
      for (std::size_t i = 0; i < std::min(results.size(), node.outputs.size()); ++i) {
        Value& value = graph.value(node.outputs[i]);
        value.type.dtype = results[i].dtype();
        if (!value.type.admits(results[i].type())) declare_shape(value, results[i].shape());
        tensors[node.outputs[i]] = results[i];
      }
    }
  } catch (const Error& error) {
    // Whoever runs or converts the model meets the same cause, and names its node.
    model.notes.push_back("the types after an LSTM, `unique` or `bincount` could not all be checked: " + error.cause());
  }
}

}  // namespace circlet
