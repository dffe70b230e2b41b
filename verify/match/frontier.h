#pragma once

#include <functional>
#include <vector>

#include "verify/side.h"

namespace circlet::verify {

// A value of the source that the candidate may be about to compute.
struct Reachable {
  ValueId value;
  int products;  // on the way from the paired values
};

// The values that follow from `anchor` and other paired values with at most so many products, in order. Norms that
// merely look alike are told apart by this: the later one lies behind a product.
std::vector<Reachable> frontier(const Side& source, ValueId anchor, int most_products,
                                const std::function<bool(ValueId)>& is_paired);

}  // namespace circlet::verify
