#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/core/error.h"
#include "runtime/exec/kernel.h"

namespace circlet::circle {

using Integers = std::vector<std::int64_t>;

// What a shape rule is told about one node. The accessors throw BadInput for an operand that is absent or unfit.
class Operands {
 public:
  Operands(const Graph& graph, const Node& node, std::span<const KnownOperand> known)
      : graph_(graph), node_(node), known_(known) {}

  const Node& node() const { return node_; }
  std::size_t count() const { return known_.size(); }
  bool has(std::size_t slot) const { return slot < known_.size() && known_[slot].present; }
  const TensorType& type(std::size_t slot) const;
  DType dtype(std::size_t slot) const { return type(slot).dtype; }
  const Shape& shape(std::size_t slot) const { return type(slot).shape; }
  const Shape& shape(std::size_t slot, std::size_t rank) const;
  const Tensor& content(std::size_t slot) const;  // undefined if it is not known yet

  // The elements of an operand that holds sizes, axes or positions, if they are known.
  std::optional<Integers> integers(std::size_t slot) const;
  std::optional<std::int64_t> integer(std::size_t slot) const;
  // The sizes that a vector holds; where they are not known, that many dynamic ones.
  Shape sizes(std::size_t slot) const;

  bool is_complex(ValueId id) const { return id != kNoValue && graph_.value(id).is_complex; }
  void require_floating(std::size_t slot) const;
  void require_integer(std::size_t slot) const;
  void require_same_dtype(std::size_t slot, std::size_t other) const;

  // The result's type as the graph declares it, for what the operands leave open.
  const TensorType& declared(std::size_t result = 0) const;
  // A node that is being built may lack the type option, which defers to the declared result, and then to `fallback`.
  DType index_dtype(std::string_view option, DType fallback) const;

 private:
  const Graph& graph_;
  const Node& node_;
  std::span<const KnownOperand> known_;
};

// Options, with the schema's defaults. A real one is rounded to float32, as the file holds it.
std::int64_t integer_option(const Node& node, std::string_view name, std::int64_t fallback = 0);
double real_option(const Node& node, std::string_view name);
bool flag_option(const Node& node, std::string_view name);
std::string enum_option(const Node& node, std::string_view name, const char* fallback);

// Arithmetic on sizes. A dynamic size gives a dynamic result, and overflow is an error.
std::int64_t size_sum(std::int64_t a, std::int64_t b);
std::int64_t size_product(std::int64_t a, std::int64_t b);
std::int64_t size_product(const Shape& shape, std::size_t from, std::size_t to);
std::int64_t exact_quotient(std::int64_t size, std::int64_t divisor);
// The size that two equal ones have. `what` names them in the error.
std::int64_t same_size(std::int64_t a, std::int64_t b, std::string_view what);
Shape same_shape(const Shape& a, const Shape& b);
Shape broadcast_shape(const Shape& a, const Shape& b);

// An axis that may count from the end, as one that counts from the start.
std::size_t checked_axis(std::int64_t axis, std::size_t rank);

}  // namespace circlet::circle
