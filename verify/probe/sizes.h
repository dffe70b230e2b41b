#pragma once

#include <vector>

#include "runtime/ir/size_expression.h"

namespace circlet::verify {

struct InputSizes {
  std::vector<Shape> shapes;  // one for each user input
  SizeBindings symbols;
};

// Sizes at which to try a model: the traced ones first, then others across each declared range. `allowed` holds the
// inputs' shapes, kDynamic where a size may vary.
std::vector<InputSizes> choose_sizes(const Model& source, const std::vector<Shape>& allowed);

}  // namespace circlet::verify
