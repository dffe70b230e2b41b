#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/ir/graph.h"
#include "runtime/ir/targets.h"

namespace circlet {

// The last step before a model is written. Until now small weights were float32 constants to every pass; this gives
// each the form that a Circle file has for it: blocks, or a constant with a DEQUANTIZE or CAST. Those that have none,
// or none that the target runs, are widened.
void spell_small_weights(Model& model, std::optional<Target> target, std::vector<std::string>& notes);

}  // namespace circlet
