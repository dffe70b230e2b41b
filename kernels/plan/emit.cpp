#include "kernels/plan/emit.h"

#include <algorithm>

#include "kernels/plan/arena.h"
#include "kernels/plan/late_step.h"
#include "kernels/plan/launches.h"
#include "kernels/plan/uses.h"
#include "runtime/core/limits.h"
#include "runtime/ir/dataflow.h"

namespace circlet::plan {
namespace {

// Every reader lists a view's nodes, so a longer chain is written out to keep planning linear.
constexpr std::size_t kLongestViewChain = 8;

class Emitter {
 public:
  Emitter(const Program& program, Parallel& parallel, Packing packing)
      : program_(program), graph_(program.graph()), uses_(program), emission_{program, uses_, parallel, packing} {
    emission_.views.resize(program.values.size());
  }

  Schedule run() {
    for (const Operation& operation : program_.operations) {
      check_interrupt();
      std::visit([&](const auto& work) { add(work, operation); }, operation.work);
    }
    place_in_memory();
    for (const auto& [position, own] : late_steps_) *own = &schedule_.steps[position];
    return std::move(schedule_);
  }

 private:
  void add_step(Step step, std::shared_ptr<FastStep> body = {}) {
    schedule_.steps.push_back(std::move(step));
    bodies_.push_back(std::move(body));
  }

  void add(const Absorbed&, const Operation&) {}

  void add(const Reference&, const Operation& operation) {
    if (!hazards_) hazards_.emplace(graph_);
    if (!LateStep::suits(program_, *hazards_, graph_.nodes[operation.nodes[0]]))
      return add_step({.nodes = operation.nodes});
    const auto late = std::make_shared<LateStep>(program_, operation.nodes[0]);
    Step step{
        .nodes = operation.nodes, .inputs = late->cut().entries, .outputs = late->cut().results, .kernel = "late"};
    step.results.resize(1);
    // The steps stay where they are once all have been added.
    const auto own = late_steps_.emplace_back(schedule_.steps.size(), std::make_shared<Step*>()).second;
    step.fast = [late, own](const FastCall& call) { late->run(call, **own); };
    add_step(std::move(step));
  }

  void add(const Folded&, const Operation& operation) {
    Step step{.nodes = operation.nodes, .outputs = graph_.nodes[operation.nodes[0]].outputs, .kernel = "constant"};
    for (const ValueId id : operation.reads()) {
      if (!graph_.value(id).is_constant()) step.inputs.push_back(id);
    }
    for (const ValueId id : step.outputs) step.results.push_back(program_.facts(id).content);
    step.fast = [](const FastCall&) {};
    add_step(std::move(step));
  }

  template <typename Work>
  void add(const Work& work, const Operation& operation) {
    if constexpr (std::is_same_v<Work, View>) {
      if (keep_lazy(work, operation)) return;
    }
    StepBuilder builder(emission_, operation);
    add_launches(work, builder);
    auto [step, body] = builder.finish();
    add_step(std::move(step), std::move(body));
  }

  bool keep_lazy(const View& view, const Operation& operation) {
    const std::vector<std::size_t>& readers = uses_.readers(operation.result);
    const auto reads_through = [&](std::size_t position) {
      if (position == Uses::kNone) return false;
      const Operation& reader = program_.operations[position];
      return reader.as<Reference>() == nullptr && reader.as<Folded>() == nullptr && !reader.calls_graphs() &&
             reader.epoch == operation.epoch;
    };
    if (!std::all_of(readers.begin(), readers.end(), reads_through)) return false;
    const ValueId operand = operation.operands[0];
    LazyView lazy = emission_.views[index(operand)];
    if (lazy.root == kNoValue) lazy = {operand, Layout::dense(program_.shape(operand))};
    const auto layout = rearranged(view, lazy.layout).reshaped(operation.type.shape);
    if (!layout || lazy.nodes.size() >= kLongestViewChain) return false;
    lazy.layout = *layout;
    lazy.nodes.push_back(operation.nodes[0]);
    emission_.views[index(operation.result)] = std::move(lazy);
    return true;
  }

  std::int64_t bytes_of(ValueId id) const {
    return program_.size(id) * static_cast<std::int64_t>(byte_width(program_.dtype(id)));
  }

  std::span<const ValueId> results_in_arena(std::size_t position) const {
    if (!bodies_[position] || bodies_[position]->keeps_result) return {};
    return schedule_.steps[position].outputs;
  }

  // For each step, the values in the arena that it is the last to use.
  std::vector<std::vector<ValueId>> last_uses() const {
    const std::size_t steps = schedule_.steps.size();
    std::vector<std::size_t> last(graph_.values.size());
    for (std::size_t position = 0; position < steps; ++position) {
      const Step& step = schedule_.steps[position];
      for (const ValueId id : step.fast ? step.inputs : graph_.nodes[step.nodes[0]].inputs) {
        if (id != kNoValue) last[index(id)] = position;
      }
      for (const ValueId id : step.outputs) last[index(id)] = position;
    }
    for (const ValueId id : graph_.outputs) last[index(id)] = steps;
    std::vector<std::vector<ValueId>> ending(steps + 1);
    for (std::size_t position = 0; position < steps; ++position) {
      for (const ValueId id : results_in_arena(position)) ending[last[index(id)]].push_back(id);
    }
    return ending;
  }

  void place_in_memory() {
    const std::vector<std::vector<ValueId>> ending = last_uses();
    ArenaLayout layout;
    std::vector<std::int64_t> offsets(graph_.values.size());
    for (std::size_t position = 0; position < schedule_.steps.size(); ++position) {
      if (FastStep* body = bodies_[position].get()) {
        for (const ValueId id : results_in_arena(position)) offsets[index(id)] = layout.take(bytes_of(id));
        for (FastStep::Temporary& temporary : body->temporaries) temporary.offset = layout.take(temporary.bytes);
        for (const FastStep::Temporary& temporary : body->temporaries)
          layout.release(temporary.offset, temporary.bytes);
      }
      for (const ValueId id : ending[position]) layout.release(offsets[index(id)], bytes_of(id));
    }

    // A tensor holds the arena, so that it counts towards the limit on memory.
    const std::int64_t alignment = fast::alignment_for(layout.size());
    const std::int64_t size = fast::round_up(layout.size(), alignment);
    const auto arena = std::make_shared<Tensor>(Tensor::uninitialized(DType::UInt8, {size + alignment}));
    std::byte* start = arena->mutable_bytes().data();
    start += -reinterpret_cast<std::uintptr_t>(start) % static_cast<std::uintptr_t>(alignment);
    fast::prefer_huge_pages(start, size);
    for (std::size_t position = 0; position < schedule_.steps.size(); ++position) {
      FastStep* body = bodies_[position].get();
      if (body == nullptr) continue;
      Step& step = schedule_.steps[position];
      for (const ValueId id : results_in_arena(position)) {
        const std::span bytes(start + offsets[index(id)], static_cast<std::size_t>(bytes_of(id)));
        step.results.push_back(Tensor::place(program_.dtype(id), program_.shape(id), bytes, arena));
      }
      step.results.resize(step.outputs.size());
      for (const FastStep::Temporary& temporary : body->temporaries)
        body->blocks[temporary.block] = start + temporary.offset;
    }
  }

  const Program& program_;
  const Graph& graph_;
  Uses uses_;
  Emission emission_;
  Schedule schedule_;
  std::optional<InPlaceHazards> hazards_;
  std::vector<std::pair<std::size_t, std::shared_ptr<Step*>>> late_steps_;
  std::vector<std::shared_ptr<FastStep>> bodies_;  // By step; null for one that needs no memory.
};

}  // namespace

Schedule emit(const Program& program, Parallel& parallel, Packing packing) {
  return Emitter(program, parallel, packing).run();
}

}  // namespace circlet::plan
