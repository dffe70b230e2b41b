#include "runtime/io/onnx/fused_operators.h"

#include <algorithm>
#include <map>

#include "runtime/core/error.h"
#include "runtime/ir/onnx_node.h"

namespace circlet::onnx {
namespace {

using Ids = std::vector<ValueId>;

// Writes the parts of one fused node. An attribute that no part takes is refused.
class Parts {
 public:
  Parts(Graph& graph, const Node& fused, std::int64_t opset)
      : graph_(graph), fused_(fused), left_(fused.attributes), opset_(opset) {
    left_.erase(kOpset);
  }

  ValueId operator[](std::size_t slot) const { return slot < fused_.inputs.size() ? fused_.inputs[slot] : kNoValue; }
  bool has(std::size_t slot) const { return (*this)[slot] != kNoValue; }
  std::size_t operand_count() const { return fused_.inputs.size(); }
  std::size_t result_count() const { return fused_.outputs.size(); }

  Attribute take(std::string_view name, Attribute fallback = {}) {
    Attribute attribute = left_.get_or(name, std::move(fallback));
    left_.erase(name);
    return attribute;
  }
  Attributes take_rest() { return std::exchange(left_, {}); }

  ValueId add(std::string op, Ids inputs, Attributes attributes = {}) {
    return add_many(std::move(op), std::move(inputs), std::move(attributes), 1)[0];
  }

  Ids add_many(std::string op, Ids inputs, Attributes attributes, std::size_t results) {
    while (!inputs.empty() && inputs.back() == kNoValue) inputs.pop_back();
    attributes.set(kOpset, opset_);
    Node node{
        .name = fused_.name, .op = std::move(op), .inputs = std::move(inputs), .attributes = std::move(attributes)};
    node.origins = fused_.origins;
    while (node.outputs.size() < results) node.outputs.push_back(graph_.add_value({fresh_name(), undeclared_type()}));
    return graph_.nodes.emplace_back(std::move(node)).outputs;
  }

  ValueId constant(const Tensor& content) { return graph_.add_value({fresh_name(), content.type(), content}); }
  ValueId number_like(double value, ValueId other) {
    const ValueId number = constant(Tensor::of_reals(DType::Float32, {}, {value}));
    return add("CastLike", {number, other});
  }
  ValueId times(ValueId x, double factor) { return factor == 1 ? x : add("Mul", {x, number_like(factor, x)}); }
  ValueId plus(ValueId x, ValueId optional) { return optional == kNoValue ? x : add("Add", {x, optional}); }
  ValueId as_float(ValueId x) {
    if (x == kNoValue || (graph_.value(x).is_constant() && graph_.value(x).type.dtype == DType::Float32)) return x;
    return add("Cast", {x}, {{"to", code_of_dtype(DType::Float32)}});
  }

  // The integers at `slot`, whose scale and zero point follow them.
  ValueId reals(std::size_t slot, std::int64_t axis = 0) {
    return add("DequantizeLinear", {(*this)[slot], as_float((*this)[slot + 1]), (*this)[slot + 2]}, {{"axis", axis}});
  }
  ValueId integers(ValueId x, std::size_t scale, std::int64_t axis = 0) {
    return add("QuantizeLinear", {x, as_float((*this)[scale]), (*this)[scale + 1]}, {{"axis", axis}});
  }

  // Gives the fused node's own results to the parts that make them. One that no part makes must go unread.
  void finish(const Ids& results, std::size_t first_part) {
    for (const auto& entry : left_) {
      fail(ErrorKind::Unsupported, "the attribute '{}' is not supported", printable(entry.first));
    }
    if (result_count() > results.size()) fail(ErrorKind::Unsupported, "its result {} is not supported", results.size());
    for (std::size_t position = first_part; position < graph_.nodes.size(); ++position) {
      for (std::size_t slot = 0; slot < result_count(); ++slot) {
        for (Ids* ids : {&graph_.nodes[position].inputs, &graph_.nodes[position].outputs}) {
          if (results[slot] != kNoValue) std::replace(ids->begin(), ids->end(), results[slot], fused_.outputs[slot]);
        }
      }
    }
  }

 private:
  std::string fresh_name() { return fmt::format("{}:part{}", fused_.name, ++values_); }

  Graph& graph_;
  const Node& fused_;
  Attributes left_;
  std::int64_t opset_, values_ = 0;
};

ValueId activated(Parts& p, ValueId x, const Attribute& activation, const Attribute::List& parameters) {
  if (activation.is_none()) return x;
  const std::string& op = activation.string();
  if (op == "Clip") {
    require(parameters.size() == 2, "a fused Clip needs two bounds");
    return p.add(op, {x, p.number_like(parameters[0].real(), x), p.number_like(parameters[1].real(), x)});
  }
  Attributes attributes;
  const char* const names[] = {"alpha", "beta"};
  require(parameters.size() <= 2, "its activation has {} parameters", parameters.size());
  for (std::size_t i = 0; i < parameters.size(); ++i) attributes.set(names[i], parameters[i]);
  return p.add(op, {x}, attributes);
}

Ids fused_convolution(Parts& p) {
  const Attribute activation = p.take("activation"), parameters = p.take("activation_params", Attribute::List());
  return {activated(p, p.plus(p.add("Conv", {p[0], p[1], p[2]}, p.take_rest()), p[3]), activation, parameters.list())};
}

Ids fused_gemm(Parts& p) {
  const Attribute activation = p.take("activation");
  Attributes own;
  for (const char* name : {"alpha", "beta", "gamma"}) {
    if (const Attribute given = p.take(std::string("activation_") + name); !given.is_none()) own.set(name, given);
  }
  const ValueId product = p.add("Gemm", {p[0], p[1], p[2]}, p.take_rest());
  return {activation.is_none() ? product : p.add(activation.string(), {product}, own)};
}

Ids fused_product(Parts& p) {
  const auto arranged = [&](ValueId x, const std::string& side) {
    const bool swaps = p.take("trans" + side, 0).boolean();
    if (!p.take("transBatch" + side, 0).boolean())
      return swaps ? p.add("Einsum", {x}, {{"equation", "...ij->...ji"}}) : x;
    // The first axis holds the matrix's rows, and the batch lies between them and its columns.
    return p.add("Einsum", {x}, {{"equation", swaps ? "i...j->...ji" : "i...j->...ij"}});
  };
  const ValueId left = arranged(p[0], "A"), right = arranged(p[1], "B");
  return {p.times(p.add("MatMul", {left, right}), p.take("alpha", 1.0).real())};
}

Ids quick_gelu(Parts& p) { return {p.add("Swish", {p[0]}, {{"alpha", p.take("alpha", double{1.702F})}})}; }

// Both give the norm, its mean and inverse deviation, and the sum that it is taken of.
Ids skip_norm(Parts& p) {
  const ValueId total = p.plus(p.add("Add", {p[0], p[1]}), p[4]);
  const Attributes attributes{{"epsilon", p.take("epsilon", double{1e-12F})}};
  Ids results = p.add_many("LayerNormalization", {total, p[2], p[3]}, attributes, p.result_count() > 1 ? 3 : 1);
  results.push_back(total);
  return results;
}

Ids skip_simplified_norm(Parts& p) {
  const ValueId total = p.plus(p.add("Add", {p[0], p[1]}), p[3]);
  const Attributes attributes{{"epsilon", p.take("epsilon", double{1e-12F})}};
  return {p.add("RMSNormalization", {total, p[2]}, attributes), kNoValue, kNoValue, total};
}

Ids simplified_norm(Parts& p) { return {p.add("RMSNormalization", {p[0], p[1]}, p.take_rest())}; }

// A bias lies on the grid of the products.
ValueId real_bias(Parts& p, std::size_t slot) {
  if (!p.has(slot)) return kNoValue;
  return p.add("DequantizeLinear", {p[slot], p.add("Mul", {p[1], p[4]})}, {{"axis", -1}});
}

Ids quantized_convolution(Parts& p) {
  return {p.integers(p.add("Conv", {p.reals(0), p.reals(3), real_bias(p, 8)}, p.take_rest()), 6)};
}

Ids quantized_product(Parts& p) { return {p.integers(p.add("MatMul", {p.reals(0, -2), p.reals(3, -1)}), 6, -2)}; }

Ids quantized_gemm(Parts& p) {
  Attributes attributes = p.take_rest();
  attributes.set("beta", attributes.get_or("alpha", 1.0));
  const std::int64_t columns = attributes.get_or("transB", 0).boolean() ? 0 : 1;
  const ValueId product = p.add("Gemm", {p.reals(0), p.reals(3, columns), real_bias(p, 6)}, attributes);
  return {p.has(7) ? p.integers(product, 7) : product};
}

// Without a zero point, these give their operand's type, where QuantizeLinear gives uint8.
Ids requantized(Parts& p, ValueId x, std::size_t scale) {
  if (!p.has(scale + 1)) fail(ErrorKind::Unsupported, "a result without a zero point is not supported");
  return {p.integers(x, scale)};
}

Ids quantized_binary(Parts& p, const char* op) { return requantized(p, p.add(op, {p.reals(0), p.reals(3)}), 6); }

Ids quantized_unary(Parts& p, const char* op) {
  if (p.take("channels_last", 0).boolean()) fail(ErrorKind::Unsupported, "channels_last is not supported");
  return requantized(p, p.add(op, {p.reals(0)}, p.take_rest()), 3);
}

Ids quantized_concatenation(Parts& p) {
  Ids parts;
  for (std::size_t slot = 2; slot < p.operand_count(); slot += 3) parts.push_back(p.reals(slot));
  return requantized(p, p.add("Concat", parts, p.take_rest()), 0);
}

Ids renamed(Parts& p, const char* op) { return {p.add(op, {p[0], p[1], p[2]}, p.take_rest())}; }

const std::map<std::string, Ids (*)(Parts&), std::less<>> kDefinitions = {
    {"com.microsoft::FusedConv", fused_convolution},
    {"com.microsoft::FusedGemm", fused_gemm},
    {"com.microsoft::FusedMatMul", fused_product},
    {"com.microsoft::Gelu", [](Parts& p) { return renamed(p, "Gelu"); }},
    {"com.microsoft::BiasGelu",
     [](Parts& p) {
       return Ids{p.add("Gelu", {p.add("Add", {p[0], p[1]})})};
     }},
    {"com.microsoft::FastGelu",
     [](Parts& p) {
       return Ids{p.add("Gelu", {p.plus(p[0], p[1])}, {{"approximate", "tanh"}})};
     }},
    {"com.microsoft::QuickGelu", quick_gelu},
    {"com.microsoft::SkipLayerNormalization", skip_norm},
    {"com.microsoft::SkipSimplifiedLayerNormalization", skip_simplified_norm},
    {"SimplifiedLayerNormalization", simplified_norm},
    {"QLinearConv", quantized_convolution},
    {"QLinearMatMul", quantized_product},
    {"com.microsoft::QuantizeLinear", [](Parts& p) { return renamed(p, "QuantizeLinear"); }},
    {"com.microsoft::DequantizeLinear", [](Parts& p) { return renamed(p, "DequantizeLinear"); }},
    {"com.microsoft::QGemm", quantized_gemm},
    {"com.microsoft::QLinearAdd", [](Parts& p) { return quantized_binary(p, "Add"); }},
    {"com.microsoft::QLinearMul", [](Parts& p) { return quantized_binary(p, "Mul"); }},
    {"com.microsoft::QLinearSigmoid", [](Parts& p) { return quantized_unary(p, "Sigmoid"); }},
    {"com.microsoft::QLinearLeakyRelu", [](Parts& p) { return quantized_unary(p, "LeakyRelu"); }},
    {"com.microsoft::QLinearAveragePool", [](Parts& p) { return quantized_unary(p, "AveragePool"); }},
    {"com.microsoft::QLinearGlobalAveragePool", [](Parts& p) { return quantized_unary(p, "GlobalAveragePool"); }},
    {"com.microsoft::QLinearConcat", quantized_concatenation},
};

}  // namespace

void take_fused_operators_apart(Graph& graph, std::int64_t opset) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    const auto definition = kDefinitions.find(node.op);
    if (definition == kDefinitions.end()) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    try {
      require(node.attributes.find(kCaptured) == nullptr, "it takes no subgraph");
      const std::size_t first_part = graph.nodes.size();
      Parts parts(graph, node, opset);
      parts.finish(definition->second(parts), first_part);
    } catch (Error& error) {
      throw error.at_node(node.name, node.op, node.source_line());
    }
  }
}

std::vector<std::string> fused_operators() {
  std::vector<std::string> names;
  for (const auto& entry : kDefinitions) names.push_back(entry.first);
  return names;
}

}  // namespace circlet::onnx
