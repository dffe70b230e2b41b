#include "converter/expression/builder.h"

#include <algorithm>

#include "converter/expression/folding.h"
#include "converter/expression/math.h"
#include "kernels/reference/circle/circle_reference.h"

namespace circlet::converter {
namespace {

std::vector<ValueId> ids_of(const Exprs& values) {
  std::vector<ValueId> ids;
  for (const Expr& value : values) ids.push_back(value.id());
  return ids;
}

}  // namespace

Builder& Expr::builder() const {
  require(defined(), "a tensor that the operator needs is absent");
  return *builder_;
}

const Value& Expr::value() const { return builder().editor().value(id_); }

int Expr::axis(std::int64_t axis) const {
  require(axis >= -rank() && axis < rank(), "axis {} is out of range for {}", axis, value().type.text());
  return static_cast<int>(axis < 0 ? axis + rank() : axis);
}

std::int64_t Expr::dim(std::int64_t index) const { return value().type.shape[axis(index)]; }

bool Expr::is_empty() const {
  const Shape& dims = value().type.shape;
  return std::find(dims.begin(), dims.end(), 0) != dims.end();
}

Size Expr::size(std::int64_t index) const { return builder().size_of(*this, axis(index)); }

Sizes Expr::sizes() const { return sizes(0, rank()); }

Sizes Expr::sizes(int first, int end) const {
  Sizes result;
  for (int index = first; index < end; ++index) result.push_back(size(index));
  return result;
}

Tensor Expr::constant() const {
  if (!is_constant()) refuse("an operand that must be constant depends on the inputs");
  return value().constant;
}

bool Expr::is_all(double number) const {
  if (!is_constant() || is_empty() || value().quantization) return false;
  const Tensor& content = value().constant;
  for (std::int64_t position = 0; position < content.size(); ++position) {
    if (content.real(position) != number) return false;
  }
  return true;
}

const Node* Expr::made_by(std::string_view op) const {
  const GraphEditor& editor = builder().editor();
  const NodeId producer = editor.producer(id_);
  return producer != kNoNode && editor.node(producer).op == op ? &editor.node(producer) : nullptr;
}

Size::Size(Expr scalar) {
  require(scalar.rank() == 0, "a size must be a single number, not {}", scalar.value().type.text());
  if (scalar.is_constant()) {
    value_ = scalar.constant().integer(0);
  } else {
    run_time_ = cast(scalar, DType::Int32);
  }
}

std::int64_t Size::value() const {
  if (!known()) refuse("a size that must be fixed is known only at run time");
  return value_;
}

void Builder::work_on(const Node* from, Position position, Place place) {
  from_ = from;
  position_ = position;
  place_ = place;
  // A remembered size may be computed later in the graph than this position.
  if (position.anchor != kNoNode) sizes_.clear();
}

void Builder::rewrite(NodeId id, Place place) { work_on(&editor_.node(id), Position::before(id), place); }

void Builder::replace(NodeId id, const Exprs& results) {
  const std::vector<ValueId>& old_results = editor_.node(id).outputs;
  for (std::size_t slot = 0; slot < old_results.size(); ++slot) {
    const Value& old_value = editor_.value(old_results[slot]);
    Value& new_value = editor_.value(results.at(slot).id());
    if (!old_value.type.admits(new_value.type) && !new_value.type.admits(old_value.type)) {
      fail(ErrorKind::Internal, "a rewrite of {} gives {} in place of {}", editor_.node(id).op, new_value.type.text(),
           old_value.type.text());
    }
    if (new_value.name.empty()) new_value.name = old_value.name;
    if (new_value.type.admits(old_value.type)) new_value.type = old_value.type;
    editor_.replace_uses(old_results[slot], results[slot].id());
  }
  editor_.erase_if_unused(id);
}

Exprs Builder::inputs(const Node& node) {
  Exprs operands;
  for (const ValueId id : node.inputs) operands.push_back(at(id));
  return operands;
}

Expr Builder::constant(Tensor content) { return at(editor_.add_constant(std::move(content))); }

Expr Builder::number(DType dtype, double value) { return constant(Tensor::full(dtype, {}, Scalar::real(value))); }

Expr Builder::integer(DType dtype, std::int64_t value) {
  return constant(Tensor::full(dtype, {}, Scalar::integer(value)));
}

Expr Builder::integers(const Integers& values) {
  for (const std::int64_t value : values) {
    if (value != wrap_to(DType::Int32, value)) refuse("the size or index {} does not fit Circle's 32 bits", value);
  }
  return constant(Tensor::of_integers(DType::Int32, {std::ssize(values)}, values));
}

Expr Builder::scalar(const Size& size, DType dtype) {
  return size.known() ? integer(dtype, size.value()) : cast(size.run_time(), dtype);
}

Expr Builder::vector(const Sizes& sizes) {
  if (std::all_of(sizes.begin(), sizes.end(), [](const Size& size) { return size.known(); })) {
    Integers values;
    for (const Size& size : sizes) values.push_back(size.value());
    return integers(values);
  }
  Exprs parts;
  for (const Size& size : sizes) parts.push_back(scalar(size));
  return emit_as({DType::Int32, {std::ssize(sizes)}}, "PACK", parts, {{"axis", 0}});
}

Expr Builder::emit(std::string op, const Exprs& inputs, Attributes options) {
  return emit_many(std::move(op), inputs, std::move(options)).front();
}

Exprs Builder::emit_many(std::string op, const Exprs& inputs, Attributes options) {
  std::vector<KnownOperand> known(inputs.size());
  for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
    if (inputs[slot].defined()) known[slot] = {true, inputs[slot].value().type, inputs[slot].value().constant};
  }
  Node node{.op = std::move(op), .inputs = ids_of(inputs), .attributes = std::move(options)};
  std::vector<TensorType> types = circle_reference().at(node.op).shapes(editor_.graph(), node, known);
  return emit_many_as(std::move(types), std::move(node.op), inputs, std::move(node.attributes));
}

Expr Builder::emit_as(TensorType type, std::string op, const Exprs& inputs, Attributes options) {
  return emit_many_as({std::move(type)}, std::move(op), inputs, std::move(options)).front();
}

Exprs Builder::emit_many_as(std::vector<TensorType> types, std::string op, const Exprs& inputs, Attributes options) {
  NewNode node{std::move(op), ids_of(inputs), std::move(options), std::move(types), from_};
  Exprs results;
  if (std::optional<std::vector<Tensor>> folded = fold(editor_.graph(), node)) {
    for (Tensor& content : *folded) results.push_back(constant(std::move(content)));
  } else {
    for (const ValueId id : editor_.insert(position_, std::move(node), place_).results) results.push_back(at(id));
  }
  return results;
}

Size Builder::size_of(Expr tensor, int axis) {
  if (tensor.dim(axis) != kDynamic) return tensor.dim(axis);
  const auto found = sizes_.find({tensor.id(), axis});
  if (found != sizes_.end()) return found->second;
  const Expr shape = emit_as({DType::Int32, {tensor.rank()}}, "SHAPE", {tensor}, {{"out_type", DType::Int32}});
  const Size size(emit_as({DType::Int32, {}}, "STRIDED_SLICE",
                          {shape, integers({axis}), integers({axis + 1}), integers({1})}, {{"shrink_axis_mask", 1}}));
  sizes_.emplace(std::pair(tensor.id(), axis), size);
  return size;
}

void Builder::remember_sizes(Expr tensor, const Sizes& sizes) {
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (!sizes[axis].known()) sizes_.insert_or_assign({tensor.id(), axis}, sizes[axis]);
  }
}

}  // namespace circlet::converter
