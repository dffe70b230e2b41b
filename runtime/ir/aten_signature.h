#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/ir/attribute.h"

namespace circlet {

struct AtenParameter {
  std::string name;
  std::string type;  // of one element: "Tensor", "Scalar", "int", "float", "bool", "str", "ScalarType", ...
  bool is_list = false;
  std::size_t fixed_length = 0;  // 2 for int[2], where one number stands for two
  bool keyword_only = false;
  bool is_aliased = false;  // the results may share its storage
  bool is_written = false;
  std::optional<Attribute> fallback;

  // An argument in the one form that nodes hold: lists at their full length, and a `float` as a real.
  Attribute normalized(Attribute argument) const;
};

struct AtenSignature {
  std::string op;  // as Node::op spells it
  std::vector<AtenParameter> parameters;
};

// Null for an operator that Circlet does not know.
const AtenSignature* find_aten_signature(std::string_view op);

// The operators that have a row of their own. Their in-place twins have signatures too.
std::vector<std::string> aten_signature_rows();

// "aten.add_.Tensor" for "aten.add.Tensor".
std::string in_place_twin(std::string_view op);

// The operator that computes what an in-place one writes: "aten.add.Tensor" for "aten.add_.Tensor". Its arguments are
// the same by position. Nothing if `op` is not in place.
std::optional<std::string> functional_twin(std::string_view op);

}  // namespace circlet
