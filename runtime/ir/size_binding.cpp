// Finds the values of a model's size symbols from the shapes of its inputs.
#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/ir/size_expression.h"

namespace circlet {
namespace {

struct SymbolicAxis {
  const Value* input;
  std::size_t axis;
  std::int64_t actual;

  const SizeExpression& size() const { return *input->aten.sizes[axis]; }
  std::string place() const { return fmt::format("dimension {} of input '{}'", axis, printable(input->name)); }
};

std::vector<SymbolicAxis> symbolic_axes(const Model& model, const std::vector<Shape>& input_shapes) {
  std::vector<SymbolicAxis> axes;
  const Graph& graph = model.entry();
  for (std::size_t i = 0; i < std::min(input_shapes.size(), graph.inputs.size()); ++i) {
    const Value& input = graph.value(graph.inputs[i]);
    for (std::size_t axis = 0; axis < std::min(input.aten.sizes.size(), input_shapes[i].size()); ++axis) {
      if (input.aten.sizes[axis]) axes.push_back({&input, axis, input_shapes[i][axis]});
    }
  }
  return axes;
}

// An input's size is a symbol, or a * symbol + b. Two points give a and b; the caller checks the result.
bool solve(const SymbolicAxis& axis, SizeBindings& bindings) {
  std::vector<std::string> unknown = axis.size().symbols();
  std::erase_if(unknown, [&](const std::string& symbol) { return bindings.contains(symbol); });
  if (unknown.size() != 1) return false;
  const auto at = [&](std::int64_t value) {
    bindings[unknown.front()] = value;
    return axis.size().evaluate(bindings);
  };
  const std::optional<std::int64_t> offset = at(0), next = at(1);
  if (!offset || !next || *offset == *next || axis.actual < 0 || axis.actual > (std::int64_t{1} << 53)) {
    bindings.erase(unknown.front());
    return false;
  }
  bindings[unknown.front()] = (axis.actual - *offset) / (*next - *offset);
  return true;
}

// The range as PyTorch checks it on entry: a lower bound of 2 is only its assumption that no size is 0 or 1.
void check_range(const SizeRange& range, const SizeBindings& bindings, const std::vector<SymbolicAxis>& axes) {
  const std::optional<std::int64_t> value = range.size->evaluate(bindings);
  if (!value) return;
  const bool is_symbol = range.size->function == "Symbol";
  const bool too_low = is_symbol && range.lowest && *range.lowest > 2 && *value < *range.lowest;
  if (!too_low && !(range.highest && *value > *range.highest)) return;
  const std::string text = range.size->text();
  const auto same =
      std::find_if(axes.begin(), axes.end(), [&](const auto& axis) { return axis.size().text() == text; });
  fail(ErrorKind::BadInput, "{} is {}, but the model was exported for sizes of at {} {}",
       same != axes.end() ? same->place() : "the size " + printable(is_symbol ? range.size->symbol : text), *value,
       too_low ? "least" : "most", too_low ? *range.lowest : *range.highest);
}

}  // namespace

SizeBindings bind_sizes(const Model& model, const std::vector<Shape>& input_shapes) {
  const std::vector<SymbolicAxis> axes = symbolic_axes(model, input_shapes);
  SizeBindings bindings;
  for (const SymbolicAxis& axis : axes) {
    if (axis.size().function == "Symbol") bindings.emplace(axis.size().symbol, axis.actual);
  }
  for (const SymbolicAxis& axis : axes) solve(axis, bindings);
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) solve(*axis, bindings);
  for (const SymbolicAxis& axis : axes) {
    const std::optional<std::int64_t> wanted = axis.size().evaluate(bindings);
    if (wanted && *wanted != axis.actual) {
      fail(ErrorKind::BadInput, "{} is {}, but the model's other sizes and its export call for {}", axis.place(),
           axis.actual, *wanted);
    }
  }
  for (const SizeRange& range : model.size_ranges) check_range(range, bindings, axes);
  for (const SizeGuard& guard : model.size_guards) {
    if (guard.holds->evaluate(bindings) != 0) continue;
    throw Error(ErrorKind::BadInput, fmt::format("these sizes break the export's guard {}", printable(guard.text)),
                "The model takes another path for them. Export it again with inputs of such sizes.");
  }
  return bindings;
}

std::optional<Shape> resolve_shape(const Value& value, const SizeBindings& bindings) {
  Shape shape = value.type.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != kDynamic) continue;
    if (axis >= value.aten.sizes.size() || !value.aten.sizes[axis]) return std::nullopt;
    const std::optional<std::int64_t> size = value.aten.sizes[axis]->evaluate(bindings);
    if (!size || *size < 0) return std::nullopt;
    shape[axis] = *size;
  }
  return shape;
}

}  // namespace circlet
