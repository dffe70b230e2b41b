#include "kernels/fast/gather.h"
#include "kernels/plan/launches.h"
#include "kernels/plan/small_matrix.h"
#include "runtime/core/error.h"

namespace circlet::plan {
namespace {

// Runs a step's nodes on their references, so that a bad index is reported in the same words on both kernel sets.
class ReferenceFailure {
 public:
  ReferenceFailure(const Program& program, const Step& step)
      : model_(program.model), kernels_(program.kernels), nodes_(step.nodes), inputs_(step.inputs) {}

  [[noreturn]] void raise(const FastCall& call) const {
    const Graph& graph = model_->entry();
    std::map<ValueId, Tensor> known{{kNoValue, Tensor()}};
    for (std::size_t i = 0; i < inputs_.size(); ++i) known[inputs_[i]] = *call.inputs[i];
    for (const std::size_t position : nodes_) {
      const Node& node = graph.nodes[position];
      std::vector<Tensor> operands;
      for (const ValueId id : node.inputs)
        operands.push_back(known.contains(id) ? known[id] : graph.value(id).constant);
      try {
        Call reference(graph, node, std::move(operands));
        const std::vector<Tensor> results = kernels_->at(node.op).run(reference);
        for (std::size_t i = 0; i < node.outputs.size(); ++i) known[node.outputs[i]] = results.at(i);
      } catch (Error& error) {
        error.at_node(node.name, node.op, node.source_line());
        throw;
      }
    }
    fail(ErrorKind::Internal, "the fast gather refused an index that the reference accepts");
  }

 private:
  const Model* model_;
  const KernelTable* kernels_;
  std::vector<std::size_t> nodes_;
  std::vector<ValueId> inputs_;
};

template <typename Kernel>
void add_gather(const Kernel& kernel, Address in, StepBuilder& step) {
  const Address picks = step.dense_operand(1);
  step.list_inputs();
  step.launch(
      [=, out = step.result().start(), failure = ReferenceFailure(step.program(), step.step())](const Frame& f) {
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
