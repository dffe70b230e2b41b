#pragma once

#include <string>
#include <vector>

#include "converter/convert.h"

namespace circlet::testing {

// A small ATen model, written node by node. Arguments that are left out take their schema's defaults.
class Sketch {
 public:
  Sketch();

  ValueId input(Shape shape, DType dtype = DType::Float32);
  ValueId constant(Tensor content);
  ValueId weights(Shape shape);  // seeded, from 0.5 to 1.5
  // `tensors` are the operator's first arguments. The node's source line is its position, counted from 1.
  ValueId add(const std::string& op, Shape result, const std::vector<ValueId>& tensors, const Attributes& others = {});
  ValueId convolution(ValueId x, std::int64_t channels);  // 3 by 3, keeping the size
  const Model& finish(std::vector<ValueId> outputs);

  Graph& graph() { return model_.entry(); }

 private:
  Model model_;
};

// The operators of the entry graph, separated by spaces.
std::string operators_of(const Model& model);
// Converts, and expects the source's results on seeded inputs.
Model convert_faithfully(const Model& source, const ConvertOptions& options = {});

}  // namespace circlet::testing
