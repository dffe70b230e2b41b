#pragma once

#include <vector>

#include "runtime/ir/size_expression.h"
#include "verify/match/pairing.h"

namespace circlet::verify {

struct InputSizes {
  std::vector<Shape> shapes;  // one for each user input
  SizeBindings symbols;
};

// Both sides of each integer with which either graph computes on sizes, and of its double; the likeliest first.
std::vector<std::int64_t> telling_sizes(const Graphs& graphs);

// Sizes at which to try a model: the traced ones first, and then 1, the `telling` ones and the declared ends, as far as
// time and memory allow. `allowed` holds the inputs' shapes, kDynamic where a size may vary.
std::vector<InputSizes> choose_sizes(const Model& source, const std::vector<Shape>& allowed,
                                     const std::vector<std::int64_t>& telling = {});

}  // namespace circlet::verify
