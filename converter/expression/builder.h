#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/core/error.h"
#include "runtime/ir/graph_editor.h"

namespace circlet::converter {

class Builder;
class Size;

using Sizes = std::vector<Size>;
using Integers = std::vector<std::int64_t>;
using Axes = Integers;

// A value of the Circle graph that is being built. An undefined one is an absent optional operand.
// Axes count from 0, or from the end if negative.
class Expr {
 public:
  Expr() = default;
  Expr(Builder& builder, ValueId id) : builder_(&builder), id_(id) {}

  bool defined() const { return id_ != kNoValue; }
  ValueId id() const { return id_; }
  Builder& builder() const;

  DType dtype() const { return value().type.dtype; }
  Shape shape() const { return value().type.shape; }
  int rank() const { return static_cast<int>(value().type.shape.size()); }
  int axis(std::int64_t axis) const;          // from 0; throws if it is out of range
  std::int64_t dim(std::int64_t axis) const;  // kDynamic if it is known only at run time
  bool is_static() const { return circlet::is_static(value().type.shape); }
  bool is_empty() const;
  Size size(std::int64_t axis) const;
  Sizes sizes() const;
  Sizes sizes(int first, int end) const;

  bool is_constant() const { return value().is_constant(); }
  Tensor constant() const;  // throws Unsupported for a value that depends on the inputs
  // Whether this is a constant with elements, all equal to `number`.
  bool is_all(double number) const;
  // The node that makes this value, if it is an `op`.
  const Node* made_by(std::string_view op) const;
  const Value& value() const;

 private:
  Builder* builder_ = nullptr;
  ValueId id_ = kNoValue;
};

using Exprs = std::vector<Expr>;

// A size or position: a constant, or an int32 scalar that is computed at run time. Arithmetic on constants folds, so
// a lowering that is written with sizes serves static and dynamic shapes alike.
class Size {
 public:
  // NOLINTBEGIN(google-explicit-constructor): sizes are written as plain numbers.
  Size(std::int64_t value = 0) : value_(value) {}
  Size(int value) : value_(value) {}
  // NOLINTEND(google-explicit-constructor)
  Size(double) = delete;
  explicit Size(Expr scalar);

  bool known() const { return !run_time_.defined(); }
  bool is(std::int64_t value) const { return known() && value_ == value; }
  bool same_as(const Size& other) const { return run_time_.id() == other.run_time_.id() && value_ == other.value_; }
  std::int64_t value() const;  // throws Unsupported unless it is known
  std::int64_t declared() const { return known() ? value_ : kDynamic; }
  Expr run_time() const { return run_time_; }

 private:
  std::int64_t value_ = 0;
  Expr run_time_;
};

// Adds Circle nodes to a graph through its editor, derives their types, and folds those whose operands are constant.
class Builder {
 public:
  explicit Builder(GraphEditor& editor) : editor_(editor) {}

  GraphEditor& editor() const { return editor_; }

  // New nodes are made from `from`, go to `position`, and name `place` in their traces.
  void work_on(const Node* from, Position position, Place place = Place::here());
  // New nodes go before this node of the graph, and are made from it.
  void rewrite(NodeId id, Place place = Place::here());
  // Puts `results` in the place of the node's results, and erases what that leaves unused.
  void replace(NodeId id, const Exprs& results);

  Expr at(ValueId id) { return {*this, id}; }
  Expr input(const Node& node, std::size_t slot) {
    return at(slot < node.inputs.size() ? node.inputs[slot] : kNoValue);
  }
  Exprs inputs(const Node& node);

  Expr constant(Tensor content);
  Expr number(DType dtype, double value);
  Expr integer(DType dtype, std::int64_t value);
  Expr integers(const Integers& values);  // an int32 vector
  Expr scalar(const Size& size, DType dtype = DType::Int32);
  Expr vector(const Sizes& sizes);  // int32

  // The result types come from the operator's shape rule.
  Expr emit(std::string op, const Exprs& inputs, Attributes options = {});
  Exprs emit_many(std::string op, const Exprs& inputs, Attributes options = {});
  // For results whose types the caller knows better than a shape rule can.
  Expr emit_as(TensorType type, std::string op, const Exprs& inputs, Attributes options = {});
  Exprs emit_many_as(std::vector<TensorType> types, std::string op, const Exprs& inputs, Attributes options = {});

  Size size_of(Expr tensor, int axis);
  // Lets size_of() answer without a SHAPE node.
  void remember_sizes(Expr tensor, const Sizes& sizes);

 private:
  GraphEditor& editor_;
  const Node* from_ = nullptr;
  Position position_;
  Place place_;
  std::map<std::pair<ValueId, int>, Size> sizes_;
};

template <typename... Values>
[[noreturn]] void refuse(fmt::format_string<Values...> text, Values&&... values) {
  detail::throw_formatted(ErrorKind::Unsupported, text, fmt::make_format_args(values...));
}

}  // namespace circlet::converter
