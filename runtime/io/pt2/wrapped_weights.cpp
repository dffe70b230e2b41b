#include "runtime/io/pt2/wrapped_weights.h"

#include "runtime/core/error.h"

namespace circlet::pt2 {

std::map<ValueId, Tensor> open_wrapped_weights(Graph& graph, const std::map<ValueId, InnerTensors>& wrapped) {
  struct Wrapper {
    ValueId weight;
    std::string path;  // to it from the weight, with a dot at the end
  };
  std::map<ValueId, Wrapper> wrappers;
  for (const auto& entry : wrapped) wrappers[entry.first] = {entry.first, ""};
  const auto require_plain = [&](const std::vector<ValueId>& ids) {
    for (const ValueId id : ids) {
      if (!wrappers.contains(id)) continue;
      throw Error(ErrorKind::Unsupported,
                  fmt::format("'{}' is of a tensor subclass, whose own code says what its operators do",
                              printable(graph.value(wrappers.at(id).weight).aten.qualified_name)),
                  "Export torchao.utils.unwrap_tensor_subclass(model), or save program.run_decompositions({}).");
    }
  };

  std::map<ValueId, Tensor> opened;
  std::vector<Node> kept;
  for (Node& node : graph.nodes) {
    if (node.op != "export.access_subclass_inner_tensor.default" || node.inputs.size() != 1 ||
        node.outputs.size() != 1 || !wrappers.contains(node.inputs[0])) {
      require_plain(node.inputs);
      kept.push_back(std::move(node));
      continue;
    }
    const Wrapper outer = wrappers.at(node.inputs[0]);
    const std::string path = outer.path + node.attributes.at("attr").string();
    const InnerTensors& tensors = wrapped.at(outer.weight);
    if (const auto found = tensors.find(path); found != tensors.end()) {
      opened[node.outputs[0]] = found->second;
      graph.value(node.outputs[0]).aten.qualified_name = graph.value(outer.weight).aten.qualified_name + "." + path;
    } else {
      wrappers[node.outputs[0]] = {outer.weight, path + "."};
    }
  }
  graph.nodes = std::move(kept);
  require_plain(graph.outputs);
  return opened;
}

}  // namespace circlet::pt2
