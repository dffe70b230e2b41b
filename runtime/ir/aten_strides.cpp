#include "runtime/ir/aten_strides.h"

namespace circlet {

std::optional<Shape> strides_for_view(const Shape& shape, const Shape& strides, const Shape& new_shape) {
  if (element_count(shape) <= 1) return row_major_strides(new_shape);
  // Runs of axes that step through memory evenly, innermost last.
  struct Run {
    std::int64_t size, stride;
  };
  std::vector<Run> runs;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    std::int64_t span = 0;
    if (__builtin_mul_overflow(strides[axis], shape[axis], &span)) return std::nullopt;
    if (!runs.empty() && runs.back().stride == span) {
      runs.back() = {runs.back().size * shape[axis], strides[axis]};
    } else {
      runs.push_back({shape[axis], strides[axis]});
    }
  }
  // Each new axis must be cut from one run.
  Shape result(new_shape.size());
  for (std::size_t axis = new_shape.size(); axis-- > 0;) {
    if (runs.back().size == 1 && runs.size() > 1) runs.pop_back();
    Run& run = runs.back();
    if (new_shape[axis] <= 0 || run.size % new_shape[axis] != 0) return std::nullopt;
    result[axis] = run.stride;
    run.size /= new_shape[axis];
    if (__builtin_mul_overflow(run.stride, new_shape[axis], &run.stride)) return std::nullopt;
  }
  return result;
}

bool same_layout(const Shape& shape, const Shape& strides, const Shape& other_strides) {
  if (strides.size() != shape.size() || other_strides.size() != shape.size()) return false;
  bool same = true;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return true;
    same = same && (shape[axis] == 1 || strides[axis] == other_strides[axis]);
  }
  return same;
}

}  // namespace circlet
