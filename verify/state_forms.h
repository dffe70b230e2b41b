#pragma once

#include <utility>

#include "verify/boundary.h"

namespace circlet::verify {

// ONE's tools drop the metadata that marks a file's last inputs and outputs as state. If `model` has just the inputs
// and outputs that `other` has with its state, this marks them again. Their first content is the caller's to give, so
// it is taken from `other`.
Model with_lost_state(Model model, const Model& other);

// The source and the candidate without state: what was state is an input and an output like any other.
std::pair<Model, Model> with_free_state(Model source, Model candidate, const Boundary& boundary);

}  // namespace circlet::verify
