#pragma once

#include <optional>

#include "runtime/core/encoding.h"
#include "runtime/core/parallel.h"

namespace circlet {

// Rounds weights to a small form: Float16, GGML's blocks, or Int8 or Int4 with a scale for each `run` of elements.
// Gives a float32 tensor that is encoded so, or nothing if the weights are not finite or lie outside the form's range.
// The run, and for GGML 32, must divide the number of elements.
std::optional<Tensor> encode_weights(const Tensor& weights, Codes codes, std::int64_t run, Parallel& parallel);

}  // namespace circlet
