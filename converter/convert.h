#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/ir/graph.h"
#include "runtime/ir/graph_editor.h"
#include "runtime/ir/targets.h"

namespace circlet {

struct ConvertOptions {
  std::optional<Target> target;  // emit only what this runtime runs
  bool strip = false;            // drop origins, traces and debug names
};

struct Conversion {
  Model model;
  std::vector<std::string> notes;  // for the user, such as which runtime lacks an operator that was used
};

// Gives the Circle graph for each graph of a source, open for the passes that every dialect shares.
using Lowerer = std::vector<GraphEditor> (*)(const Model& source);
std::vector<GraphEditor> lower_aten(const Model& source);

// Converts a model to Circle. The result may borrow the source's weights. A source that is Circle already is
// only fitted to the target and stripped. Throws one Unsupported error that lists every node that cannot be
// converted, each with its source line.
Conversion convert(const Model& source, const ConvertOptions& options, Lowerer lower = lower_aten);

// What the user should know of a file that was made for no runtime in particular.
std::vector<std::string> portability_notes(const Model& model);

// Whether a functional ATen operator, such as "aten.add.Tensor", has a lowering or is an assertion, which is dropped.
bool is_convertible(std::string_view op);

// The Circle operators that the target lacks and that `convert` rewrites into others for it, sorted.
std::vector<std::string> decomposed_operators(Target target);

}  // namespace circlet
