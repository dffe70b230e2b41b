#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "converter/lower/arguments.h"

namespace circlet::converter {

// Writes one operator in terms of another, through that one's own lowering. Arguments that are not given take their
// defaults. Of the first result, `shape` need only hold what the other lowering reads.
Exprs lower_as(std::string_view op, const std::vector<std::pair<std::string, Expr>>& operands,
               const Attributes& literals, Shape shape = {});

// As torch.linalg.vector_norm over these axes, of which there is at least one unless `x` is a scalar.
Expr norm_over(Expr x, const Axes& axes, double order, bool keep = false);

}  // namespace circlet::converter
