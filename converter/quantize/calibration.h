#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/core/parallel.h"
#include "runtime/ir/graph.h"

namespace circlet {

struct CalibrationSet {
  std::vector<std::string> names;                        // of the samples, for messages
  std::function<std::vector<Tensor>(std::size_t)> read;  // the user's inputs; called once for each, in order
  bool is_sequence = false;  // they are consecutive calls, so none but the first starts from the first state
};

// The reals that a tensor holds. It always includes zero, which every grid must hold exactly.
struct Range {
  double lowest = 0, highest = 0;  // infinite if the tensor held an infinity or a NaN

  static Range of(const Tensor& tensor);
  void include(const Range& other);
  double magnitude() const;
};

// Runs the samples one at a time, and gives the range of each float value of the entry graph. Constants have their
// whole range. A model with state takes the samples in a row, and also each from its first state unless they are a
// sequence. Throws, naming the sample, if one is not finite or the model fails on it.
std::vector<Range> calibrate(const Model& model, const CalibrationSet& samples, std::optional<double> percentile,
                             Parallel& parallel);

}  // namespace circlet
