#include "converter/lower/advanced_index.h"

#include "converter/expression/indexing.h"

namespace circlet::converter {

bool is_mask(Expr index) { return index.defined() && (index.dtype() == DType::Bool || index.dtype() == DType::UInt8); }

AdvancedIndex::AdvancedIndex(Expr x, const Exprs& indices) {
  Axes indexed;
  int axis = 0;
  for (const Expr index : indices) {
    const int taken = is_mask(index) ? index.rank() : 1;
    require(axis + taken <= x.rank(), "there are too many indices for {}", x.value().type.text());
    if (taken == 0) refuse("a boolean index without axes is not supported");
    if (index.defined()) {
      const Size size = product(x.sizes(axis, axis + taken));
      const Expr own = is_mask(index) ? cast(flatten(nonzero(flatten(cast(index, DType::Bool)))), DType::Int32)
                                      : wrap_indices(index, size);
      positions = positions.defined() ? positions * size + own : own;
      for (int covered = axis; covered < axis + taken; ++covered) indexed.push_back(covered);
    }
    axis += taken;
  }
  require(!indexed.empty(), "there is no index");
  const bool are_adjacent = indexed.back() - indexed.front() + 1 == std::ssize(indexed);
  first = are_adjacent ? static_cast<int>(indexed.front()) : 0;
  end = first + static_cast<int>(indexed.size());
  order = axis_range(0, x.rank());
  std::erase_if(order, [&](std::int64_t other) { return contains(indexed, other); });
  order.insert(order.begin() + first, indexed.begin(), indexed.end());
}

}  // namespace circlet::converter
