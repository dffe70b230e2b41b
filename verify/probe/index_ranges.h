#pragma once

#include <functional>
#include <optional>

#include "runtime/ir/size_expression.h"
#include "verify/side.h"

namespace circlet::verify {

struct IndexRange {
  std::int64_t lowest = 0, highest = 0;
  bool is_limited = false;  // the source has no result beyond its upper end
  bool distinct = false;    // it says where to write, and PyTorch leaves two writes to one place undefined
};

// The integers up to `reach` in size that a type holds, with room to add two of them unless the type is narrow.
IndexRange reach_of(DType dtype, double reach);

// The integers around `known` for which `is_defined` holds, found by bisection. All of `limits` if it fails there.
IndexRange defined_range(IndexRange limits, std::int64_t known, const std::function<bool(std::int64_t)>& is_defined);

// Whether the node may have no result for some integers that it reads.
bool takes_indices(const Side& side, std::size_t position);

// The values for which the source's tables let an integer input be, if they limit it.
std::optional<IndexRange> infer_index_range(const Side& source, ValueId input, const SizeBindings& sizes);

// Moves each repeat on to the next free place, within each run of as many elements as there are places.
void make_distinct(std::span<std::int64_t> values, const Shape& shape, const IndexRange& range);

// A binary search has no defined result in a sequence that is not sorted.
bool must_be_sorted(const Side& source, ValueId id);
Tensor sorted_rows(const Tensor& tensor);

}  // namespace circlet::verify
