#include "kernels/reference/circle/layout.h"

#include <algorithm>
#include <cstring>

#include "runtime/core/limits.h"

namespace circlet::circle {
namespace {

constexpr std::int64_t kPieceWork = 1 << 15;

template <typename Word>
class Picker {
 public:
  Picker(const Word* source, const Offsets& offsets, Word fill)
      : source_(source), offsets_(offsets), fill_(fill), axes_(offsets.size()) {
    // Trailing axes that are read in order become one block.
    while (axes_ > 0 && offsets[axes_ - 1] == progression(std::ssize(offsets[axes_ - 1]), 0, block_)) {
      block_ *= std::ssize(offsets[--axes_]);
    }
  }

  // Recurses on rank, which is bounded.
  Word* copy(std::size_t axis, std::int64_t base, Word* to) const {
    if (axis == axes_)
      return base == kOutside ? std::fill_n(to, block_, fill_) : std::copy_n(source_ + base, block_, to);
    if (axis + 1 == axes_ && block_ == 1 && base != kOutside) {
      for (const std::int64_t offset : offsets_[axis]) *to++ = offset == kOutside ? fill_ : source_[base + offset];
      return to;
    }
    for (const std::int64_t offset : offsets_[axis]) {
      to = copy(axis + 1, base == kOutside || offset == kOutside ? kOutside : base + offset, to);
    }
    return to;
  }

 private:
  const Word* source_;
  const Offsets& offsets_;
  Word fill_;
  std::size_t axes_;
  std::int64_t block_ = 1;
};

template <typename Word>
void pick_words(const Tensor& source, const Offsets& offsets, const Tensor& fill, Tensor& result) {
  Picker<Word>(source.values<Word>().data(), offsets, fill.values<Word>()[0])
      .copy(0, 0, result.mutable_values<Word>().data());
}

// An operand's steps along the axes of the result that it broadcasts to.
Shape broadcast_steps(const Shape& operand, std::size_t rank) {
  Shape steps = element_steps(operand);
  for (std::size_t axis = 0; axis < operand.size(); ++axis) steps[axis] = operand[axis] == 1 ? 0 : steps[axis];
  steps.insert(steps.begin(), rank - operand.size(), 0);
  return steps;
}

}  // namespace

Matrices::Matrices(const Tensor& tensor)
    : tensor_(tensor.stored_as() == DType::Float64 ? tensor.contiguous() : tensor.cast(DType::Float32)) {}

DenseMatrix Matrices::at(std::int64_t offset, std::int64_t rows, std::int64_t columns, std::int64_t row_stride) const {
  if (tensor_.stored_as() == DType::Float32)
    return {tensor_.values<float>().data() + offset, rows, columns, row_stride};
  return {tensor_.values<double>().data() + offset, rows, columns, row_stride};
}

Lanes::Lanes(const Shape& shape, std::size_t axis)
    : outer(size_product(shape, 0, axis)), length(shape[axis]), inner(size_product(shape, axis + 1, shape.size())) {}

Shape element_steps(const Shape& shape) {
  Shape steps(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) steps[axis - 1] = size_product(steps[axis], shape[axis]);
  return steps;
}

Integers progression(std::int64_t count, std::int64_t first, std::int64_t step) {
  if (static_cast<std::uint64_t>(count) > limits().tensor_bytes / sizeof(std::int64_t)) {
    fail(ErrorKind::Limit, "an axis of {} elements passes the limit that --max-tensor-bytes sets", count);
  }
  Integers values(static_cast<std::size_t>(count));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = first + static_cast<std::int64_t>(i) * step;
  return values;
}

Offsets identity_offsets(const Shape& shape) {
  const Shape steps = element_steps(shape);
  Offsets offsets;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) offsets.push_back(progression(shape[axis], 0, steps[axis]));
  return offsets;
}

Tensor allocate_like(const Tensor& model, Shape shape) {
  return model.stored_as() == model.dtype() ? Tensor::uninitialized(model.dtype(), std::move(shape))
                                            : Tensor::wide_uninitialized(model.dtype(), std::move(shape));
}

Tensor pick(const Tensor& source, const Offsets& offsets, Scalar fill) {
  Shape shape;
  for (const Integers& axis : offsets) shape.push_back(std::ssize(axis));
  const Tensor plain = source.contiguous();
  Tensor result = allocate_like(plain, shape), filler = allocate_like(plain, {});
  if (result.size() == 0) return result;
  filler.set(0, fill);
  switch (byte_width(plain.stored_as())) {
    case 1:
      pick_words<std::uint8_t>(plain, offsets, filler, result);
      break;
    case 2:
      pick_words<std::uint16_t>(plain, offsets, filler, result);
      break;
    case 4:
      pick_words<std::uint32_t>(plain, offsets, filler, result);
      break;
    default:
      pick_words<std::uint64_t>(plain, offsets, filler, result);
  }
  return result;
}

Tensor broadcast(const Tensor& source, const Shape& shape) {
  if (source.shape() == shape) return source.contiguous();
  const Shape steps = broadcast_steps(source.shape(), shape.size());
  Offsets offsets;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) offsets.push_back(progression(shape[axis], 0, steps[axis]));
  return pick(source, offsets);
}

void for_each_run(const Shape& left, const Shape& right, const Shape& result, Parallel& parallel,
                  const std::function<void(const BroadcastRun&)>& visit) {
  const Shape left_steps = broadcast_steps(left, result.size()), right_steps = broadcast_steps(right, result.size());
  BroadcastRun inner{.length = 1};
  std::size_t outer_axes = result.size();
  for (; outer_axes > 0; --outer_axes) {
    const std::size_t axis = outer_axes - 1;
    if (result[axis] == 1) continue;
    if (inner.length == 1) {
      inner.left_step = left_steps[axis];
      inner.right_step = right_steps[axis];
    }
    if (left_steps[axis] != inner.left_step * inner.length || right_steps[axis] != inner.right_step * inner.length)
      break;
    inner.length *= result[axis];
  }
  for_each_piece(element_count(result), 1, parallel, [&](std::int64_t begin, std::int64_t end) {
    for (BroadcastRun run = inner; begin < end; begin += run.length) {
      const std::int64_t within = begin % inner.length;
      run.result = begin;
      run.length = std::min(inner.length - within, end - begin);
      run.left = within * run.left_step;
      run.right = within * run.right_step;
      std::int64_t rest = begin / inner.length;
      for (std::size_t axis = outer_axes; axis-- > 0; rest /= result[axis]) {
        run.left += rest % result[axis] * left_steps[axis];
        run.right += rest % result[axis] * right_steps[axis];
      }
      visit(run);
    }
  });
}

void for_each_piece(std::int64_t count, std::int64_t weight, Parallel& parallel,
                    const std::function<void(std::int64_t, std::int64_t)>& visit) {
  const std::int64_t piece = std::max<std::int64_t>(1, kPieceWork / std::max<std::int64_t>(1, weight));
  if (count <= piece) return visit(0, count);
  parallel.for_each(static_cast<std::size_t>((count + piece - 1) / piece), [&](std::size_t task, std::size_t) {
    const std::int64_t begin = static_cast<std::int64_t>(task) * piece;
    visit(begin, std::min(count, begin + piece));
  });
}

}  // namespace circlet::circle
