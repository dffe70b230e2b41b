#pragma once

#include "runtime/io/pt2/torch_save.h"
#include "runtime/ir/graph.h"

namespace circlet::pt2 {

// The sample for each of the graph's inputs. Throws if there is none for one, or if it is in doubt.
std::vector<Tensor> match_samples(const Graph& graph, std::vector<TorchSave::Leaf> saved);

}  // namespace circlet::pt2
