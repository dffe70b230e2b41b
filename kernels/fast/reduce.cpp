#include "kernels/fast/loops.h"
#include "kernels/fast/split.h"
#include "kernels/fast/statistics.h"

namespace circlet::fast {

void reduce(Reduction reduction, const float* in, Index outer, Index count, Index inner, float* out,
            Parallel& parallel) {
  const Loops& table = loops();
  if (inner == 1) {
    return for_each_run(parallel, outer, count, [&](Index first, Index end) {
      for (Index row = first; row < end; ++row) out[row] = table.reduce_row(reduction, in + row * count, count);
    });
  }
  constexpr Index kStrip = 128;
  const Index strips = divide_up(inner, kStrip);
  for_each_run(parallel, outer * strips, count * std::min(inner, kStrip), [&](Index first, Index end) {
    for (Index task = first; task < end; ++task) {
      const Index block = task / strips;
      const Index column = task % strips * kStrip;
      table.reduce_columns(reduction, in + block * count * inner + column, inner, count,
                           std::min(kStrip, inner - column), out + block * inner + column);
    }
  });
}

void softmax(const float* in, float scale, float* out, Index rows, Index count, Parallel& parallel) {
  const Loops& table = loops();
  for_each_run(parallel, rows, 4 * count, [&](Index first, Index end) {
    table.softmax_rows(in + first * count, {}, scale, false, out + first * count, count, end - first, count);
  });
}

}  // namespace circlet::fast
