#pragma once

#include "runtime/core/encoding.h"
#include "runtime/ir/graph.h"

namespace circlet {

// The reals that integers of at most 16 bits stand for, as a float32 tensor that is encoded in them.
Tensor as_float32(const Tensor& stored, const Quantization& quantization);

// The encoding of a constant that a Circle file holds in a type of its own, and that is float32 to its readers: GGML's
// blocks, or integers with a scale for each group along the last axis. Null for any other value.
const Encoding* block_encoding(const Value& value);

// How the value lies in its file: "q4_0", "int8".
std::string_view storage_name(const Value& value);

}  // namespace circlet
