#include "converter/lower/arguments.h"

#include <algorithm>

#include "runtime/ir/aten_complex.h"
#include "runtime/ir/size_expression.h"

namespace circlet::converter {
namespace {

int category(DType type) { return is_floating(type) ? 2 : is_integer(type) ? 1 : 0; }

DType common_type(DType a, DType b) {
  if (a == b || category(a) != category(b)) return category(a) >= category(b) ? a : b;
  if (is_floating(a)) return byte_width(a) == byte_width(b) ? DType::Float32 : std::max(a, b);
  for (const DType type : {a, b, DType::Int16, DType::Int32}) {
    if (lowest_integer(type) <= std::min(lowest_integer(a), lowest_integer(b)) &&
        highest_integer(type) >= std::max(highest_integer(a), highest_integer(b))) {
      return type;
    }
  }
  return DType::Int64;
}

// In PyTorch's promotion, a tensor with axes outranks one without, and that outranks a number.
struct Candidate {
  DType dtype;
  int standing;
};

Candidate candidate(const Graph& graph, const Node& node, const Attribute& argument) {
  if (!argument.is<Operand>()) {
    return {argument.is<double>() ? DType::Float32 : argument.is<bool>() ? DType::Bool : DType::Int64, 0};
  }
  const Value& value = graph.value(node.inputs[argument.operand().slot]);
  if (value.aten.is_number) return {is_floating(value.type.dtype) ? DType::Float32 : value.type.dtype, 0};
  return {value.type.dtype, value.type.shape.empty() ? 1 : 2};
}

}  // namespace

DType compute_type(DType declared) {
  if (declared == DType::Int64 || declared == DType::Float64) return declared;
  if (declared == DType::UInt32) return DType::Int64;
  return is_floating(declared) ? DType::Float32 : DType::Int32;
}

DType promoted_type(const Graph& graph, const Node& node, const std::vector<Attribute>& arguments) {
  Candidate high = candidate(graph, node, arguments.front());
  for (const Attribute& argument : arguments) {
    Candidate low = candidate(graph, node, argument);
    if (high.standing < low.standing) std::swap(high, low);
    const bool counts = high.standing == low.standing || category(low.dtype) > category(high.dtype);
    if (counts) high.dtype = common_type(high.dtype, low.dtype);
  }
  return high.dtype;
}

Arguments::Arguments(LoweredGraph& graph, const Node& node)
    : graph_(graph), node_(node), consumed_(node.attributes.size()) {
  // Where a tensor lives and how it is laid out say nothing about its values, and result() stands for the types.
  ignore({"layout", "device", "pin_memory", "memory_format", "non_blocking", "cudnn_enabled", "cudnn_enable", "dtype"});
  ignore({kComplexOperands, kComplexResults});
}

AddedGraphs& Arguments::added_graphs() const {
  if (graph_.added == nullptr) refuse("it would need a loop inside another operator");
  return *graph_.added;
}

bool Arguments::name_has(std::string_view part) const {
  const std::string_view name = std::string_view(node_.op).substr(node_.op.find('.') + 1);
  return name.substr(0, name.find('.')).find(part) != std::string_view::npos;
}

void Arguments::ignore(std::initializer_list<std::string_view> names) {
  std::size_t position = 0;
  for (const auto& entry : node_.attributes) {
    if (std::find(names.begin(), names.end(), entry.first) != names.end()) consumed_[position] = true;
    ++position;
  }
}

const Attribute& Arguments::raw(std::string_view name) {
  ignore({name});
  return node_.attributes.at(name);
}

bool Arguments::has(std::string_view name) {
  const Attribute* argument = node_.attributes.find(name);
  return argument != nullptr && !argument->is_none();
}

std::string_view Arguments::either(std::string_view first, std::string_view second) const {
  return node_.attributes.find(first) != nullptr ? first : second;
}

Expr Arguments::expr_of(const Attribute& argument, std::optional<DType> dtype) {
  if (argument.is_none()) return {};
  if (argument.is<Operand>()) {
    const Expr value = graph_.values[node_.inputs[argument.operand().slot]];
    return dtype ? cast(value, *dtype) : value;
  }
  const DType type = dtype.value_or(candidate(graph_.source, node_, argument).dtype);
  return argument.is<double>() ? builder().number(type, argument.real()) : builder().integer(type, argument.integer());
}

Expr Arguments::tensor(std::string_view name) { return has(name) ? expr_of(raw(name), {}) : Expr(); }

Expr Arguments::operand(std::string_view name, DType dtype) { return has(name) ? expr_of(raw(name), dtype) : Expr(); }

Expr Arguments::own_type(std::string_view name) { return operand(name, compute_type(tensor(name).dtype())); }

Exprs Arguments::tensors(std::string_view name) {
  Exprs values;
  for (const Attribute& entry : raw(name).list()) values.push_back(expr_of(entry, {}));
  return values;
}

Exprs Arguments::as_declared(std::string_view name) {
  Exprs values;
  for (const Attribute& entry : raw(name).list()) {
    const Value* source = entry.is<Operand>() ? &graph_.source.value(node_.inputs[entry.operand().slot]) : nullptr;
    values.push_back(expr_of(entry, source != nullptr ? std::optional(source->type.dtype) : std::nullopt));
  }
  return values;
}

Exprs Arguments::operands(std::string_view name, DType dtype) {
  Exprs values;
  for (const Attribute& entry : raw(name).list()) values.push_back(expr_of(entry, dtype));
  return values;
}

std::pair<Expr, Expr> Arguments::promoted(std::string_view first, std::string_view second) {
  const DType type = promoted_type(graph_.source, node_, {raw(first), raw(second)});
  return {cast(operand(first, type), compute_type(type)), cast(operand(second, type), compute_type(type))};
}

Attribute Arguments::literal(std::string_view name) {
  if (!raw(name).is<Operand>()) return raw(name);
  if (!tensor(name).is_constant()) refuse("its argument '{}' is known only at run time", name);
  require(tensor(name).constant().size() == 1, "its argument '{}' is not a single number", name);
  const Scalar value = tensor(name).constant().at(0);
  return value.is_real() ? Attribute(value.as_real()) : Attribute(value.as_integer());
}

std::string Arguments::one_of(std::string_view name, std::initializer_list<std::string_view> choices) {
  const std::string& choice = raw(name).string();
  if (std::find(choices.begin(), choices.end(), choice) == choices.end()) refuse("{}='{}' is unknown", name, choice);
  return choice;
}

Size Arguments::size_of(const Attribute& argument) {
  return argument.is<Operand>() ? Size(reshape(expr_of(argument, {}), {})) : Size(argument.integer());
}

Sizes Arguments::sizes(std::string_view name) {
  if (!raw(name).is<Attribute::List>()) return {size(name)};
  Sizes values;
  for (const Attribute& entry : raw(name).list()) values.push_back(size_of(entry));
  return values;
}

Integers Arguments::integers(std::string_view name) {
  Integers values;
  for (const Size& value : sizes(name)) values.push_back(value.value());
  return values;
}

Integers Arguments::integers(std::string_view name, int count) {
  Integers values = integers(name);
  if (values.size() == 1) return Integers(count, values.front());
  require(std::ssize(values) == count, "its argument '{}' has {} entries, not {}", name, values.size(), count);
  return values;
}

Size Arguments::evaluated(const SizeExpression& size) {
  if (size.function == "Integer") return size.integer;
  for (std::size_t id = 0; size.function == "Symbol" && id < graph_.values.size(); ++id) {
    const Expr tensor = graph_.values[id];
    const auto& sizes = graph_.source.values[id].aten.sizes;
    for (int axis = 0; tensor.defined() && axis < std::min<int>(tensor.rank(), std::ssize(sizes)); ++axis) {
      if (sizes[axis] && sizes[axis]->function == "Symbol" && sizes[axis]->symbol == size.symbol)
        return tensor.size(axis);
    }
  }
  Sizes operands;
  for (const auto& operand : size.operands) operands.push_back(evaluated(*operand));
  if (size.function == "Mul") return product(operands);
  if (size.function == "FloorDiv") return operands.at(0) / operands.at(1);
  if (size.function == "Pow" && operands.at(1).declared() >= 0 && operands[1].value() < 32)
    return product(Sizes(operands[1].value(), operands[0]));
  if (size.function != "Add" && size.function != "Max" && size.function != "Min")
    refuse("the size {} cannot be computed", size.text());
  Size total = operands.at(0);
  for (std::size_t i = 1; i < operands.size(); ++i)
    total =
        size.function == "Add" ? total + operands[i] : (size.function == "Max" ? larger : smaller)(total, operands[i]);
  return total;
}

int Arguments::axis(std::string_view name, int rank) {
  const std::int64_t axis = integer(name), count = std::max(rank, 1);
  require(axis >= -count && axis < count, "{}={} is out of range for rank {}", name, axis, rank);
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

Axes Arguments::axes(std::string_view name, int rank) {
  Axes axes = has(name) ? integers(name) : Axes();
  if (axes.empty() || rank == 0) return axis_range(0, rank);
  for (std::int64_t& axis : axes) {
    require(axis >= -rank && axis < rank, "{}={} is out of range for rank {}", name, axis, rank);
    axis += axis < 0 ? rank : 0;
  }
  return axes;
}

const TensorType& Arguments::result(std::size_t slot) const {
  if (!knows_result_shape()) refuse("PyTorch has recorded a wrong shape for what follows an LSTM's final state");
  return graph_.source.value(node_.outputs.at(slot)).type;
}

const Value& Arguments::source_value(std::string_view name) {
  return graph_.source.value(node_.inputs[raw(name).operand().slot]);
}

std::optional<Arguments> Arguments::producer(std::string_view name) {
  const Node* maker = graph_.producers[node_.inputs[raw(name).operand().slot]];
  return maker == nullptr ? std::nullopt : std::optional(Arguments(graph_, *maker));
}

void Arguments::require_all_consumed() const {
  std::size_t position = 0;
  for (const auto& entry : node_.attributes) {
    if (!consumed_[position++] && !entry.second.is_none())
      refuse("its argument {}={} is not supported", entry.first, entry.second.text());
  }
}

}  // namespace circlet::converter
