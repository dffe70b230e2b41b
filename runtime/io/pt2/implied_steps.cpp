// What an export leaves unsaid about a node: that it is complex, the casts of autocast, and the writes of `out=`.
#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/io/pt2/aliasing.h"
#include "runtime/io/pt2/autocast.h"
#include "runtime/io/pt2/graph_reader.h"
#include "runtime/ir/aten_complex.h"

namespace circlet::pt2 {

void GraphReader::mark_complex(std::span<const Json> inputs, Node& node) const {
  if (node.op.starts_with("higher_order.")) return;  // they only hand values on
  const auto holds_complex = [&](const std::vector<ValueId>& ids) {
    return std::any_of(ids.begin(), ids.end(), [&](ValueId id) { return is_complex(id); });
  };
  const bool has_literal =
      std::any_of(inputs.begin(), inputs.end(), [](Json input) { return input["arg"].find("as_complex").has_value(); });
  if (!holds_complex(node.inputs) && !holds_complex(node.outputs) && !has_literal &&
      find_aten_signature(node.op) != nullptr) {
    return;
  }
  if (!node.op.starts_with("aten.")) fail(ErrorKind::Unsupported, "the operator takes no complex tensors");
  node.op = complex_operator(node.op);
  node.attributes.set(kComplexResults, holds_complex(node.outputs));
  for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
    if (is_complex(node.inputs[slot])) mark_complex_operand(node.attributes, slot);
  }
}

// Adds a node that the file only implies. Its result is like its first operand, but for the type.
ValueId GraphReader::add_step(const Node& cause, std::string_view op, std::vector<ValueId> operands,
                              const Attributes& arguments, DType dtype) {
  const Value& like = graph_.value(operands[0]);
  Node node{.name = node_names_.next(cause.name + (operands.size() == 1 ? "_autocast" : "_out")),
            .op = std::string(op),
            .inputs = std::move(operands)};
  node.outputs = {graph_.add_value({.name = value_names_.claim(node.name),
                                    .type = {dtype, like.type.shape},
                                    .aten = {.sizes = like.aten.sizes, .strides = like.aten.strides}})};
  if (is_complex(node.inputs[0])) complex_.insert(node.outputs[0]);
  node.metadata = cause.metadata;
  node.origins = {origin_of(node)};
  const AtenSignature& signature = *find_aten_signature(op);
  for (const AtenParameter& parameter : signature.parameters) {
    node.attributes.set(parameter.name, arguments.get_or(parameter.name, parameter.fallback.value_or(Attribute())));
  }
  mark_complex({}, node);
  mark_aliasing(graph_, signature, node);
  return graph_.nodes.emplace_back(std::move(node)).outputs[0];
}

void GraphReader::add_autocasts(Node& node) {
  for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
    const DType wanted = autocast_type(graph_, node, slot);
    if (wanted == graph_.value(node.inputs[slot]).type.dtype) continue;
    node.inputs[slot] =
        add_step(node, "aten._to_copy.default", {node.inputs[slot]}, {{"self", Operand{0}}, {"dtype", wanted}}, wanted);
  }
}

// Writes the results of a call with `out=` where they go. Their names then stand for those places.
void GraphReader::add_copies(const Node& node, std::span<const Json> destinations, std::span<const Json> results) {
  for (std::size_t i = 0; i < destinations.size(); ++i) {
    const std::string_view name = results[i]["as_tensor"]["name"].string();
    const ValueId place = result(destinations[i]["arg"]), content = lookup(name);
    const TensorType type = graph_.value(place).type;
    if (type.shape == graph_.value(content).type.shape) {
      scopes_.back().values[name] = add_step(node, "aten.copy_.default", {place, content},
                                             {{"self", Operand{0}}, {"src", Operand{1}}}, type.dtype);
    } else if (std::count(type.shape.begin(), type.shape.end(), 0) == 0) {
      fail(ErrorKind::Unsupported, "the tensor given as `out` has another shape than the result, and is not empty");
    }
  }
}

}  // namespace circlet::pt2
