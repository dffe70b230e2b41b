#pragma once

#include <string>
#include <vector>

#include "runtime/io/arrays/arrays.h"
#include "runtime/ir/graph.h"

namespace circlet {

// The model's user inputs from a user's arrays: by name, or by position where they are unnamed. An array of a
// neighbouring type is converted if every value fits, and `notes` says so. Floats are quantized for a quantized input.
std::vector<Tensor> bind_inputs(const Model& model, const std::vector<NamedArray>& arrays,
                                std::vector<std::string>& notes);
std::vector<Tensor> read_inputs(const Model& model, const std::string& path, std::vector<std::string>& notes);

// Results under the model's output names, made unique.
std::vector<NamedArray> name_outputs(const Model& model, const std::vector<Tensor>& outputs);

}  // namespace circlet
