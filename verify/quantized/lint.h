#pragma once

#include <string>
#include <vector>

#include "runtime/ir/graph.h"

namespace circlet::verify {

// Something that is wrong, or worth a warning, in a quantized file itself.
struct LintItem {
  std::size_t graph = 0;
  // The operator that makes the tensor, or else the first that reads it; then any other that may be the culprit.
  std::vector<std::size_t> nodes;
  bool is_fault = true;
  std::string message, fix;
  bool can_be_waived = false;  // a changed value may be deliberate; a file that contradicts itself is not
};

// In the order of the operators. It runs nothing, and is safe on any model that the reader accepts.
std::vector<LintItem> lint_quantization(const Model& model);

// Sentences that say which operators do not run on integers, and how they do run.
std::vector<std::string> describe_float_detours(const Model& model);

}  // namespace circlet::verify
