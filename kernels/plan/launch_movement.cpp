#include "kernels/fast/gather.h"
#include "kernels/plan/launches.h"
#include "kernels/plan/reference_failure.h"
#include "kernels/plan/small_matrix.h"

namespace circlet::plan {
namespace {

template <typename Kernel>
void add_gather(const Kernel& kernel, Address in, StepBuilder& step) {
  const Address picks = step.dense_operand(1);
  step.launch([=, out = step.result().start(), failure = ReferenceFailure(step)](const Frame& f) {
    if (!kernel.run(f.at<std::byte>(in), f.at<std::byte>(picks), f.at<std::byte>(out), f.parallel))
      failure.raise(f.call);
  });
  step.describe("gather");
}

}  // namespace

Layout rearranged(const View& view, const Layout& operand) {
  // `as` only splits axes or adds them, which strides can always describe.
  const Layout seen = *operand.reshaped(view.as);
  switch (view.kind) {
    case View::Kind::kPermute:
      return seen.permuted(view.sizes);
    case View::Kind::kBroadcast:
      return seen.broadcast(view.sizes);
    case View::Kind::kSlice:
      return seen.sliced(view.starts, view.steps, view.sizes);
    default:
      return seen;
  }
}

void add_launches(const View& view, StepBuilder& step) {
  const Array operand = step.operand(0);
  const Array from = operand.with(rearranged(view, operand.layout));
  step.copy(from, step.result().with(Layout::dense(from.layout.shape)));
  step.describe("copy");
}

void add_launches(const Gather& gather, StepBuilder& step) {
  const ValueId indices = step.operation().operands[1];
  const Array result = step.result();
  const bool wide_indices = step.program().dtype(indices) == DType::Int64;
  const Tensor& content = step.program().facts(step.operation().operands[0]).content;
  if (auto table = gather.outer == 1 && !gather.wraps ? small_matrix(content, gather.inner) : nullptr) {
    return add_gather(fast::SmallGather{std::move(table), step.program().size(indices), wide_indices}, {}, step);
  }
  const fast::Gather kernel{.outer = gather.outer,
                            .size = gather.size,
                            .bytes = gather.inner * result.width,
                            .count = step.program().size(indices),
                            .wide_indices = wide_indices,
                            .wraps = gather.wraps};
  add_gather(kernel, step.dense_operand(0), step);
}

void add_launches(const GatherElements& gather, StepBuilder& step) {
  const Shape& picked = step.operation().type.shape;
  // On the other axes, only as much of the operand as the indices cover is read.
  Array operand = step.operand(0);
  const std::int64_t size = operand.layout.shape[gather.axis];
  operand.layout.shape = picked;
  operand.layout.shape[gather.axis] = size;
  const fast::GatherElements kernel{product(picked, 0, gather.axis), size, picked[gather.axis],
                                    product(picked, gather.axis + 1, picked.size())};
  add_gather(kernel, step.dense(operand).start(), step);
}

void add_launches(const MoveSlices& move, StepBuilder& step) {
  const std::vector<ValueId>& operands = step.operation().operands;
  const Shape& whole = move.scatters ? step.operation().type.shape : step.program().shape(operands[0]);
  const auto axes = static_cast<std::int64_t>(move.axes);
  const fast::Slices slices{{whole.begin(), whole.begin() + axes},
                            step.program().size(operands[1]) / axes,
                            product(whole, move.axes, whole.size()) * step.result().width,
                            step.program().dtype(operands[1]) == DType::Int64};
  const Address in = step.dense_operand(0), indices = step.dense_operand(1);
  const auto kernel = move.scatters ? &fast::Slices::scatter : &fast::Slices::gather;
  step.launch([=, out = step.result().start(), failure = ReferenceFailure(step)](const Frame& f) {
    if (!(slices.*kernel)(f.at<std::byte>(in), f.at<std::byte>(indices), f.at<std::byte>(out))) failure.raise(f.call);
  });
  step.describe(move.scatters ? "scatter" : "gather");
}

void add_launches(const Pad& pad, StepBuilder& step) {
  const Array operand = step.operand(0);
  const Array element = step.reshaped(step.operand(1), {});
  const Array result = step.result();
  // Axis by axis, the two borders are filled and the rest narrows to what lies between them.
  Layout rest = result.layout;
  for (std::size_t axis = 0; axis < rest.shape.size(); ++axis) {
    const std::int64_t end = pad.before[axis] + operand.layout.shape[axis];
    for (const Layout& border :
         {rest.narrowed(axis, 0, pad.before[axis]), rest.narrowed(axis, end, rest.shape[axis] - end)}) {
      if (border.shape[axis] > 0) step.copy(element.with(element.layout.broadcast(border.shape)), result.with(border));
    }
    rest = rest.narrowed(axis, pad.before[axis], operand.layout.shape[axis]);
  }
  step.copy(operand, result.with(rest));
  step.describe("pad");
}

void add_launches(const MirrorPad& pad, StepBuilder& step) {
  const Array operand = step.operand(0);
  const Array result = step.result();
  const Shape& sizes = operand.layout.shape;
  // What has been written grows an axis at a time, from the last, by reflections of itself.
  Layout written = result.layout.sliced(pad.before, Shape(sizes.size(), 1), sizes);
  step.copy(operand, result.with(written));
  for (std::size_t axis = sizes.size(); axis-- > 0;) {
    const auto reflect = [&](std::int64_t from, std::int64_t to, std::int64_t count) {
      Layout source = written.narrowed(axis, from, count);
      source.strides[axis] = -source.strides[axis];
      if (count > 0) step.copy(result.with(source), result.with(written.narrowed(axis, to, count)));
    };
    const std::int64_t before = pad.before[axis];
    reflect(before - 1 + pad.gap, -before, before);
    reflect(sizes[axis] - 1 - pad.gap, sizes[axis], result.layout.shape[axis] - sizes[axis] - before);
    written = written.narrowed(axis, -before, result.layout.shape[axis]);
  }
  step.describe("pad");
}

void add_launches(const Concatenate& concatenate, StepBuilder& step) {
  const Array result = step.result();
  std::int64_t start = 0;
  for (const ValueId id : step.operation().operands) {
    const Array piece = step.read(id);
    const std::int64_t size = piece.layout.shape[concatenate.axis];
    step.copy(piece, result.with(result.layout.narrowed(concatenate.axis, start, size)));
    start += size;
  }
  step.describe("concatenate");
}

}  // namespace circlet::plan
