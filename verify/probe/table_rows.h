#pragma once

#include <vector>

#include "runtime/ir/graph.h"

namespace circlet::verify {

// Random indices visit few rows of a large table, so a wrong row would go unseen. If the candidate gathers from a
// table like this one, these are the first rows in which the two differ. They are a hint for a probe, and no evidence.
std::vector<std::int64_t> differing_rows(const Tensor& table, const Model& candidate, std::size_t most);

}  // namespace circlet::verify
