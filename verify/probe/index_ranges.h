#pragma once

#include <optional>

#include "runtime/ir/size_expression.h"
#include "verify/side.h"

namespace circlet::verify {

struct IndexRange {
  std::int64_t lowest = 0, highest = 0;
  bool distinct = false;        // it says where to write, and PyTorch leaves two writes to one place undefined
  std::vector<ValueId> tables;  // the values whose rows it picks
};

// The values that an integer input may take, if it is used as an index. Negative only where every user allows that.
std::optional<IndexRange> infer_index_range(const Side& source, ValueId input, const SizeBindings& sizes);

}  // namespace circlet::verify
