#include "runtime/io/pt2/aliasing.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/ir/aten_complex.h"
#include "runtime/ir/aten_strides.h"
#include "runtime/ir/dataflow.h"
#include "runtime/ir/size_expression.h"

namespace circlet::pt2 {
namespace {

// A value's shape on the sample inputs, which is what its strides were recorded for.
std::optional<Shape> sample_shape(const Value& value) {
  Shape shape = value.type.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != kDynamic) continue;
    const std::optional<std::int64_t> hint = value.aten.sizes[axis]->hint;
    if (!hint || *hint < 0) return std::nullopt;
    shape[axis] = *hint;
  }
  return value.aten.strides.size() == shape.size() ? std::optional(shape) : std::nullopt;
}

bool copies(const Node& node, const Value& input, const Value& output) {
  const std::string op = is_complex_operator(node.op) ? real_operator(node.op) : node.op;
  const auto is = [&](std::string_view prefix) { return op.starts_with(prefix); };
  if (is("aten.resize")) {
    const std::optional<Shape> from = sample_shape(input), to = sample_shape(output);
    return from && to && element_count(*from) < element_count(*to);
  }
  const bool converts = is("aten.to.") || is("aten.type_as.") || is("aten.contiguous.");
  const bool reshapes = is("aten.reshape") || is("aten.flatten.") || is("aten.ravel.");
  if (!converts && !reshapes) return false;
  if (is_complex_operand(node, 0) != has_complex_results(node)) return true;
  if (input.type.dtype != output.type.dtype || node.attributes.get_or("copy", false).boolean()) return true;
  const std::optional<Shape> from = sample_shape(input), to = sample_shape(output);
  if (!from || !to || element_count(*from) != element_count(*to)) return false;
  if (converts) return !same_layout(*from, input.aten.strides, output.aten.strides);
  if (is("aten.ravel.")) return !same_layout(*from, input.aten.strides, row_major_strides(*from));
  return !strides_for_view(*from, input.aten.strides, *to);
}

}  // namespace

void mark_aliasing(const Graph& graph, const AtenSignature& signature, Node& node) {
  for (const AtenParameter& parameter : signature.parameters) {
    if (!parameter.is_aliased && !parameter.is_written) continue;
    const Attribute& argument = node.attributes.at(parameter.name);
    if (!argument.is<Operand>()) continue;
    const std::size_t slot = argument.operand().slot;
    if (&parameter == &signature.parameters.front()) node.aliases = slot;
    if (parameter.is_written && node.attributes.get_or("training", true).boolean()) node.writes.push_back(slot);
  }
  // These update their running statistics in training mode, though their schemas do not say so.
  const bool updates_statistics =
      node.op == "aten.instance_norm.default"
          ? node.attributes.at("use_input_stats").boolean()
          : (node.op == "aten.batch_norm.default" || node.op == "aten.native_batch_norm.default") &&
                node.attributes.at("training").boolean();
  for (const char* name : {"running_mean", "running_var"}) {
    if (updates_statistics && node.attributes.at(name).is<Operand>()) {
      node.writes.push_back(node.attributes.at(name).operand().slot);
    }
  }
  if (node.aliases && node.outputs.size() == 1 &&
      copies(node, graph.value(node.inputs[*node.aliases]), graph.value(node.outputs[0]))) {
    node.aliases.reset();
  }
}

bool hides_views(std::string_view op) {
  constexpr std::string_view kOperators[] = {"aten.atleast_1d.Sequence",    "aten.atleast_2d.Sequence",
                                             "aten.atleast_3d.Sequence",    "aten.broadcast_tensors.default",
                                             "aten.cartesian_prod.default", "aten.einsum.default",
                                             "aten.meshgrid.default",       "aten.meshgrid.indexing",
                                             "aten.sum_to_size.default",    "complex.resolve_conj.default"};
  return std::find(std::begin(kOperators), std::end(kOperators), op) != std::end(kOperators);
}

void refuse_hidden_views(const Graph& graph) {
  const Dataflow dataflow(graph);
  for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
    const Node& node = graph.nodes[position];
    // With several operands, these two compute.
    const bool computes =
        node.inputs.size() > 1 && (node.op.starts_with("aten.einsum") || node.op.starts_with("aten.cart"));
    if (!hides_views(node.op) || computes) continue;
    const auto is_written = [&](ValueId id) { return dataflow.last_writer(id) > position; };
    if (std::any_of(node.inputs.begin(), node.inputs.end(), is_written) ||
        std::any_of(node.outputs.begin(), node.outputs.end(), is_written)) {
      throw Error(ErrorKind::Unsupported, "its result may be a view of its operand, and one of them is written later",
                  "Export with run_decompositions(), or write to a clone() that is made first.")
          .at_node(node.name, node.op, node.source_line());
    }
  }
}

void mark_layouts_that_matter(Graph& graph) {
  const Dataflow dataflow(graph);
  for (const Node& node : graph.nodes) {
    const auto mark = [&](std::size_t slot) {
      graph.value(dataflow.storage_of(node.inputs[slot])).aten.layout_matters = true;
    };
    for (const std::size_t slot : node.writes) mark(slot);
    const bool reads_strides = node.op.starts_with("aten.as_strided") || node.op.starts_with("aten.sym_stride.") ||
                               node.op.starts_with("aten.sym_is_contiguous.") ||
                               node.op.starts_with("aten.sym_storage_offset.");
    if (reads_strides && !node.inputs.empty()) mark(0);
  }
  for (ValueId id = 0; static_cast<std::size_t>(id) < graph.values.size(); ++id) {
    graph.value(id).aten.layout_matters = graph.value(dataflow.storage_of(id)).aten.layout_matters;
  }
}

}  // namespace circlet::pt2
