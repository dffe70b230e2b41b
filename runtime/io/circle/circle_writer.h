#pragma once

#include <cstdint>

#include "runtime/core/files.h"
#include "runtime/ir/graph.h"

namespace circlet {

struct CircleLayout {
  // A flatbuffer ends at 2 GB. A model whose weights would take it past this size locates them by offset instead.
  std::uint64_t largest_inline_file = (1ULL << 31U) - (1ULL << 20U);
  // Moves the outputs' shape signatures into Circlet's metadata. onert cannot allocate an output that has one, unless
  // its size follows from the inputs' shapes without arithmetic.
  bool hides_output_signatures = false;
  // By value of the first graph: what its dynamic sizes are at present. Without these, the file says 1.
  std::vector<Shape> present_sizes;
};

// Writes a model of the Circle dialect, with its other signatures. The same model gives the same bytes. Values that
// nothing uses are left out, and equal constants share a buffer. An option that a node lacks takes the schema's
// default.
void write_circle(const Model& model, Sink& sink, const CircleLayout& layout = {});

}  // namespace circlet
