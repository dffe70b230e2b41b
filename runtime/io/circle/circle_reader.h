#pragma once

#include "runtime/core/files.h"
#include "runtime/io/circle/circle_file.h"

namespace circlet {

// Whether the bytes carry Circle's or TFLite's file identifier.
bool looks_like_circle(const Bytes& file);

// Reads a Circle or TFLite file, after verifying it. Weights borrow from `file`. Every option of a node is present,
// defaults filled in. An operator that Circlet does not know stays as a node, named "CUSTOM:name" or "BUILTIN_222".
// `evaluate` runs an initializer that computes the first content of a variable.
Model read_circle(const Bytes& file, const circle_io::Evaluator& evaluate = {});

}  // namespace circlet
