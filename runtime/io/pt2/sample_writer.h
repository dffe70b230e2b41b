#pragma once

#include <vector>

#include "runtime/core/files.h"
#include "runtime/core/tensor.h"
#include "runtime/ir/attribute.h"

namespace circlet::pt2 {

// One argument of a call: a tensor if that is defined, and otherwise the literal.
struct Sample {
  Tensor tensor;
  Attribute literal;
};

// What `torch.save((samples, {}))` would write.
Bytes save_samples(const std::vector<Sample>& samples);

// A Python number that is held as a tensor of rank 0.
Attribute literal_of(const Tensor& number);

}  // namespace circlet::pt2
