#include "kernels/reference/onnx/partial_contents.h"

#include <algorithm>

#include "kernels/reference/onnx/arrays.h"

namespace circlet::onnx {
namespace {

using Whole = std::int64_t;

// Ample for shapes, pads and the lengths of a split.
constexpr Whole kMostElements = 1024;

bool is_small(const TensorType& type) {
  return is_static(type.shape) &&
         std::all_of(type.shape.begin(), type.shape.end(), [](Whole size) { return size <= kMostElements; }) &&
         product(type.shape) <= kMostElements;
}

Tensor unknown_elements(const Shape& shape) {
  return Tensor::full(DType::Int64, shape, Scalar::integer(mark_of(kDynamic)));
}

// Whether an operator that moves elements takes them from this operand. Its other operands say where they go.
bool is_moved(const Node& node, std::size_t slot) {
  if (node.op == "Where") return slot > 0;
  return node.op == "Concat" || (slot == 0 && node.op != "ConstantOfShape");
}

// Marks move as any element does.
bool can_move_marks(const Node& node, std::vector<Fact>& operands) {
  for (std::size_t slot = 0; slot < operands.size(); ++slot) {
    Fact& operand = operands[slot];
    if (!operand.present || (operand.content.defined() && !operand.is_partial)) continue;
    if (!is_moved(node, slot) || operand.type.dtype != DType::Int64) return false;
    if (!operand.content.defined()) operand.content = unknown_elements(operand.type.shape);
    operand.is_partial = false;
  }
  return true;
}

// A symbol is a size, so it equals no negative number. PyTorch's older exporter asks that to write `expand`.
std::optional<Tensor> compared(const Tensor& a, const Tensor& b) {
  bool is_decided = true;
  const Tensor result = zip_integers(a, b, [&](Whole x, Whole y) {
    if (is_mark(y)) std::swap(x, y);
    if (is_mark(x)) is_decided = is_decided && size_of_mark(x) != kDynamic && (x == y || (y < 0 && !is_mark(y)));
    return x == y;
  });
  return is_decided ? std::optional(result.cast(DType::Bool)) : std::nullopt;
}

// Arithmetic gives a known element where all of its operands are known.
std::optional<Tensor> computed_in_part(const Operator& row, const Node& node, std::vector<Fact> operands,
                                       const TensorType& type) {
  Tensor unknown = Tensor::zeros(DType::Int64, {});
  for (Fact& operand : operands) {
    if (!operand.present) continue;
    if (!operand.content.defined() || operand.type.dtype != DType::Int64) return std::nullopt;
    unknown = zip_integers(unknown, operand.content, [](Whole already, Whole x) { return already != 0 || is_mark(x); });
  }
  if (node.op == "Equal") return compared(operands[0].content, operands[1].content);
  if (type.dtype != DType::Int64) return std::nullopt;
  if (node.op == "Cast") return operands[0].content;
  for (Fact& operand : operands) {
    if (!operand.present) continue;
    operand.content = zip_integers(operand.content, operand.content, [](Whole x, Whole) { return is_mark(x) ? 1 : x; });
    operand.is_partial = false;
  }
  Arguments args(node, std::move(operands));
  return zip_integers(row.run(args)[0], unknown, [](Whole x, Whole open) { return open != 0 ? mark_of(kDynamic) : x; });
}

Tensors contents_of(const Operator& row, const Node& node, std::vector<Fact> operands, const Types& types) {
  if (node.op == "CastLike") operands[1] = {true, {types[0].dtype, {}}, Tensor::zeros(types[0].dtype, {})};
  const Form form = row.traits.form_of(node);
  const auto is_known = [](const Fact& fact) { return !fact.present || (fact.content.defined() && !fact.is_partial); };
  const auto is_small_operand = [](const Fact& fact) { return is_small(fact.type); };
  if (form != Form::ReadsShape) {
    if (!std::all_of(operands.begin(), operands.end(), is_small_operand)) return {};
    if (!std::all_of(operands.begin(), operands.end(), is_known)) {
      if (is_elementwise(form)) return {computed_in_part(row, node, std::move(operands), types[0]).value_or(Tensor())};
      if (form != Form::Moves || !can_move_marks(node, operands)) return {};
    }
  }
  Arguments args(node, std::move(operands));
  return row.run(args);
}

bool has_marks(const Tensor& content) {
  if (content.dtype() != DType::Int64) return false;
  const Integers elements = content.to_integers();
  return std::any_of(elements.begin(), elements.end(), is_mark);
}

}  // namespace

std::vector<Fact> facts_of_results(const Operator& row, const Node& node, std::vector<Fact> operands) {
  Types types = row.types({node, operands});
  types.resize(node.outputs.size());
  Tensors contents;
  try {
    if (!types.empty() && std::all_of(types.begin(), types.end(), is_small)) {
      contents = contents_of(row, node, std::move(operands), types);
    }
  } catch (const Error& error) {
    // A node that has no result fails again if it ever runs, where the error belongs.
    if (error.kind() != ErrorKind::Undefined) throw;
  }
  contents.resize(types.size());
  std::vector<Fact> facts;
  for (std::size_t slot = 0; slot < types.size(); ++slot) {
    const Tensor content = contents[slot].defined() ? contents[slot].narrowed() : Tensor();
    facts.push_back({true, types[slot], content, content.defined() && has_marks(content)});
  }
  return facts;
}

}  // namespace circlet::onnx
