#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/ir/graph.h"

namespace circlet::bench {

// One Circle node, and the same work in plain Eigen.
struct Case {
  std::string op;
  std::vector<Tensor> inputs;
  std::vector<Tensor> constants;  // The operands after the inputs.
  Attributes options;
  // Takes all the operands. Empty where Eigen has no plain way to do it.
  std::function<void(const std::vector<Tensor>& operands, float* out)> eigen;
};

Tensor noise(const Shape& shape);
Tensor indices(std::int64_t count, std::int64_t size);

// Registers NAME/fast, NAME/reference, NAME/eigen and NAME/memcpy. The last copies as many bytes as the result has.
// The case is made only if one of them runs.
void add_case(const std::string& name, const std::function<Case()>& make, bool has_eigen = true);

}  // namespace circlet::bench
