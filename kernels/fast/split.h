#pragma once

#include <algorithm>

#include "kernels/fast/memory.h"
#include "runtime/core/parallel.h"

// Sharing work among threads. Private to this room.
namespace circlet::fast {

// Waking another thread costs about as much as this many elements of a simple loop.
inline constexpr Index kElementsPerTask = 16384;

inline Index workers_of(const Parallel& parallel) { return static_cast<Index>(parallel.workers()); }

// How many tasks `work` elements are worth.
inline Index tasks_for(const Parallel& parallel, Index work) {
  const Index workers = workers_of(parallel);
  const Index tasks = std::min(work / kElementsPerTask, 4 * workers);
  return workers == 1 || tasks < 2 ? 1 : tasks > workers ? tasks / workers * workers : tasks;
}

// Where share `i` starts, when `count` things are dealt into `shares` nearly equal runs.
inline Index share_start(Index count, Index shares, Index i) {
  return count / shares * i + std::min(i, count % shares);
}

// Calls body(task, worker), without the pool where there is only one task.
template <typename Body>
void for_each_task(Parallel& parallel, Index tasks, const Body& body) {
  if (tasks == 1) return body(Index{0}, Index{0});
  parallel.for_each(static_cast<std::size_t>(tasks), [&](std::size_t task, std::size_t worker) {
    body(static_cast<Index>(task), static_cast<Index>(worker));
  });
}

// Calls body(first, end) on runs that cover `count` things, each worth `cost` elements.
template <typename Body>
void for_each_run(Parallel& parallel, Index count, Index cost, const Body& body) {
  const Index tasks = std::min(count, tasks_for(parallel, count * cost));
  for_each_task(parallel, tasks,
                [&](Index task, Index) { body(share_start(count, tasks, task), share_start(count, tasks, task + 1)); });
}

}  // namespace circlet::fast
