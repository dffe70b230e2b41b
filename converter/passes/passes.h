#pragma once

#include <optional>
#include <string>
#include <vector>

#include "converter/refusals.h"
#include "runtime/ir/graph_editor.h"
#include "runtime/ir/targets.h"

// Passes from Circle to Circle. Each is one sweep over the graph.
namespace circlet::converter {

// Merges neighbouring transposes and reshapes, and drops broadcasts that an operator does by itself.
void simplify(GraphEditor& editor);
void merge_reshapes(GraphEditor& editor);
// Merges the TRANSPOSE node with one that it reads.
void merge_transposes_at(GraphEditor& editor, NodeId id);
// Those that move only axes of size 1.
void turn_transposes_into_reshapes(GraphEditor& editor);

// Shares equal constants, and nodes that compute the same from the same operands.
void merge_duplicates(GraphEditor& editor);

// Gives each region of operators that work in any layout the one that needs the fewest transposes around it.
void choose_layouts(GraphEditor& editor);

// Folds scales and shifts by channel, such as batch norm's, into weights, and activations into their producers.
void fuse(GraphEditor& editor);

// Turns an operator between DEQUANTIZE and QUANTIZE nodes into an integer one.
void fold_quantization(GraphEditor& editor);

// Where the target cannot quantize to a type that the graph uses, does all of the graph's quantizing in float.
void simulate_quantization(GraphEditor& editor, Target target);

// Runtimes clamp an infinite sum to the largest float, so a test of scores + mask for -inf, as in the decomposed form
// of attention, would never hold. This makes it test the mask as well.
void test_masks_before_sums(GraphEditor& editor);

struct Legalization {
  std::optional<Target> target;
  Refusals refusals;
};
// Rewrites what the target cannot run. Without a target, makes the cheap rewrites that help any runtime.
void legalize(GraphEditor& editor, Legalization& legalization);
std::vector<std::string> decomposable_operators();

// Makes each output the result of a node and of no other output, since runtimes give each its own memory.
void separate_outputs(GraphEditor& editor, std::optional<Target> target);
// The graph with contiguous constants and a name for each value.
Graph finished(GraphEditor editor);
// Drops origins, traces, and every name but those of the entry graph's inputs and outputs.
void strip(Model& model);

}  // namespace circlet::converter
