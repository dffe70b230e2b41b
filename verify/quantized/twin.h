#pragma once

#include "runtime/exec/kernel.h"

namespace circlet::verify {

bool has_quantized_values(const Model& model);
// Whether the model rounds activations to a grid itself: by fake-quantize nodes, or as a quantized Circle file.
bool quantizes_activations(const Model& model);

// What a quantized model would compute if its activations were never rounded or clipped. It has the same nodes and
// values, all in float32, and the weights that the integers stand for.
struct FloatTwin {
  FloatTwin(const Model& quantized, const KernelTable& circle_kernels);

  Model model;
  KernelTable kernels;
};

}  // namespace circlet::verify
