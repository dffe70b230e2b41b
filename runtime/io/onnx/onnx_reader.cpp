#include "runtime/io/onnx/onnx_reader.h"

#include <algorithm>
#include <deque>
#include <map>
#include <tuple>
#include <unordered_map>

#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/io/onnx/fused_operators.h"
#include "runtime/io/onnx/provenance.h"
#include "runtime/io/onnx/tensor_reader.h"
#include "runtime/ir/onnx_node.h"
#include "runtime/ir/size_expression.h"

namespace circlet {
namespace onnx {
namespace {

template <typename T>
using ByName = std::unordered_map<std::string_view, T>;
using Arguments = std::map<std::string_view, const AttributeMessage*>;

// The names of a graph, or of one call of a function.
struct Scope {
  enum class Progress { Waiting, Begun, Read };

  Graph& graph;
  const std::vector<NodeMessage>& nodes;
  const Opsets& opsets;
  const Arguments& arguments;  // of the function that this lies in
  std::string prefix;          // of the names that the user sees
  Origin caller;
  Scope* outer = nullptr;  // for a subgraph

  ByName<ValueId> values;
  ByName<Encoded> initializers;
  ByName<const ValueMessage*> declared;
  ByName<std::size_t> producers;
  std::vector<Progress> progress;
  std::map<ValueId, ValueId> captures;  // an outer value's stand-in here
};

TensorType type_of(const ValueMessage& value) {
  const std::optional<DType> dtype = find_dtype(value.element_type);
  if (!dtype || !value.shape) return undeclared_type();
  TensorType type{*dtype, {}};
  for (const auto& dimension : *value.shape) type.shape.push_back(std::max(dimension.size, kDynamic));
  return type;
}

// A name that is no formula, such as "?", ties the size to no other.
std::shared_ptr<const SizeExpression> size_named(std::string_view name) {
  try {
    return name.empty() ? nullptr : SizeExpression::parse(name);
  } catch (const Error&) {
    return nullptr;
  }
}

Value model_input(const ValueMessage& input) {
  const std::string name = printable(input.name);
  if (!input.is_tensor)
    fail(ErrorKind::Unsupported, "the input '{}' is a sequence, map or optional, not a tensor", name);
  dtype_of_code(input.element_type);
  if (!input.shape) {
    throw Error(ErrorKind::Unsupported, fmt::format("the input '{}' has no declared rank", name),
                "Declare its shape. Each size may be left open.");
  }
  Value value{.name = std::string(input.name), .type = type_of(input)};
  if (is_static(value.type.shape)) return value;
  for (const auto& dimension : *input.shape) {
    value.aten.sizes.push_back(dimension.size < 0 ? size_named(dimension.symbol) : nullptr);
  }
  return value;
}

class Reader {
 public:
  Reader(const Bytes& content, const std::string& path)
      : message_(parse_model(content.text())),
        tensors_(content, path),
        budget_(std::max<std::size_t>(content.size(), 1U << 12U) * limits().zip_expansion) {
    for (const FunctionMessage& function : message_.functions) {
      functions_[{function.domain, function.name, function.overload}] = &function;
    }
  }

  Model read() {
    require(message_.graph.has_value(), "is cut short, or is no ONNX model: it has no graph");
    const GraphMessage message = parse_graph(*message_.graph);
    const Arguments none;
    Scope scope{graphs_.emplace_back(), message.nodes, message_.opsets, none};
    read_graph(message, scope);
    require(!scope.graph.outputs.empty(), "its graph has no outputs");

    Model model{.dialect = Dialect::Onnx};
    model.description = fmt::format("ONNX, IR {}", message_.ir_version);
    if (!message_.producer.empty()) {
      model.description += fmt::format(": {} {}", message_.producer, message_.producer_version);
    }
    for (Graph& graph : graphs_) {
      take_fused_operators_apart(graph, opset_in(message_.opsets, "").value_or(kNewestOpset));
      model.graphs.push_back(std::move(graph));
    }
    return model;
  }

 private:
  static std::optional<std::int64_t> opset_in(const Opsets& opsets, std::string_view domain) {
    std::optional<std::int64_t> newest;
    for (const auto& [name, version] : opsets) {
      if (name == domain) newest = std::max(newest.value_or(version), version);
    }
    return newest;
  }

  // Functions that call each other twice over would let a small file ask for any number of nodes.
  void spend(std::size_t bytes) {
    if (bytes > budget_) {
      throw Error(ErrorKind::Limit,
                  fmt::format("its functions expand to over {} times its size", limits().zip_expansion),
                  "Raise the limit with --max-zip-expansion.");
    }
    budget_ -= bytes;
  }

  template <typename Work>
  void nested(Work work) {
    if (++depth_ > limits().nesting) {
      throw Error(ErrorKind::Limit,
                  fmt::format("subgraphs and functions nest deeper than the limit of {}", limits().nesting),
                  "Raise the limit with --max-nesting, unless a function calls itself.");
    }
    work();
    --depth_;
  }

  void read_graph(const GraphMessage& message, Scope& scope) {
    if (message.has_sparse_initializers) fail(ErrorKind::Unsupported, "sparse initializers are not supported");
    scope.graph.name = message.name;
    for (const auto& [name, tensor] : message.initializers) {
      require(scope.initializers.emplace(name, tensor).second, "two initializers are named '{}'", printable(name));
    }
    for (const auto* list : {&message.values, &message.outputs}) {
      for (const ValueMessage& value : *list) scope.declared[value.name] = &value;
    }
    for (const ValueMessage& input : message.inputs) {
      if (scope.initializers.contains(input.name)) continue;
      const Value value = scope.outer ? Value{std::string(input.name), type_of(input)} : model_input(input);
      scope.graph.inputs.push_back(scope.graph.add_value(value));
      require(scope.values.emplace(input.name, scope.graph.inputs.back()).second, "two inputs are named '{}'",
              printable(input.name));
    }
    read_nodes(scope);
    for (const ValueMessage& output : message.outputs) {
      scope.graph.outputs.push_back(value_named(output.name, scope));
      require(scope.graph.outputs.back() != kNoValue, "an output of the graph is absent");
    }
  }

  void read_nodes(Scope& scope) {
    scope.progress.resize(scope.nodes.size());
    for (std::size_t position = 0; position < scope.nodes.size(); ++position) {
      for (const std::string_view name : scope.nodes[position].outputs) {
        const bool is_given = scope.values.contains(name) || scope.initializers.contains(name);
        require(name.empty() || (!is_given && scope.producers.emplace(name, position).second),
                "the tensor '{}' is made twice", printable(name));
      }
    }
    for (std::size_t position = 0; position < scope.nodes.size(); ++position) read_with_producers(position, scope);
  }

  // Runtimes accept nodes in any order, so a node's producers are read first wherever they stand.
  void read_with_producers(std::size_t first, Scope& scope) {
    using enum Scope::Progress;
    if (scope.progress[first] != Waiting) return;
    scope.progress[first] = Begun;
    std::vector<std::pair<std::size_t, std::size_t>> pending{{first, 0}};  // a node and its next operand
    while (!pending.empty()) {
      const auto [position, slot] = pending.back();
      const NodeMessage& message = scope.nodes[position];
      if (slot == message.inputs.size()) {
        read_node(message, scope);
        scope.progress[position] = Read;
        pending.pop_back();
        continue;
      }
      ++pending.back().second;
      const auto producer = scope.producers.find(message.inputs[slot]);
      if (producer == scope.producers.end() || scope.progress[producer->second] != Waiting) continue;
      scope.progress[producer->second] = Begun;
      pending.emplace_back(producer->second, 0);
    }
  }

  ValueId value_named(std::string_view name, Scope& scope) {
    if (name.empty()) return kNoValue;
    if (const auto producer = scope.producers.find(name); producer != scope.producers.end()) {
      if (!scope.values.contains(name)) nested([&] { read_with_producers(producer->second, scope); });
      require(scope.values.contains(name), "the tensor '{}' depends on itself", printable(name));
    }
    if (const auto found = scope.values.find(name); found != scope.values.end()) return found->second;
    if (const auto found = scope.initializers.find(name); found != scope.initializers.end()) {
      return scope.values[name] = add_constant(scope, name, tensors_.read(found->second));
    }
    require(scope.outer != nullptr, "the tensor '{}' is read, but nothing makes it", printable(name));
    const ValueId outer = value_named(name, *scope.outer);
    if (outer == kNoValue) return kNoValue;
    const Value& value = scope.outer->graph.value(outer);
    if (value.is_constant()) return scope.values[name] = scope.graph.add_value(value);
    return scope.values[name] = stand_in(outer, scope);
  }

  static ValueId stand_in(ValueId outer, Scope& scope) {
    const auto [entry, is_new] = scope.captures.try_emplace(outer);
    if (is_new) entry->second = scope.graph.add_value({scope.outer->graph.value(outer).name, undeclared_type()});
    return entry->second;
  }

  static ValueId add_constant(Scope& scope, std::string_view name, const Tensor& content) {
    return scope.graph.add_value({scope.prefix + std::string(name), content.type(), content});
  }

  std::string name_of(const NodeMessage& message, const Scope& scope) {
    std::string_view own = message.name;
    if (own.empty()) own = message.outputs.empty() || message.outputs[0].empty() ? message.op_type : message.outputs[0];
    const std::string stem = scope.prefix + std::string(own);
    const std::size_t earlier = node_names_[stem]++;
    return earlier == 0 ? stem : fmt::format("{}#{}", stem, earlier + 1);
  }

  static Arguments arguments_of(const NodeMessage& message, const Scope& scope) {
    Arguments arguments;
    for (const AttributeMessage& attribute : message.attributes) {
      require(!arguments.contains(attribute.name), "it has the attribute '{}' twice", printable(attribute.name));
      if (attribute.reference.empty()) {
        arguments[attribute.name] = &attribute;
      } else if (const auto given = scope.arguments.find(attribute.reference); given != scope.arguments.end()) {
        arguments[attribute.name] = given->second;
      }
    }
    return arguments;
  }

  void read_node(const NodeMessage& message, Scope& scope) {
    check_interrupt();
    Node node{.name = name_of(message, scope), .op = std::string(message.op_type)};
    spend(64 + node.name.size() + message.inputs.size() + message.outputs.size() + message.doc_string.size());
    if (!message.domain.empty()) node.op.insert(0, std::string(message.domain) + "::");
    node.origins = {origin_of(message, node.name)};
    if (node.origins[0].file.empty() && !scope.caller.file.empty()) {
      node.origins = {scope.caller};
      node.origins[0].node = node.name;
    }
    try {
      for (const std::string_view name : message.inputs) node.inputs.push_back(value_named(name, scope));
      const Arguments arguments = arguments_of(message, scope);
      const auto function = functions_.find({message.domain, message.op_type, message.overload});
      if (function != functions_.end())
        return nested([&] { call(*function->second, message, node, arguments, scope); });
      if (node.op == "Constant") {
        require(message.outputs.size() == 1 && arguments.size() == 1, "it must have one attribute and one result");
        scope.values[message.outputs[0]] =
            add_constant(scope, message.outputs[0], content_of(*arguments.begin()->second));
        return;
      }
      read_attributes(arguments, node, scope);
      node.attributes.set(kOpset, checked_opset(message.domain, scope));
    } catch (Error& error) {
      throw error.at_node(node.name, node.op, node.source_line());
    }
    add_results(message, node, scope);
    scope.graph.nodes.push_back(std::move(node));
  }

  static std::int64_t checked_opset(std::string_view domain, const Scope& scope) {
    const std::optional<std::int64_t> opset = opset_in(scope.opsets, domain);
    if (!domain.empty()) return opset.value_or(1);
    require(opset.has_value(), "the file imports no opset; it may be cut short");
    if (*opset < kOldestOpset || *opset > kNewestOpset) {
      throw Error(ErrorKind::Unsupported,
                  fmt::format("opset {} is not supported; {} to {} are", *opset, kOldestOpset, kNewestOpset),
                  "Export with another opset_version, or use onnx.version_converter.");
    }
    return *opset;
  }

  static void add_results(const NodeMessage& message, Node& node, Scope& scope) {
    std::size_t count = message.outputs.size();
    // Split and the nodes with subgraphs go by how many results they have, wanted or not.
    const bool counts_them = node.op == "Split" || node.attributes.find(kCaptured) != nullptr;
    while (!counts_them && count > 1 && message.outputs[count - 1].empty()) --count;
    for (std::size_t slot = 0; slot < count; ++slot) {
      const std::string_view name = message.outputs[slot];
      const auto declared = scope.declared.find(name);
      node.outputs.push_back(scope.graph.add_value(
          {name.empty() ? fmt::format("{}:{}", node.name, slot) : scope.prefix + std::string(name),
           declared == scope.declared.end() ? undeclared_type() : type_of(*declared->second)}));
      if (!name.empty()) scope.values[name] = node.outputs.back();
    }
  }

  void call(const FunctionMessage& function, const NodeMessage& message, const Node& node, Arguments arguments,
            Scope& scope) {
    require(node.inputs.size() <= function.inputs.size() && message.outputs.size() <= function.outputs.size(),
            "it has more operands or results than its function");
    for (const AttributeMessage& fallback : function.defaults) arguments.emplace(fallback.name, &fallback);
    Scope body{scope.graph, function.nodes, function.opsets, arguments, node.name + "/", node.origins[0]};
    for (std::size_t slot = 0; slot < function.inputs.size(); ++slot) {
      body.values[function.inputs[slot]] = slot < node.inputs.size() ? node.inputs[slot] : kNoValue;
    }
    const auto first_own = static_cast<ValueId>(scope.graph.values.size());
    read_nodes(body);
    for (std::size_t slot = 0; slot < message.outputs.size(); ++slot) {
      const std::string_view name = message.outputs[slot];
      if (name.empty()) continue;
      const ValueId id = scope.values[name] = value_named(function.outputs[slot], body);
      if (id >= first_own) scope.graph.value(id).name = scope.prefix + std::string(name);
    }
  }

  Tensor content_of(const AttributeMessage& attribute) {
    using enum AttributeKind;
    spend(attribute.tensor.size() + attribute.reals.size() + attribute.integers.size());
    if (attribute.kind == Tensor) return tensors_.read(attribute.tensor);
    if (attribute.kind == Real) return circlet::Tensor::of_reals(DType::Float32, {}, {attribute.real});
    if (attribute.kind == Integer) return circlet::Tensor::of_integers(DType::Int64, {}, {attribute.integer});
    if (attribute.kind == Reals) {
      return circlet::Tensor::of_reals(DType::Float32, {std::ssize(attribute.reals)}, attribute.reals);
    }
    if (attribute.kind != Integers)
      fail(ErrorKind::Unsupported, "constants of strings and sparse ones are not supported");
    return circlet::Tensor::of_integers(DType::Int64, {std::ssize(attribute.integers)}, attribute.integers);
  }

  // One of a kind that no supported operator takes is None.
  Attribute plain_attribute(const AttributeMessage& attribute) {
    spend(attribute.text.size() + attribute.reals.size() + attribute.integers.size() + attribute.texts.size());
    Attribute::List list;
    switch (attribute.kind) {
      case AttributeKind::Real:
        return attribute.real;
      case AttributeKind::Integer:
        return attribute.integer;
      case AttributeKind::Text:
        return std::string(attribute.text);
      case AttributeKind::Integers:
        return attribute.integers;
      case AttributeKind::Reals:
        return Attribute::List(attribute.reals.begin(), attribute.reals.end());
      case AttributeKind::Texts:
        for (const std::string_view text : attribute.texts) list.emplace_back(std::string(text));
        return list;
      default:
        return {};
    }
  }

  void read_attributes(const Arguments& arguments, Node& node, Scope& scope) {
    constexpr std::size_t kMostAttributes = 256;
    require(arguments.size() <= kMostAttributes, "it has {} attributes", arguments.size());
    std::vector<std::pair<std::string_view, Encoded>> subgraphs;
    for (const auto& [name, attribute] : arguments) {
      if (name == kOpset || name == kCaptured)
        fail(ErrorKind::Unsupported, "the attribute '{}' is not supported", name);
      if (attribute->kind == AttributeKind::Graph) {
        // In reverse order of their names, which puts then_branch first as in the other dialects.
        subgraphs.emplace(subgraphs.begin(), name, attribute->graph);
      } else if (attribute->kind == AttributeKind::Tensor) {
        node.attributes.set(name, Operand{node.inputs.size()});
        node.inputs.push_back(add_constant(scope, node.name + ":" + std::string(name), content_of(*attribute)));
      } else {
        node.attributes.set(name, plain_attribute(*attribute));
      }
    }
    if (!subgraphs.empty()) nested([&] { read_subgraphs(subgraphs, node, scope); });
  }

  void read_subgraphs(const std::vector<std::pair<std::string_view, Encoded>>& subgraphs, Node& node, Scope& scope) {
    std::deque<GraphMessage> messages;
    std::deque<Scope> scopes;
    std::map<ValueId, ValueId> captured;
    for (const auto& [name, encoded] : subgraphs) {
      spend(64 + encoded.size());
      node.attributes.set(name, Subgraph{graphs_.size()});
      const GraphMessage& message = messages.emplace_back(parse_graph(encoded));
      scopes.push_back({graphs_.emplace_back(), message.nodes, scope.opsets, scope.arguments, scope.prefix,
                        node.origins[0], &scope});
      read_graph(message, scopes.back());
      captured.insert(scopes.back().captures.begin(), scopes.back().captures.end());
    }
    for (const auto& entry : captured) {
      node.inputs.push_back(entry.first);
      for (Scope& inner : scopes) inner.graph.inputs.push_back(stand_in(entry.first, inner));
    }
    node.attributes.set(kCaptured, std::ssize(captured));
  }

  const ModelMessage message_;
  TensorReader tensors_;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const FunctionMessage*> functions_;
  std::deque<Graph> graphs_;
  std::unordered_map<std::string, std::size_t> node_names_;
  std::size_t budget_, depth_ = 0;
};

}  // namespace
}  // namespace onnx

bool looks_like_onnx(const Bytes& content) {
  // The IR version, a small number in field 1, and then the producer, domain, version, text, graph or opset.
  const std::string_view text = content.text();
  return text.size() > 2 && text[0] == '\x08' && text[1] > 0 && text[1] < 32 &&
         std::string_view("\x12\x1a\x22\x28\x32\x3a\x42").find(text[2]) != std::string_view::npos;
}

Model read_onnx(const Bytes& content, const std::string& path) { return onnx::Reader(content, path).read(); }

}  // namespace circlet
