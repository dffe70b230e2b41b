#pragma once

#include <optional>
#include <set>

#include "verify/device/comparison.h"

namespace circlet::verify {

// What float16 does to one node, over any number of calls.
struct HalfLayer {
  Power own, gathered;  // from exact operands, and as the model runs
  double largest = 0;   // among its exact results, and those of its subgraphs
  bool is_run = false;
  bool overflows = false;  // even from exact operands
};

// A node at which values stop being finite.
struct Break {
  std::size_t node = 0;
  std::string what;  // "overflows", to follow the operator's name
  std::optional<WorstElement> worst;
};

struct HalfResult {
  std::vector<Tensor> outputs;  // none if it has failed
  std::vector<Break> waived;
  std::optional<Break> first;  // that is not waived
};

// One call of the candidate in float16, beside one in its declared types. The `kept` nodes stay in those.
// `half_inputs` differ from `inputs` by the state that earlier calls in float16 have left. Adds to `layers`, by node,
// if they are given. Throws where the candidate has no result in its declared types.
HalfResult run_in_float16(const Comparison& comparison, const std::vector<Tensor>& inputs,
                          const std::vector<Tensor>& half_inputs, const std::set<std::size_t>& kept,
                          std::vector<HalfLayer>* layers);

}  // namespace circlet::verify
