#pragma once

#include <string>
#include <vector>

#include "runtime/ir/graph.h"

namespace circlet {

// The file's entry points, each without the others. A file without signatures has one.
std::vector<Model> entry_points(Model model);

// The entry point of this name, or for no name the first.
Model chosen_signature(Model model, const std::string& name);

std::string signature_names(const std::vector<Model>& entry_points);  // "'prefill', 'decode'"

// Where a signature's own inputs are, among those given for a whole file: the entry of the folder `path` that has its
// name, or else `path` if the first sample there fits it. Empty if there are none.
std::string inputs_for(const Model& entry_point, const std::string& path);

}  // namespace circlet
