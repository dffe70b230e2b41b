#pragma once

#include "kernels/fast/loop_nest.h"
#include "kernels/fast/split.h"

namespace circlet::fast {

// Calls body(offsets, rows, columns) on blocks of the last two axes that cover the nest. Private to this room.
// Each place in the nest is worth `cost` elements.
template <typename Body>
void for_each_block(const LoopNest& nest, Parallel& parallel, const Body& body, Index cost = 1) {
  if (nest.elements == 0) return;
  constexpr Index kColumnUnit = 64;
  const Index height = nest.rows().size;
  const Index width = nest.columns().size;
  const Index all_rows = nest.elements / width;
  const Index tasks = std::min(nest.elements, tasks_for(parallel, nest.elements * cost));
  const bool by_columns = all_rows < 4 * tasks && width >= tasks * kColumnUnit;
  for_each_task(parallel, tasks, [&](Index task, Index) {
    const auto row_at = [&](Index share) { return share_start(all_rows, tasks, share); };
    const auto column_at = [&](Index share) {
      return std::min(width, share_start(divide_up(width, kColumnUnit), tasks, share) * kColumnUnit);
    };
    const Index first_column = by_columns ? column_at(task) : 0;
    const Index columns = by_columns ? column_at(task + 1) - first_column : width;
    const Index end = by_columns ? all_rows : row_at(task + 1);
    for (Index row = by_columns ? 0 : row_at(task); row < end;) {
      LoopNest::Offsets offsets{};
      const auto advance = [&](const LoopNest::Axis& axis, Index steps) {
        for (std::size_t i = 0; i < offsets.size(); ++i) offsets[i] += steps * axis.strides[i];
      };
      advance(nest.columns(), first_column);
      Index rest = row;
      for (std::size_t axis = nest.axes.size() - 1; rest != 0 && axis-- > 0; rest /= nest.axes[axis].size) {
        advance(nest.axes[axis], rest % nest.axes[axis].size);
      }
      const Index rows = std::min(end - row, height - row % height);
      body(offsets, rows, columns);
      row += rows;
    }
  });
}

}  // namespace circlet::fast
