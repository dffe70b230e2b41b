#include "kernels/reference/circle/declared_shapes.h"

#include <algorithm>

#include "kernels/reference/circle/circle_reference.h"
#include "runtime/core/error.h"
#include "runtime/ir/quantization.h"

namespace circlet {
namespace {

constexpr std::int64_t kLongestShape = 64;  // the results that are worked out, since they may be sizes

class Settler {
 public:
  explicit Settler(Model& model)
      : model_(model),
        are_hints_(model.description.starts_with("TFLite: ")),
        has_every_signature_(model.description == "Circlet"),
        visits_(model.graphs.size()) {}

  // Returns false if the graph has been visited too often, as one that many nodes call may be.
  bool settle(std::size_t number) {
    constexpr std::size_t kMostVisits = 16;
    if (++visits_[number] > kMostVisits) return false;
    Graph& graph = model_.graphs[number];
    std::vector<Tensor> contents;
    for (const Value& value : graph.values) contents.push_back(value.constant);
    for (const Node& node : graph.nodes) {
      try {
        node.op == "IF" || node.op == "WHILE" ? settle_call(graph, node) : settle_node(graph, node, contents);
      } catch (const Error& error) {
        // Running the node will say what is wrong with it.
        if (error.kind() == ErrorKind::Interrupted) throw;
      }
    }
    return true;
  }

 private:
  static std::size_t index(ValueId id) { return static_cast<std::size_t>(id); }
  static bool is_shapeless(const Value& value) { return value.type.shape.size() == (value.is_complex ? 1 : 0); }

  void settle_result(Value& result, const Shape& given, bool follows_dynamic) const {
    Shape& declared = result.type.shape;
    if (is_shapeless(result) || (are_hints_ && declared.size() != given.size())) declared = given;
    if (declared.size() != given.size()) return;
    const bool has_signature = !is_static(declared);
    for (std::size_t axis = 0; axis < given.size(); ++axis) {
      const bool may_stand_in = follows_dynamic && declared[axis] == 1 && !has_every_signature_;
      if (given[axis] == kDynamic && !has_signature && (are_hints_ || may_stand_in)) declared[axis] = kDynamic;
      if (given[axis] != kDynamic && declared[axis] != kDynamic && are_hints_) declared[axis] = given[axis];
    }
  }

  void settle_node(Graph& graph, const Node& node, std::vector<Tensor>& contents) const {
    const Kernel& kernel = circle_reference().at(node.op);
    std::vector<KnownOperand> operands;
    for (const ValueId id : node.inputs)
      operands.push_back(id == kNoValue ? KnownOperand()
                                        : KnownOperand{true, graph.value(id).type, contents[index(id)]});
    const bool follows_dynamic = std::any_of(
        operands.begin(), operands.end(), [](const KnownOperand& operand) { return !is_static(operand.type.shape); });
    const std::vector<TensorType> types = kernel.shapes(graph, node, operands);
    for (std::size_t i = 0; i < std::min(types.size(), node.outputs.size()); ++i)
      settle_result(graph.value(node.outputs[i]), types[i].shape, follows_dynamic);
    if (node.outputs.size() != 1 || types.empty() || follows_dynamic) return;
    const bool may_be_sizes = is_integer(types[0].dtype) && !is_quantized(graph.value(node.outputs[0])) &&
                              is_static(types[0].shape) && element_count(types[0].shape) <= kLongestShape;
    if (may_be_sizes) contents[index(node.outputs[0])] = worked_out(kernel, graph, node, operands);
  }

  static Tensor worked_out(const Kernel& kernel, const Graph& graph, const Node& node,
                           const std::vector<KnownOperand>& operands) {
    std::vector<Tensor> inputs;
    for (const KnownOperand& operand : operands) {
      const Shape& shape = operand.type.shape;
      const bool needs_elements = kernel.traits.form != Form::ReadsShape;
      if (needs_elements && operand.present && (!operand.content.defined() || operand.content.size() > kLongestShape))
        return {};
      inputs.push_back(needs_elements ? operand.content
                                      : Tensor::zeros(operand.type.dtype, {}).view(shape, Shape(shape.size()), 0));
    }
    Call call(graph, node, std::move(inputs));
    return kernel.run(call)[0];
  }

  // Runtimes give a subgraph's inputs the shapes of the operands. Returns whether that made one more general.
  bool admit(Value& input, const Shape& given) const {
    Shape& declared = input.type.shape;
    const Shape before = declared;
    if (is_shapeless(input)) declared = given;
    for (std::size_t axis = 0; are_hints_ && declared.size() == given.size() && axis < given.size(); ++axis) {
      if (declared[axis] != given[axis]) declared[axis] = kDynamic;
    }
    return declared != before;
  }

  // From the values `ids` of one graph to the inputs of another.
  bool pass(const Graph& from, std::span<const ValueId> ids, Graph& to) const {
    bool has_changed = false;
    for (std::size_t i = 0; i < std::min(ids.size(), to.inputs.size()); ++i) {
      if (ids[i] != kNoValue) has_changed |= admit(to.value(to.inputs[i]), Shape(from.value(ids[i]).type.shape));
    }
    return has_changed;
  }

  void settle_call(Graph& graph, const Node& node) {
    const bool is_loop = node.op == "WHILE";
    const std::size_t first =
        node.attributes.at(is_loop ? "body_subgraph_index" : "then_subgraph_index").subgraph().index;
    const std::size_t second =
        node.attributes.at(is_loop ? "cond_subgraph_index" : "else_subgraph_index").subgraph().index;
    Graph &one = model_.graphs[first], &other = model_.graphs[second];
    const auto operands = std::span(node.inputs).subspan(is_loop || node.inputs.empty() ? 0 : 1);
    pass(graph, operands, one);
    while (settle(first) && is_loop && pass(one, one.outputs, one)) {
    }
    pass(is_loop ? one : graph, is_loop ? std::span<const ValueId>(one.inputs) : operands, other);
    settle(second);
    const std::vector<ValueId>&firsts = one.outputs, &seconds = is_loop ? one.inputs : other.outputs;
    for (std::size_t i = 0; i < std::min({node.outputs.size(), firsts.size(), seconds.size()}); ++i) {
      Shape either = one.value(firsts[i]).type.shape;
      const Shape& alternative = (is_loop ? one : other).value(seconds[i]).type.shape;
      if (either.size() != alternative.size()) continue;
      for (std::size_t axis = 0; axis < either.size(); ++axis) {
        if (either[axis] != alternative[axis]) either[axis] = kDynamic;
      }
      settle_result(graph.value(node.outputs[i]), either, true);
    }
  }

  Model& model_;
  bool are_hints_, has_every_signature_;
  std::vector<std::size_t> visits_;  // by graph
};

}  // namespace

void settle_declared_shapes(Model& model) { Settler(model).settle(0); }

}  // namespace circlet
