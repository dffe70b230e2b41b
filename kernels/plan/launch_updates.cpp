#include <algorithm>

#include "kernels/fast/update.h"
#include "kernels/plan/launches.h"
#include "kernels/plan/reference_failure.h"

namespace circlet::plan {
namespace {

// The state that the operation takes from one call to the next, if nothing else can hold on to either version of it.
const State* state_updated_by(const StepBuilder& step) {
  const Model& model = *step.program().model;
  const Graph& graph = step.program().graph();
  const ValueId base = step.operation().operands[0], result = step.operation().result;
  const auto keeps_result = [&](const State& state) { return graph.outputs[state.output] == result; };
  if (&graph != &model.entry() || std::count_if(model.states.begin(), model.states.end(), keeps_result) != 1)
    return nullptr;
  const State& state = *std::find_if(model.states.begin(), model.states.end(), keeps_result);
  const bool is_alone = graph.inputs[state.input] == base && step.uses().readers(base).size() == 1;
  return is_alone && state.initial.defined() && step.program().dtype(base) != DType::Bool ? &state : nullptr;
}

// Hands out its results read-only, which tells a Session that they need no copy to outlast the next call.
class KeptState {
 public:
  KeptState(const TensorType& type, const Tensor& initial)
      : initial_(initial.narrowed()),
        memory_{Tensor::uninitialized(type.dtype, type.shape), Tensor::uninitialized(type.dtype, type.shape)},
        versions_({memory_[0].mutable_bytes().data(), memory_[1].mutable_bytes().data()},
                  std::ssize(memory_[0].bytes()), initial_.bytes().data()) {
    for (Tensor& buffer : memory_)
      buffer = Tensor::borrow(type.dtype, type.shape, buffer.bytes(), std::make_shared<Tensor>(buffer));
  }

  const Tensor& advance(const std::byte* base, const fast::Edits& edits) {
    return memory_[versions_.advance(base, edits)];
  }

 private:
  Tensor initial_;
  std::array<Tensor, 2> memory_;
  fast::Versions versions_;
};

template <typename Kernel>
void add_update(const Kernel& kernel, StepBuilder& step) {
  const Array base = step.dense(step.operand(0));
  const Address updates = step.dense_operand(1), indices = step.dense_operand(2);
  std::shared_ptr<KeptState> kept;
  if (const State* state = state_updated_by(step)) {
    kept = std::make_shared<KeptState>(*step.program().facts(step.operation().result).type, state->initial);
    step.keep_result();
  } else {
    step.copy(base, step.result().with(Layout::dense(base.layout.shape)));
  }
  step.launch([=, in = base.start(), out = step.result().start(), edits = std::make_shared<fast::Edits>(),
               failure = ReferenceFailure(step)](const Frame& f) {
    if (!kernel.list(f.at<std::byte>(in), f.at<std::byte>(updates), f.at<std::byte>(indices), *edits))
      failure.raise(f.call);
    if (!kept) return fast::apply_edits(*edits, f.at<std::byte>(out));
    *f.call.outputs[0] = kept->advance(f.at<std::byte>(in), *edits);
  });
  step.describe(kept ? "update_state" : "update");
}

bool has_wide_indices(const StepBuilder& step) {
  return step.program().dtype(step.operation().operands[2]) == DType::Int64;
}

}  // namespace

void add_launches(const UpdateRows& update, StepBuilder& step) {
  const std::int64_t bytes = update.inner * step.result().width;
  add_update(fast::RowUpdate{update.outer, update.size, update.added, bytes, has_wide_indices(step)}, step);
}

void add_launches(const UpdateBlock&, StepBuilder& step) {
  const Shape& part = step.program().shape(step.operation().operands[1]);
  add_update(fast::BlockUpdate{step.operation().type.shape, part, step.result().width, has_wide_indices(step)}, step);
}

}  // namespace circlet::plan
