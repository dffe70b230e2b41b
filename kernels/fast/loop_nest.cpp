#include "kernels/fast/loop_nest.h"

namespace circlet::fast {

LoopNest::LoopNest(Sizes shape, Sizes result, Sizes first, Sizes second) {
  for (std::size_t i = 0; i < shape.size(); ++i) {
    elements *= shape[i];
    if (shape[i] == 1) continue;
    const Axis axis{shape[i], {result[i], first[i], second.empty() ? 0 : second[i]}};
    const Offsets span{axis.size * axis.strides[0], axis.size * axis.strides[1], axis.size * axis.strides[2]};
    if (!axes.empty() && axes.back().strides == span) {
      axes.back() = {axes.back().size * axis.size, axis.strides};
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) axes.push_back({1, {1, 1, 1}});
  if (axes.size() == 1) axes.insert(axes.begin(), Axis{});
}

}  // namespace circlet::fast
