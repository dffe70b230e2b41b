#pragma once

#include <string>

#include "runtime/ir/graph.h"

namespace circlet {

// A model's inputs, outputs, state and operator counts; with `nodes`, also each node with its source line and trace.
std::string describe_model(const Model& model, bool nodes);
std::string describe_model_as_json(const Model& model);

}  // namespace circlet
