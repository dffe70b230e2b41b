#pragma once

#include <string>
#include <vector>

#include "runtime/io/arrays/data_set.h"
#include "runtime/ir/graph.h"

namespace circlet {

// The model's user inputs from a user's arrays: by name, or by position where they are unnamed. An array of a
// neighbouring type is converted if every value fits, and `notes` says so. Floats are quantized for a quantized input.
std::vector<Tensor> bind_inputs(const Model& model, const std::vector<NamedArray>& arrays,
                                std::vector<std::string>& notes);
// The samples at `path`, in any form that open_data_set() takes, each bound to the model when it is read.
class InputSet {
 public:
  InputSet(const Model& model, const std::string& path);

  const std::vector<std::string>& names() const { return data_.names; }
  std::vector<Tensor> read(std::size_t sample, std::vector<std::string>& notes) const;

 private:
  const Model& model_;
  DataSet data_;
};

// One sample. Without a number it is the first, and `notes` says so if there are more.
std::vector<Tensor> read_inputs(const Model& model, const std::string& path, std::vector<std::string>& notes,
                                std::optional<std::size_t> sample = {});

// Results under the model's output names, made unique.
std::vector<NamedArray> name_outputs(const Model& model, const std::vector<Tensor>& outputs);

// The candidate's results as a device recorded them: by the names of either model's outputs, and the rest in order.
std::vector<Tensor> read_outputs(const std::string& path, const Model& source, const Model& candidate);

}  // namespace circlet
