#include "runtime/io/pt2/pt2_writer.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "runtime/core/error.h"
#include "runtime/io/pt2/node_origin.h"
#include "runtime/io/pt2/pt2_enums.h"
#include "runtime/io/pt2/sample_writer.h"
#include "runtime/io/zip_archive.h"
#include "runtime/ir/aten_complex.h"
#include "runtime/ir/aten_signature.h"
#include "runtime/ir/size_expression.h"

namespace circlet {
namespace pt2 {
namespace {

using nlohmann::json;

json tagged(std::string_view kind, json payload) { return json::object({{kind, std::move(payload)}}); }
std::string dumped(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

json size_json(const SizeExpression& size) {
  if (size.function == "Integer") return tagged("as_int", size.integer);
  return tagged("as_expr", {{"expr_str", size.text()}, {"hint", size.hint ? tagged("as_int", *size.hint) : json()}});
}

json tensor_meta(const Value& value) {
  json sizes = json::array(), strides = json::array();
  Shape known = value.type.shape;
  for (std::size_t axis = 0; axis < known.size(); ++axis) {
    const bool is_symbolic = known[axis] == kDynamic;
    require(!is_symbolic || (axis < value.aten.sizes.size() && value.aten.sizes[axis]),
            "a dynamic size of '{}' has no expression", printable(value.name));
    sizes.push_back(is_symbolic ? size_json(*value.aten.sizes[axis]) : tagged("as_int", known[axis]));
    if (is_symbolic) known[axis] = value.aten.sizes[axis]->hint.value_or(1);
  }
  for (const std::int64_t stride :
       value.aten.strides.size() == known.size() ? value.aten.strides : row_major_strides(known)) {
    strides.push_back(tagged("as_int", stride));
  }
  return {{"dtype", scalar_type_of(value.type.dtype).code},
          {"sizes", sizes},
          {"strides", strides},
          {"storage_offset", tagged("as_int", 0)},
          {"requires_grad", value.aten.requires_grad},
          {"device", {{"type", "cpu"}, {"index", nullptr}}},
          {"layout", kStridedLayout}};
}

std::string_view number_kind(DType dtype) {
  return dtype == DType::Bool ? "bool" : is_floating(dtype) ? "float" : "int";
}

template <std::size_t N>
std::ptrdiff_t number_of(const std::array<std::string_view, N>& names, const Attribute& name) {
  return std::find(names.begin(), names.end(), name.string()) - names.begin();
}

// `type` is the parameter's, where there is one.
json literal_json(const Attribute& value, std::string_view type = {}) {
  if (value.is_none()) return tagged("as_none", true);
  if (value.is<bool>()) return tagged("as_bool", value.boolean());
  if (value.is<std::int64_t>()) return tagged("as_int", value.integer());
  if (value.is<DType>()) return tagged("as_scalar_type", scalar_type_of(value.dtype()).code);
  if (value.is<double>()) {
    const double real = value.real();
    return tagged("as_float", std::isfinite(real) ? json(real)
                                                  : json(std::isnan(real) ? "NaN"
                                                         : real > 0       ? "Infinity"
                                                                          : "-Infinity"));
  }
  if (type == "MemoryFormat") return tagged("as_memory_format", number_of(kMemoryFormats, value));
  if (type == "Layout") return tagged("as_layout", number_of(kLayouts, value));
  if (type == "Device") return tagged("as_device", {{"type", value.string()}, {"index", nullptr}});
  return tagged("as_string", value.string());
}

// A list has one kind, which its elements settle between them.
json list_json(const std::vector<json>& elements, std::string_view type) {
  std::string kind = type == "Tensor" ? "tensor" : type == "float" || type == "bool" ? std::string(type) : "int";
  bool has_none = false, has_symbols = false;
  for (const json& element : elements) {
    const std::string own = element.begin().key().substr(3);
    has_none = has_none || own == "none";
    has_symbols = has_symbols || own.starts_with("sym_");
    if (own != "none") kind = own.starts_with("sym_") ? own.substr(4) : own;
  }
  json payloads = json::array();
  for (const json& element : elements) {
    const bool keeps_tag = has_none || (has_symbols && !element.begin().key().starts_with("as_sym_"));
    payloads.push_back(keeps_tag ? element : element.begin().value());
  }
  return tagged(fmt::format("as_{}{}s", has_none ? "optional_" : has_symbols ? "sym_" : "", kind), payloads);
}

std::int64_t complex_code(DType part) { return kComplexTypes[part == DType::Float64 ? 1 : 0].code; }

bool returns_list(std::string_view op) {
  for (const std::string_view part : {"split", "chunk.", "unbind", "meshgrid", "broadcast_tensors", "nonzero_numpy",
                                      "where.default", "aten.gradient", ".Sequence"}) {
    if (op.find(part) != std::string_view::npos) return true;
  }
  return false;
}

class GraphWriter {
 public:
  GraphWriter(const Model& model, const Graph& graph) : model_(model), graph_(graph), names_(graph.values.size()) {}

  // The argument that stands for a value. The first use gives it a name and a type.
  json argument(ValueId id) {
    if (const auto twin = complex_twins_.find(id); twin != complex_twins_.end()) return twin->second;
    const Value& value = graph_.value(id);
    if (value.aten.is_number && value.is_constant()) return literal_json(literal_of(value.constant));
    std::string& name = names_[static_cast<std::size_t>(id)];
    const bool is_new = name.empty();
    if (is_new) name = taken_.claim(value.name.empty() ? "value" : value.name);
    if (!value.aten.is_number) {
      if (is_new) tables_["tensor_values"][name] = tensor_meta(value);
      return tagged("as_tensor", tagged("name", name));
    }
    const std::string_view kind = number_kind(value.type.dtype);
    if (is_new) tables_[fmt::format("sym_{}_values", kind)][name] = number_json(value, id);
    return tagged(fmt::format("as_sym_{}", kind), tagged("as_name", name));
  }

  json arguments(const std::vector<ValueId>& ids) {
    json result = json::array();
    for (const ValueId id : ids) result.push_back(argument(id));
    return result;
  }

  json write(json inputs, json outputs, bool returns_one = false) {
    json nodes = json::array();
    for (const Node& node : graph_.nodes) {
      is_complex_operator(node.op) ? add_complex(node, nodes) : nodes.push_back(node_json(node));
    }
    json result = tables_;
    for (const char* table :
         {"tensor_values", "sym_int_values", "sym_bool_values", "sym_float_values", "custom_obj_values"}) {
      if (!result.contains(table)) result[table] = json::object();
    }
    result.update({{"inputs", std::move(inputs)},
                   {"outputs", std::move(outputs)},
                   {"nodes", std::move(nodes)},
                   {"is_single_tensor_return", returns_one}});
    return result;
  }

 private:
  // Only an integer's expression is kept in a graph; any other number gets a stand-in, which no run reads.
  static json number_json(const Value& value, ValueId id) {
    if (!value.aten.sizes.empty() && value.aten.sizes[0]) return size_json(*value.aten.sizes[0]);
    if (value.type.dtype == DType::Bool) return tagged("as_bool", true);
    const std::string text = is_floating(value.type.dtype) ? fmt::format("Symbol('zuf{}')", id)
                                                           : fmt::format("Symbol('u{}', integer=True)", 100'000 + id);
    return tagged("as_expr", {{"expr_str", text}, {"hint", nullptr}});
  }

  json attribute_json(const Node& node, std::string_view name, const Attribute& value, std::string_view type) {
    if (value.is<Operand>()) return argument(node.inputs[value.operand().slot]);
    if (value.is<Subgraph>()) {
      const Graph& graph = model_.graphs[value.subgraph().index];
      GraphWriter inner(model_, graph);
      json inputs = inner.arguments(graph.inputs), outputs = inner.arguments(graph.outputs);
      return tagged("as_graph",
                    {{"name", taken_.claim(graph.name)}, {"graph", inner.write(inputs, outputs, name == "cond_fn")}});
    }
    if (!value.is<Attribute::List>()) return literal_json(value, type);
    if (is_complex_literal(value) && (type == "Tensor" || type == "Scalar") && name != "spacing")
      return tagged("as_complex", {{"real", value.list()[0].real()}, {"imag", value.list()[1].real()}});
    std::vector<json> elements;
    for (const Attribute& element : value.list()) elements.push_back(attribute_json(node, name, element, type));
    for (json& element : elements) {
      // PyTorch lists a size among a subgraph's operands as if it were a tensor.
      const json& payload = element.begin().value();
      if (type == "Tensor" && payload.contains("as_name"))
        element = tagged("as_tensor", tagged("name", payload["as_name"]));
    }
    return list_json(elements, type);
  }

  json inputs_json(const Node& node) {
    constexpr int kPositional = 1, kKeyword = 2;
    const AtenSignature* signature =
        find_aten_signature(node.op.starts_with("aten.") ? complex_operator(node.op) : node.op);
    json inputs = json::array();
    for (const auto& [name, value] : node.attributes) {
      const AtenParameter* parameter = nullptr;
      for (std::size_t i = 0; signature != nullptr && i < signature->parameters.size(); ++i) {
        if (signature->parameters[i].name == name) parameter = &signature->parameters[i];
      }
      const bool by_keyword = parameter != nullptr && parameter->keyword_only;
      if (by_keyword && parameter->fallback == value) continue;
      inputs.push_back({{"name", node.op.starts_with("higher_order.") ? "" : name},
                        {"arg", attribute_json(node, name, value, parameter != nullptr ? parameter->type : "")},
                        {"kind", by_keyword ? kKeyword : kPositional}});
    }
    return inputs;
  }

  json node_json(const Node& node) {
    const bool is_higher_order = node.op.starts_with("higher_order.");
    const bool is_python = !is_higher_order && std::count(node.op.begin(), node.op.end(), '.') == 1;
    json outputs = arguments(node.outputs), metadata = json::object();
    if (returns_list(node.op)) outputs = json::array({list_json(outputs, "Tensor")});
    for (const auto& [key, text] : node.metadata) metadata[key] = text;
    return {{"target", is_python ? node.op : "torch.ops." + node.op},
            {"name", node.name},
            {"inputs", inputs_json(node)},
            {"outputs", outputs},
            {"metadata", metadata},
            {"is_hop_single_tensor_return", is_higher_order ? json(false) : json()}};
  }

  json complex_twin(ValueId id) {
    const std::string name = taken_.claim(graph_.value(id).name + "_complex");
    json& meta = tables_["tensor_values"][name] = tensor_meta(without_pairs(graph_.value(id)));
    meta["dtype"] = complex_code(graph_.value(id).type.dtype);
    return tagged("as_tensor", tagged("name", name));
  }

  static json view_json(std::string_view op, const json& operand, const json& result) {
    return {{"target", fmt::format("torch.ops.aten.{}.default", op)},
            {"inputs", json::array({{{"name", "self"}, {"arg", operand}, {"kind", 1}}})},
            {"outputs", json::array({result})},
            {"metadata", json::object()}};
  }

  // Values stay real, as they are held, and the node sees them through complex views.
  void add_complex(const Node& node, json& nodes) {
    Node plain = unmarked(node);
    plain.metadata = node.metadata;
    if (plain.op == "aten._conj.default" || plain.op == "aten.conj.default") plain.op = "aten.conj_physical.default";
    for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
      const ValueId id = node.inputs[slot];
      if (!is_complex_operand(node, slot) || complex_twins_.contains(id)) continue;
      const json pairs = argument(id);
      nodes.push_back(view_json("view_as_complex", pairs, complex_twins_[id] = complex_twin(id)));
    }
    const std::vector<ValueId> results = has_complex_results(node) ? node.outputs : std::vector<ValueId>();
    for (const ValueId id : results) complex_twins_[id] = complex_twin(id);
    json written = node_json(plain);
    for (json& input : written["inputs"]) {
      if (!input["arg"].contains("as_scalar_type") || (results.empty() && !node.outputs.empty())) continue;
      input["arg"]["as_scalar_type"] = complex_code(node.attributes.at("dtype").dtype());
    }
    nodes.push_back(std::move(written));
    const std::map<ValueId, json> twins = std::exchange(complex_twins_, {});
    for (const ValueId id : results) nodes.push_back(view_json("view_as_real", twins.at(id), argument(id)));
  }

  const Model& model_;
  const Graph& graph_;
  std::map<ValueId, json> complex_twins_;  // while a complex node is written
  std::vector<std::string> names_;         // by value
  FxNames taken_;
  json tables_ = json::object();
};

// PyTorch's description of how flat values nest.
json tuple_spec(json children) {
  return {{"type", "builtins.tuple"}, {"context", "null"}, {"children_spec", std::move(children)}};
}
json flat_spec(std::size_t leaves) {
  return tuple_spec(json::array_t(leaves, {{"type", nullptr}, {"context", nullptr}, {"children_spec", json::array()}}));
}

class ProgramWriter {
 public:
  ProgramWriter(const Model& model, Sink& sink)
      : model_(model), graph_(model.entry()), writer_(model, graph_), zip_(sink) {}

  void write() {
    zip_.add_text("archive/archive_format", "pt2");
    zip_.add_text("archive/archive_version", "0");
    zip_.add_text("archive/byteorder", "little");
    zip_.add_text("archive/.data/version", "6\n");
    add_lifted_inputs();
    add_user_inputs();
    add_outputs();
    zip_.add_text("archive/data/weights/model_weights_config.json", dumped(tagged("config", weights_)));
    zip_.add_text("archive/data/constants/model_constants_config.json", dumped(tagged("config", constants_)));
    const bool has_samples = model_.sample_inputs.size() == model_.user_input_count();
    const Bytes samples = has_samples ? save_samples(samples_) : Bytes();
    zip_.add("archive/data/sample_inputs/model.pt", {samples.data});
    zip_.add_text("archive/models/model.json", dumped(program()));
    zip_.finish();
  }

 private:
  // Stores the tensor, and returns its key.
  std::string lift(ValueId id, const Tensor& content, bool is_state) {
    const Value& value = graph_.value(id);
    const bool is_parameter = value.aten.is_parameter, is_weight = is_parameter || is_state;
    const json argument = writer_.argument(id);
    std::string key = keys_.claim(value.aten.qualified_name.empty() ? value.name : value.aten.qualified_name);
    json& config = is_weight ? weights_ : constants_;
    const std::string member = fmt::format("{}_{}", is_weight ? "weight" : "tensor", config.size());
    config[key] = {
        {"path_name", member},
        {"is_param", is_parameter},
        {"use_pickle", false},
        {"tensor_meta", tensor_meta({.type = value.type, .aten = {.requires_grad = value.aten.requires_grad}})}};
    zip_.add(fmt::format("archive/data/{}/{}", is_weight ? "weights" : "constants", member),
             {content.narrowed().bytes()});

    const std::string kind = is_parameter ? "parameter" : is_state ? "buffer" : "tensor_constant";
    json spec{{"arg", argument["as_tensor"]}, {kind + "_name", key}};
    if (kind == "buffer") spec["persistent"] = true;
    inputs_.push_back(argument);
    input_specs_.push_back(tagged(kind, spec));
    return key;
  }

  void add_lifted_inputs() {
    for (ValueId id = 0; std::cmp_less(id, graph_.values.size()); ++id) {
      if (graph_.value(id).is_constant() && !graph_.value(id).aten.is_number)
        lift(id, graph_.value(id).constant, false);
    }
    for (const State& state : model_.states) {
      state_keys_.push_back(state.initial.defined() ? lift(graph_.inputs[state.input], state.initial, true) : "");
    }
  }

  void add_user_inputs() {
    auto baked = model_.constant_inputs.begin();
    for (std::size_t i = 0; i < model_.user_input_count() || baked != model_.constant_inputs.end();) {
      if (baked != model_.constant_inputs.end() &&
          (baked->position <= samples_.size() || i == model_.user_input_count())) {
        inputs_.push_back(literal_json(baked->value));
        input_specs_.push_back(tagged("constant_input", {{"name", baked->name}, {"value", inputs_.back()}}));
        samples_.push_back({{}, baked++->value});
        continue;
      }
      inputs_.push_back(writer_.argument(graph_.inputs[i]));
      input_specs_.push_back(tagged("user_input", tagged("arg", inputs_.back())));
      const Tensor sample = i < model_.sample_inputs.size() ? model_.sample_inputs[i] : Tensor();
      const bool is_number = sample.defined() && graph_.value(graph_.inputs[i]).aten.is_number;
      samples_.push_back(is_number ? Sample{{}, literal_of(sample)} : Sample{sample, {}});
      ++i;
    }
  }

  // Updates come first. One that the graph makes in place needs no output.
  void add_outputs() {
    for (std::size_t i = 0; i < model_.states.size(); ++i) {
      const State& state = model_.states[i];
      const ValueId input = graph_.inputs[state.input], output = graph_.outputs[state.output];
      if (input == output) continue;
      const std::string owner = !state.initial.defined()                ? "user_input"
                                : graph_.value(input).aten.is_parameter ? "parameter"
                                                                        : "buffer";
      const json target = state.initial.defined() ? json(state_keys_[i]) : writer_.argument(input)["as_tensor"]["name"];
      outputs_.push_back(writer_.argument(output));
      output_specs_.push_back(
          tagged(owner + "_mutation", {{"arg", outputs_.back()["as_tensor"]}, {owner + "_name", target}}));
    }
    for (std::size_t i = 0; i < model_.user_output_count(); ++i) {
      outputs_.push_back(writer_.argument(graph_.outputs[i]));
      output_specs_.push_back(tagged("user_output", tagged("arg", outputs_.back())));
    }
  }

  json program() {
    json ranges = json::object();
    for (const SizeRange& range : model_.size_ranges) {
      ranges[range.size->function == "Symbol" ? range.size->symbol : range.size->text()] = {
          {"min_val", range.lowest ? json(*range.lowest) : json()},
          {"max_val", range.highest ? json(*range.highest) : json()}};
    }
    const json no_keywords{{"type", "builtins.dict"}, {"context", "[]"}, {"children_spec", json::array()}};
    const json in_spec = tuple_spec(json::array({flat_spec(samples_.size()), no_keywords}));
    const json call{{"inputs", json::array()},
                    {"outputs", json::array()},
                    {"in_spec", dumped({1, in_spec})},
                    {"out_spec", dumped({1, flat_spec(model_.user_output_count())})}};
    constexpr std::string_view kMaker = "PyTorch ";
    return {{"graph_module",
             {{"graph", writer_.write(inputs_, outputs_)},
              {"signature", {{"input_specs", input_specs_}, {"output_specs", output_specs_}}},
              {"module_call_graph", json::array({{{"fqn", ""}, {"signature", call}}})},
              {"metadata", json::object()}}},
            {"opset_version", tagged("aten", 10)},
            {"range_constraints", ranges},
            {"schema_version", {{"major", 8}, {"minor", 15}}},
            {"verifiers", json::array({"TRAINING"})},
            {"torch_version",
             model_.description.starts_with(kMaker) ? model_.description.substr(kMaker.size()) : "2.10.0"}};
  }

  const Model& model_;
  const Graph& graph_;
  GraphWriter writer_;
  ZipWriter zip_;
  FxNames keys_;
  json weights_ = json::object(), constants_ = json::object();
  json inputs_ = json::array(), input_specs_ = json::array(), outputs_ = json::array(), output_specs_ = json::array();
  std::vector<std::string> state_keys_;
  std::vector<Sample> samples_;
};

}  // namespace
}  // namespace pt2

void write_pt2(const Model& model, Sink& sink) {
  require(model.dialect == Dialect::Aten, "only an ATen model can be written as a .pt2 archive");
  pt2::ProgramWriter(model, sink).write();
}

}  // namespace circlet
