#pragma once

#include <set>
#include <vector>

#include "runtime/exec/kernel.h"

namespace circlet::verify {

// A model whose entry graph shows what would otherwise be out of a cut's reach: a fused activation is a node of its
// own, both arms of a branch are computed and one is then chosen, and a loop's condition and first turn stand before
// the loop. The file's values keep their ids.
struct OpenedModel {
  // A quantized result is parted from its activation only if `parts_grids`. Both then have the same grid.
  OpenedModel(const Model& whole, const KernelTable& whole_kernels, bool parts_grids);

  // Where a node comes from.
  struct Home {
    std::size_t position = 0;  // in the file's entry graph: of the node, or of the branch or loop that holds it
    bool is_inner = false;     // it is from a subgraph, so it may run on values for which it has no result
    bool is_activation = false;
  };

  const Model& file;
  Model model;
  KernelTable kernels;
  std::vector<Home> homes;         // by node
  std::set<ValueId> loop_results;  // of the first turns, which nothing reads but the loops depend on
  std::set<ValueId> before_activations;
};

// Whether the node is what is left of a branch. Its first operand is the condition.
bool chooses_arm(const Node& node);

}  // namespace circlet::verify
