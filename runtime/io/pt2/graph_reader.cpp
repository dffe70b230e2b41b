#include "runtime/io/pt2/graph_reader.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/io/pt2/aliasing.h"
#include "runtime/io/pt2/out_overloads.h"
#include "runtime/io/pt2/pt2_enums.h"
#include "runtime/io/pt2/tensor_meta.h"
#include "runtime/ir/aten_complex.h"
#include "runtime/ir/size_expression.h"

namespace circlet::pt2 {
namespace {

std::optional<DType> number_type(std::string_view kind) {
  if (kind == "as_sym_int") return DType::Int64;
  if (kind == "as_sym_float") return DType::Float64;
  if (kind == "as_sym_bool") return DType::Bool;
  return std::nullopt;
}

// The name in an argument that is one tensor or one symbolic number.
std::optional<std::string_view> name_in(Json argument) {
  const auto [kind, payload] = argument.choice();
  if (kind == "as_tensor") return payload["name"].string();
  if (number_type(kind) && payload.choice().first == "as_name") return payload.choice().second.string();
  return std::nullopt;
}

// The kind of the elements of a list argument; empty for any other kind.
std::string_view element_kind(std::string_view kind) {
  if (kind == "as_int_lists") return "as_ints";
  if (kind == "as_float_lists") return "as_floats";
  if (kind == "as_nested_tensors") return "as_tensors";
  return kind.ends_with('s') ? kind.substr(0, kind.size() - 1) : std::string_view();
}

template <std::size_t N>
std::string enumerator(const std::array<std::string_view, N>& names, std::int64_t number) {
  require(number >= 0 && number < static_cast<std::int64_t>(N), "{} is no layout or memory format", number);
  return std::string(names[static_cast<std::size_t>(number)]);
}

// A scalar may be as large as an unsigned 64-bit integer.
Attribute beyond_int64(Json number) {
  return number.real() >= 0x1p63 ? Attribute(number.real()) : Attribute(number.integer());
}

// Such a scalar is held as a real, which stands for it only where the arithmetic is floating.
void refuse_wrapping_scalars(const Graph& graph, std::span<const Json> inputs, const Node& node) {
  const auto is_huge = [](Json input) {
    const auto [kind, payload] = input["arg"].choice();
    return kind == "as_int" && !payload.optional_integer();
  };
  const auto is_real = [&](ValueId id) { return is_floating(graph.value(id).type.dtype); };
  if (std::any_of(inputs.begin(), inputs.end(), is_huge) &&
      std::none_of(node.inputs.begin(), node.inputs.end(), is_real) &&
      std::none_of(node.outputs.begin(), node.outputs.end(), is_real)) {
    fail(ErrorKind::Unsupported, "integer arithmetic with a number of 2^63 or more is not supported");
  }
}

// For a batch of more than one, PyTorch records an LSTM's final state with a second axis of size 1 that it never has.
void correct_lstm_state(Value& state) {
  if (state.type.shape.size() != 4 || state.type.shape[1] != 1) return;
  state.type.shape.erase(state.type.shape.begin() + 1);
  if (!state.aten.sizes.empty()) state.aten.sizes.erase(state.aten.sizes.begin() + 1);
  if (!state.aten.strides.empty()) state.aten.strides.erase(state.aten.strides.begin() + 1);
}

}  // namespace

GraphReader::Scope::Scope(Json json) : graph(json) {
  for (const Json::Member& member : json["tensor_values"].members()) tensors.insert(member);
  if (const std::optional<Json> sizes = json.find("sym_int_values")) {
    for (const Json::Member& member : sizes->members()) numbers.insert(member);
  }
}

GraphReader::GraphReader(Model& model, Json json, std::size_t depth) : model_(model), depth_(depth) {
  scopes_.emplace_back(json);
  check_depth();
}

void GraphReader::check_depth() const {
  if (depth_ + scopes_.size() > limits().nesting) {
    fail(ErrorKind::Limit, "graphs nest deeper than {}; --max-nesting raises that", limits().nesting);
  }
}

ValueId GraphReader::add_named(std::string_view name, Value value) {
  value.name = value_names_.claim(name);
  return scopes_.back().values[name] = graph_.add_value(std::move(value));
}

ValueId GraphReader::define_tensor(std::string_view name) {
  const auto meta = scopes_.back().tensors.find(name);
  if (meta == scopes_.back().tensors.end()) fail(ErrorKind::BadInput, "the tensor '{}' has no type", printable(name));
  Value value{.name = std::string(name)};
  read_tensor_meta(meta->second, value);
  if (!is_complex_code(meta->second["dtype"].integer())) return add_named(name, std::move(value));
  add_pairs(value);
  return *complex_.insert(add_named(name, std::move(value))).first;
}

ValueId GraphReader::define_number(std::string_view name, DType dtype) {
  Value value{.type = {dtype, {}}, .aten = {.is_number = true}};
  if (const auto size = scopes_.back().numbers.find(name); size != scopes_.back().numbers.end()) {
    value.aten.sizes = {read_size(size->second)};
  }
  return add_named(name, std::move(value));
}

ValueId GraphReader::define(Json argument) {
  const std::optional<std::string_view> name = name_in(argument);
  if (!name) return kNoValue;
  const std::optional<DType> dtype = number_type(argument.choice().first);
  return dtype ? define_number(*name, *dtype) : define_tensor(*name);
}

std::int64_t GraphReader::storage_offset(Json argument) const {
  const std::optional<Json> offset = scopes_.back().tensors.at(*name_in(argument)).find("storage_offset");
  return offset ? read_size(*offset)->hint.value_or(0) : 0;
}

ValueId GraphReader::lookup(std::string_view name) const {
  const auto found = scopes_.back().values.find(name);
  if (found != scopes_.back().values.end()) return found->second;
  fail(ErrorKind::BadInput, "the value '{}' is used before anything makes it", printable(name));
}

Attribute GraphReader::literal(Json argument) {
  Node unused;
  return read_argument(argument.choice().first, argument.choice().second, unused);
}

ValueId GraphReader::result(Json argument) {
  if (const std::optional<std::string_view> name = name_in(argument)) return lookup(*name);
  const Attribute value = literal(argument);
  if (value.is_none()) return kNoValue;
  if (!value.is<double>() && !value.is<std::int64_t>() && !value.is<bool>()) {
    fail(ErrorKind::Unsupported, "the model returns {}, which is no tensor or number", printable(value.text()));
  }
  const Tensor constant = value.is<double>() ? Tensor::full(DType::Float64, {}, Scalar::real(value.real()))
                                             : Tensor::full(value.is<bool>() ? DType::Bool : DType::Int64, {},
                                                            Scalar::integer(value.integer()));
  return graph_.add_value({.name = value_names_.next("literal"),
                           .type = constant.type(),
                           .constant = constant,
                           .aten = {.is_number = true}});
}

Attribute GraphReader::read_argument(std::string_view kind, Json payload, Node& node) {
  if (kind == "as_tensor" || kind == "as_name") {
    node.inputs.push_back(lookup((kind == "as_tensor" ? payload["name"] : payload).string()));
    return Operand{node.inputs.size() - 1};
  }
  if (kind == "as_none") return {};
  if (kind == "as_int") return payload.optional_integer() ? Attribute(payload.integer()) : beyond_int64(payload);
  if (kind == "as_float") return payload.real();
  if (kind == "as_bool") return payload.boolean();
  if (kind == "as_complex") return Attribute::List{payload["real"].real(), payload["imag"].real()};
  if (kind == "as_string" || kind == "as_operator") return std::string(payload.string());
  if (kind == "as_scalar_type") return dtype_of_code(payload.integer());
  if (kind == "as_layout") return enumerator(kLayouts, payload.integer());
  if (kind == "as_memory_format") return enumerator(kMemoryFormats, payload.integer());
  if (kind == "as_device") return std::string(payload["type"].string());
  if (kind == "as_graph") return read_subgraph(payload);
  if (kind == "as_optional_tensor" || number_type(kind)) {
    return read_argument(payload.choice().first, payload.choice().second, node);
  }
  const std::string_view inner = element_kind(kind);
  if (inner.empty()) fail(ErrorKind::Unsupported, "arguments of the kind '{}' are not supported", printable(kind));
  Attribute::List elements;
  for (const Json element : payload.elements()) elements.push_back(read_argument(inner, element, node));
  return elements;
}

Subgraph GraphReader::read_subgraph(Json json) {
  const std::size_t index = model_.graphs.size();
  model_.graphs.emplace_back();
  GraphReader reader(model_, json["graph"], depth_ + scopes_.size());
  reader.scopes_.back().autocasts = scopes_.back().autocasts;
  Graph& graph = reader.graph();
  graph.name = json["name"].string();
  for (const Json input : json["graph"]["inputs"].elements()) {
    ValueId id = reader.define(input);
    // A number that the export baked in still takes up a position.
    if (id == kNoValue && (id = reader.result(input)) != kNoValue) graph.value(id).constant = {};
    require(id != kNoValue, "an input of the subgraph '{}' is None", printable(graph.name));
    graph.inputs.push_back(id);
  }
  reader.read_nodes();
  for (const Json output : json["graph"]["outputs"].elements()) {
    if (const ValueId id = reader.result(output); id != kNoValue) graph.outputs.push_back(id);
  }
  model_.graphs[index] = std::move(graph);
  return {index};
}

bool GraphReader::inline_wrapper(Json json, const std::string& op) {
  const bool is_autocast = op == "higher_order.wrap_with_autocast";
  if (!is_autocast && op != "higher_order.wrap_with_set_grad_enabled") return false;
  const std::vector<Json> inputs = json["inputs"].elements();
  const std::size_t first_operand = is_autocast ? 5 : 2;
  require(inputs.size() >= first_operand, "{} has too few arguments", op);

  Scope inner(inputs[first_operand - 1]["arg"]["as_graph"]["graph"]);
  inner.autocasts = is_autocast ? inputs[2]["arg"]["as_bool"].boolean() : scopes_.back().autocasts;
  const std::vector<Json> parameters = inner.graph["inputs"].elements();
  require(parameters.size() == inputs.size() - first_operand, "the graph of {} takes other operands than it is given",
          op);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const std::optional<std::string_view> name = name_in(parameters[i]);
    const ValueId operand = name ? result(inputs[first_operand + i]["arg"]) : kNoValue;
    if (operand != kNoValue) inner.values[*name] = operand;
  }
  scopes_.push_back(std::move(inner));
  check_depth();
  read_nodes();
  std::vector<ValueId> results;
  for (const Json output : scopes_.back().graph["outputs"].elements()) results.push_back(result(output));
  scopes_.pop_back();

  std::vector<std::optional<std::string_view>> names;
  for (const Json output : json["outputs"].elements()) {
    const std::optional<Json> list = output.find("as_tensors");
    if (!list) names.push_back(name_in(output));
    for (const Json tensor : list ? list->elements() : std::vector<Json>()) names.emplace_back(tensor["name"].string());
  }
  for (std::size_t i = 0; i < std::min(names.size(), results.size()); ++i) {
    if (names[i] && results[i] != kNoValue) scopes_.back().values[*names[i]] = results[i];
  }
  return true;
}

void GraphReader::name_node(Json json, Node& node) {
  const std::optional<Json> recorded = json.find("name");
  const std::vector<Json> outputs = json["outputs"].elements();
  const std::optional<std::string_view> only = outputs.size() == 1 ? name_in(outputs[0]) : std::nullopt;
  if (recorded && !recorded->string().empty()) {
    node.name = node_names_.claim(recorded->string());
  } else if (only && !(node.op.starts_with("higher_order.") && only->starts_with("getitem"))) {
    node.name = node_names_.claim(*only);
  } else {
    // Older files name only the results, so count as torch.fx does. It names assertions with their overload.
    std::string stem = node.op.substr(node.op.find('.') + 1);
    if (const std::size_t dot = stem.find('.'); dot != std::string::npos) {
      stem = outputs.empty() ? stem.replace(dot, 1, "_") : stem.substr(0, dot);
    }
    node.name = node_names_.next(stem);
  }
}

void GraphReader::bind_arguments(std::span<const Json> inputs, const AtenSignature* signature, Node& node) {
  require(inputs.size() <= 1024, "the node has {} arguments", inputs.size());
  const auto read = [&](Json input) {
    const auto [kind, payload] = input["arg"].choice();
    return read_argument(kind, payload, node);
  };
  if (signature == nullptr) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::string_view name = inputs[i]["name"].string();
      node.attributes.set(name.empty() ? fmt::format("arg{}", i) : std::string(name), read(inputs[i]));
    }
    return;
  }
  const std::vector<AtenParameter>& parameters = signature->parameters;
  // Python's own operators and the higher-order ones have no schema, and so no settled names.
  const bool by_position = std::count(node.op.begin(), node.op.end(), '.') == 1;
  std::vector<std::optional<Json>> given(parameters.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string_view name = inputs[i]["name"].string();
    const auto named =
        std::find_if(parameters.begin(), parameters.end(), [&](const auto& p) { return p.name == name; });
    const std::size_t position = by_position ? i : static_cast<std::size_t>(named - parameters.begin());
    if (position >= given.size()) fail(ErrorKind::Unsupported, "the argument '{}' is not known", printable(name));
    given[position] = inputs[i];
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const AtenParameter& parameter = parameters[i];
    require(given[i] || parameter.fallback, "the argument '{}' is missing", parameter.name);
    node.attributes.set(parameter.name, given[i] ? parameter.normalized(read(*given[i])) : *parameter.fallback);
  }
}

void GraphReader::define_results(Json json, Node& node) {
  for (const Json output : json["outputs"].elements()) {
    if (const auto [kind, payload] = output.choice(); kind == "as_tensors") {
      for (const Json tensor : payload.elements()) node.outputs.push_back(define_tensor(tensor["name"].string()));
    } else if (const ValueId id = define(output); id != kNoValue) {
      node.outputs.push_back(id);
    }
  }
  // For these, PyTorch records the positions and counts in the values' type.
  const bool finds_unique = node.op.starts_with("aten._unique") || node.op.starts_with("aten.unique_consecutive.");
  for (std::size_t slot = 1; finds_unique && slot < node.outputs.size(); ++slot)
    graph_.value(node.outputs[slot]).type.dtype = DType::Int64;
  // It records a weighted bincount as integers.
  if (const Attribute weights = node.attributes.get_or("weights", {});
      node.op == "aten.bincount.default" && weights.is<Operand>() && !node.outputs.empty()) {
    const bool is_single = graph_.value(node.inputs[weights.operand().slot]).type.dtype == DType::Float32;
    graph_.value(node.outputs[0]).type.dtype = is_single ? DType::Float32 : DType::Float64;
  }
  if (node.op != "aten.lstm.input") return;
  for (const ValueId output : node.outputs) correct_lstm_state(graph_.value(output));
}

void GraphReader::read_node(Json json) {
  constexpr std::string_view kPrefix = "torch.ops.";
  const std::string_view target = json["target"].string();
  Node node{.op = std::string(target.substr(target.starts_with(kPrefix) ? kPrefix.size() : 0))};
  if (inline_wrapper(json, node.op)) return;
  name_node(json, node);
  if (const std::optional<Json> metadata = json.find("metadata")) {
    for (const auto& [key, text] : metadata->members()) {
      if (text.is_string()) node.metadata.emplace_back(key, text.string());
    }
  }
  node.origins = {origin_of(node)};
  try {
    const std::vector<Json> all_inputs = json["inputs"].elements(), outputs = json["outputs"].elements();
    std::span<const Json> inputs = all_inputs, destinations;
    // Some operators, such as the Fourier transforms, have only a complex form.
    const AtenSignature* signature =
        find_aten_signature(node.op.starts_with("aten.") ? complex_operator(node.op) : node.op);
    if (signature == nullptr && (signature = returning_overload(node.op, inputs, outputs.size())) != nullptr) {
      node.op = signature->op;
      destinations = inputs.last(outputs.size());
      inputs = inputs.first(inputs.size() - outputs.size());
    }
    bind_arguments(inputs, signature, node);
    define_results(json, node);
    refuse_wrapping_scalars(graph_, inputs, node);
    if (signature != nullptr) {
      require(node.outputs.size() >= destinations.size(), "a result that goes to `out` is None");
      if (!destinations.empty() && node.attributes.find("dtype") != nullptr && node.attributes.at("dtype").is_none())
        node.attributes.set("dtype", graph_.value(node.outputs.at(0)).type.dtype);
      mark_complex(inputs, node);
      mark_aliasing(graph_, *signature, node);
      if (scopes_.back().autocasts && !is_complex_operator(node.op)) add_autocasts(node);
    }
    graph_.nodes.push_back(destinations.empty() ? std::exchange(node, {}) : node);
    add_copies(node, destinations, outputs);
  } catch (Error& error) {
    error.at_node(node.name, node.op, node.source_line());
    throw;
  }
}

void GraphReader::read_nodes() {
  for (const Json node : scopes_.back().graph["nodes"].elements()) read_node(node);
}

}  // namespace circlet::pt2
