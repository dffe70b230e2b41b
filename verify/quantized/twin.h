#pragma once

#include <map>

#include "runtime/exec/kernel.h"

namespace circlet::verify {

bool has_half_constants(const Model& model);
// Whether the candidate has scaled integers, weights in blocks, or weights in half precision that the source has not.
bool is_rounded(const Model& candidate, const Model& source);
// Whether the model rounds activations to a grid itself: by fake-quantize nodes, or as a quantized Circle file.
bool quantizes_activations(const Model& model);

// The error of a runtime's table or series is a cost and not a fault. So a candidate is judged without it, unless the
// source has such an operator too.
KernelTable kernels_to_judge(const Model& source, const KernelTable& circle_kernels);

// What a quantized model would compute if its activations were never rounded or clipped. It has the same nodes and
// values, all in float32, and the weights that the integers stand for.
struct FloatTwin {
  FloatTwin(const Model& quantized, const KernelTable& circle_kernels);
  // The same with other weights in some of the entry graph's constants.
  Model with_weights(const std::map<ValueId, Tensor>& weights) const;

  Model model;
  KernelTable kernels;
};

}  // namespace circlet::verify
