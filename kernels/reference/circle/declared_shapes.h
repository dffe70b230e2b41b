#pragma once

#include "runtime/ir/graph.h"

namespace circlet {

// Runtimes work out the shape of each result, so a file need not declare it. This gives such results the shapes that
// their operators give: those with an empty shape, and those without a shape signature behind a dynamic size. In a
// TFLite file every declared shape is only a hint. In a Circle file, compilers rely on it, and a wrong one stays wrong.
void settle_declared_shapes(Model& model);

}  // namespace circlet
