#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/reference/aten/promotion.h"
#include "runtime/core/error.h"
#include "runtime/exec/kernel.h"

namespace circlet::aten {

using Tensors = std::vector<Tensor>;

// A node's arguments by their names in its schema, whether they are literals or values of the graph.
class Arguments {
 public:
  explicit Arguments(Call& call) : call_(call) {}

  // False for None, and for a name that this overload lacks.
  bool has(std::string_view name) const;
  bool is_overload(std::string_view suffix) const { return call_.node().op.ends_with(suffix); }
  bool is_operator(std::string_view part) const { return call_.node().op.find(part) != std::string::npos; }

  Term term(std::string_view name) const { return term_of(attribute(name)); }
  Term term(std::size_t position) const;  // for operators that differ only in their arguments' names
  Tensor tensor(std::string_view name) const { return term(name).tensor; }
  Tensor self() const { return term(0).tensor; }
  Tensor optional_tensor(std::string_view name) const { return has(name) ? tensor(name) : Tensor(); }
  Tensors tensors(std::string_view name) const;  // undefined for None

  Scalar scalar(std::string_view name) const { return scalar_of(attribute(name)); }
  double exact_real(std::string_view name) const { return scalar(name).as_real(); }
  // Rounded as PyTorch holds it in a computation of the first argument's type, or of `type`.
  double real(std::string_view name) const { return real(name, self().dtype()); }
  double real(std::string_view name, DType type) const { return round_to(scalar_type(type), exact_real(name)); }
  std::vector<double> exact_reals(std::string_view name) const;

  // Sizes, axes and counts. These refuse magnitudes of 2^31 and more, so that no product of two can overflow.
  std::int64_t integer(std::string_view name) const { return bounded(name, scalar(name)); }
  std::int64_t integer_or(std::string_view name, std::int64_t absent) const {
    return has(name) ? integer(name) : absent;
  }
  Shape integers(std::string_view name) const;  // empty for None; a lone integer counts as a list
  // One for each of `count` axes. A single one serves for all, and `absent` for none.
  Shape per_axis(std::string_view name, std::size_t count, const Shape& absent) const;
  std::size_t axis(std::string_view name, std::size_t rank) const;

  bool flag(std::string_view name) const { return has(name) && scalar(name).as_bool(); }
  std::string text(std::string_view name) const { return has(name) ? attribute(name).string() : ""; }
  DType dtype_or(DType absent) const { return has("dtype") ? attribute("dtype").dtype() : absent; }
  const Attribute& attribute(std::string_view name) const { return call_.node().attributes.at(name); }

  Call& call() const { return call_; }
  Parallel& parallel() const { return call_.parallel(); }
  void note_terms(std::int64_t terms) const { call_.note_terms(terms < 1 ? 1 : terms); }

 private:
  Term term_of(const Attribute& argument) const;
  Scalar scalar_of(const Attribute& argument) const;
  static std::int64_t bounded(std::string_view name, Scalar value);

  Call& call_;
};

// An axis from the front. As in PyTorch, a tensor of rank 0 takes the axes 0 and -1.
std::size_t wrap_axis(std::int64_t axis, std::size_t rank);

}  // namespace circlet::aten
