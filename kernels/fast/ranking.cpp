#include "kernels/fast/ranking.h"

#include <bit>

#include "kernels/fast/loops.h"
#include "kernels/fast/split.h"

namespace circlet::fast {
namespace {

// One integer that sorts as the element and then its place do, the best first.
std::uint64_t key_of(float element, Index place) {
  const auto bits = std::bit_cast<std::uint32_t>(element + 0.0F);  // The two zeros are equal.
  const std::uint32_t rank = element != element ? 0 : bits >> 31U != 0 ? bits : ~bits & INT32_MAX;
  return std::uint64_t{rank} << 32U | static_cast<std::uint64_t>(place);
}

std::uint32_t place_of(std::uint64_t key) { return static_cast<std::uint32_t>(key); }

}  // namespace

// Candidates gather until there are twice too many, and then the better half stays. A stretch whose largest element
// cannot beat the worst of those is passed over.
void top_k(const float* in, Index rows, Index count, Index k, float* values, std::int32_t* places, Scratch& scratch,
           Parallel& parallel) {
  constexpr Index kStretch = 64;
  const Loops& table = loops();
  const Index room = 2 * k + kStretch, tasks = std::min(rows, tasks_for(parallel, rows * count));
  auto* memory = scratch.take<std::uint64_t>(workers_of(parallel) * room);
  for_each_task(parallel, tasks, [&](Index task, Index worker) {
    std::uint64_t* const keys = memory + worker * room;
    for (Index row = share_start(rows, tasks, task); row < share_start(rows, tasks, task + 1); ++row) {
      const float* elements = in + row * count;
      std::uint64_t worst = UINT64_MAX;
      Index held = 0;
      for (Index first = 0; first < count; first += kStretch) {
        const Index end = std::min(count, first + kStretch);
        if (key_of(table.reduce_row(Reduction::kMaximum, elements + first, end - first), first) > worst) continue;
        for (Index i = first; i < end; ++i) {
          keys[held] = key_of(elements[i], i);
          held += keys[held] < worst ? 1 : 0;
        }
        if (held < 2 * k) continue;
        std::nth_element(keys, keys + k - 1, keys + held);
        worst = keys[k - 1];
        held = k;
      }
      std::nth_element(keys, keys + k - 1, keys + held);
      std::sort(keys, keys + k);
      for (Index i = 0; i < k; ++i) {
        values[row * k + i] = elements[place_of(keys[i])];
        if (places != nullptr) places[row * k + i] = static_cast<std::int32_t>(place_of(keys[i]));
      }
    }
  });
}

}  // namespace circlet::fast
