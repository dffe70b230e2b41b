#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "converter/lower/arguments.h"

namespace circlet::converter {

// One without a name is for a literal to point to, by its position: an element of a list.
using NamedOperands = std::vector<std::pair<std::string, Expr>>;

// Writes one operator in terms of another, through that one's own lowering. Arguments that are not given take their
// defaults. Of the first result, `shape` need only hold what the other lowering reads.
Exprs lower_as(std::string_view op, const NamedOperands& operands, const Attributes& literals, Shape shape = {});
// The same with results of these types, or else of the caller's. The other lowering may then add loops.
Exprs lower_as(const Arguments& caller, std::string_view op, const NamedOperands& operands, const Attributes& literals,
               std::vector<TensorType> results = {});

// As torch.linalg.vector_norm over these axes, of which there is at least one unless `x` is a scalar.
Expr norm_over(Expr x, const Axes& axes, double order, bool keep = false);

}  // namespace circlet::converter
