#pragma once

#include <string>

#include "runtime/ir/graph.h"

namespace circlet {

// A model's inputs, outputs, state and operator counts; with `nodes`, also each node with its source line and trace.
std::string describe_model(const Model& model, bool nodes);
std::string describe_model_as_json(const Model& model);
// An .npz file with the first content of each buffer, named arr_N for the N-th input.
void write_initial_state(const Model& model, const std::string& path);

}  // namespace circlet
