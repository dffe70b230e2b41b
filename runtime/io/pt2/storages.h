#pragma once

#include <map>

#include "runtime/ir/graph.h"

// An archive keeps whole storages, and each tensor's strides and offset in them. Circlet gives each input, weight and
// state a memory of its own, so the programs that could tell are refused here, or brought to that form.
namespace circlet::pt2 {

// By input or weight: where it starts in its storage, in elements. Zero where there is no entry.
using StorageOffsets = std::map<ValueId, std::int64_t>;

// Makes the offset of each `as_strided` count from the first element of the tensor whose storage it reads.
void rebase_offsets(Graph& graph, const StorageOffsets& offsets);

// A buffer or weight, with the strides and the offset that it has in the archive.
struct StoredTensor {
  std::string name;
  Tensor view;
  bool is_updated = false;
};

// Throws if a tensor lies on memory that the model updates through another.
void refuse_shared_state(std::vector<StoredTensor> tensors);

}  // namespace circlet::pt2
