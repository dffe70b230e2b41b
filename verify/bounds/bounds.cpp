#include "verify/bounds/bounds.h"

#include <algorithm>

#include "runtime/ir/quantization.h"
#include "verify/bounds/norms.h"
#include "verify/bounds/rules.h"
#include "verify/part.h"
#include "verify/probe/index_ranges.h"
#include "verify/probe/probe.h"
#include "verify/thresholds.h"

namespace circlet::verify {

Bounds Bounds::between(const Shape& shape, double lowest, double highest) {
  const auto filled = [&](double end) {
    return Tensor::full(DType::Float64, {}, Scalar::real(std::clamp(end, -kUnbounded, kUnbounded)))
        .view(shape, Shape(shape.size(), 0), 0);
  };
  return {filled(lowest), filled(highest)};
}

Interval Bounds::at(std::int64_t position, double reach) const {
  const auto end = [&](const Tensor& ends) {
    const double value = (exact.defined() ? exact : ends).real(position);
    return std::abs(value) >= kUnbounded ? value * HUGE_VAL : value;
  };
  const double low = end(lowest), high = end(highest);
  return {std::clamp(-reach, low, high), std::clamp(reach, low, high)};
}

BoundsFinder::BoundsFinder(const Side& source, std::vector<Tensor> inputs, const Settings& settings)
    : source_(source), inputs_(std::move(inputs)), settings_(settings) {
  std::vector<Shape> shapes;
  for (std::size_t i = 0; i < source.model().user_input_count(); ++i) shapes.push_back(inputs_[i].shape());
  sizes_ = bind_sizes(source.model(), shapes);
}

Bounds BoundsFinder::of(ValueId id) {
  if (!known_.contains(id)) {
    Bounds found = compute(id);
    known_.emplace(id, std::move(found));
  }
  return known_.at(id);
}

Bounds BoundsFinder::of_input(std::size_t position) {
  const ValueId id = source_.graph().inputs[position];
  const Value& value = source_.graph().value(id);
  Interval range = source_.range(id).value_or(range_of_type(real_dtype(value)));
  if (const auto indices = is_integer(real_dtype(value)) ? infer_index_range(source_, id, sizes_) : std::nullopt) {
    range.lowest = static_cast<double>(indices->lowest);
    if (indices->is_limited) range.highest = static_cast<double>(indices->highest);
  }
  for (const auto& [name, declared] : settings_.ranges) {
    if (bare_name(name) != bare_name(value.name) || position >= source_.model().user_input_count()) continue;
    const bool is_whole = !is_floating(real_dtype(value));
    range = {std::clamp(is_whole ? std::ceil(declared.lowest) : declared.lowest, range.lowest, range.highest),
             std::clamp(is_whole ? std::floor(declared.highest) : declared.highest, range.lowest, range.highest)};
  }
  return Bounds::between(inputs_[position].shape(), range.lowest, range.highest);
}

Tensor BoundsFinder::evaluate(ValueId id) const {
  const std::size_t read_after = source_.flow().producer(id).value() + 1;
  Part part(source_, source_.cutter().find({id}, read_after, [](ValueId) { return false; }));
  const std::vector<ValueId>& all = source_.graph().inputs;
  std::vector<Tensor> entries;
  for (const ValueId entry : part.cut().entries)
    entries.push_back(inputs_.at(std::find(all.begin(), all.end(), entry) - all.begin()));
  return part.run(entries).front();
}

Shape BoundsFinder::shape_of(ValueId id) const {
  const Value& value = source_.graph().value(id);
  const std::optional<Shape> shape = is_static(value.type.shape) ? value.type.shape : resolve_shape(value, sizes_);
  return shape && is_static(*shape) ? *shape : evaluate(id).shape();
}

// The nodes whose rules it takes, in order. On the way, the inputs among their operands get their bounds.
std::vector<std::size_t> BoundsFinder::nodes_for(ValueId wanted) {
  const std::vector<ValueId>& inputs = source_.graph().inputs;
  std::set<std::size_t> nodes;
  for (std::vector<ValueId> open = {wanted}; !open.empty();) {
    const ValueId id = open.back();
    open.pop_back();
    if (known_.contains(id) || at_inputs_.contains(id) || !source_.holds_data(id)) continue;
    const std::optional<std::size_t> maker = source_.flow().producer(id);
    if (!maker) {
      const auto position = static_cast<std::size_t>(std::find(inputs.begin(), inputs.end(), id) - inputs.begin());
      if (position >= source_.model().user_input_count() && !has_states_) settle_states();
      at_inputs_.try_emplace(id, of_input(position));
    } else if (nodes.insert(*maker).second) {
      for (std::size_t slot = 0; slot < source_.node(*maker).inputs.size(); ++slot) {
        if (needs_bounds(source_, *maker, slot)) open.push_back(source_.node(*maker).inputs[slot]);
      }
    }
  }
  return {nodes.begin(), nodes.end()};
}

Bounds BoundsFinder::compute(ValueId wanted) {
  const std::vector<std::size_t> nodes = nodes_for(wanted);
  std::map<ValueId, Bounds> live;
  std::map<ValueId, std::size_t> last_read;
  for (const std::size_t position : nodes) {
    for (const ValueId id : source_.node(position).inputs) last_read[id] = position;
  }
  const auto bounds_of = [&](ValueId id) -> Bounds {
    for (const auto* table : {&live, &known_, &at_inputs_}) {
      if (const auto found = table->find(id); found != table->end()) return found->second;
    }
    const Value& value = source_.graph().value(id);
    if (value.is_constant()) return {.exact = is_quantized(value) ? source_.read(id, value.constant) : value.constant};
    if (!source_.holds_data(id)) return live[id] = {.exact = evaluate(id)};
    const Interval range = range_of_type(real_dtype(value));
    return Bounds::between(shape_of(id), range.lowest, range.highest);
  };
  for (const std::size_t position : nodes) {
    const Node& node = source_.node(position);
    BoundedCall call{source_, position};
    for (const ValueId id : node.inputs) call.operands.push_back(id != kNoValue ? bounds_of(id) : Bounds());
    for (const ValueId id : node.outputs) call.shapes.push_back(shape_of(id));
    std::vector<Bounds> results = bound_results(call);
    if (const std::optional<Ball> ball = written_out_norm(call)) results[0] = within_ball(results[0], *ball);
    for (std::size_t i = 0; i < results.size(); ++i) live[node.outputs[i]] = std::move(results[i]);
    for (const ValueId id : node.inputs) {
      const auto done = last_read[id] == position ? live.extract(id) : decltype(live)::node_type();
      // What a later node still reads is kept, or each question would go back to the inputs.
      if (done && source_.flow().readers(id).back() > nodes.back()) known_.emplace(id, std::move(done.mapped()));
    }
  }
  return bounds_of(wanted);
}

// One call further. Returns whether any state can now hold more. In strides, what grows does so fourfold.
bool BoundsFinder::grow_states(bool in_strides) {
  known_.clear();
  std::map<ValueId, Bounds> grown;
  bool grows = false;
  for (const State& state : source_.model().states) {
    if (!state.initial.defined()) continue;
    const ValueId id = source_.graph().inputs[state.input], result = source_.graph().outputs[state.output];
    const Bounds &old = at_inputs_.at(id), limits = of_input(state.input);
    const bool is_plain = source_.flow().last_writer(result) <= source_.flow().producer(result);
    const Bounds next = is_plain ? of(result) : limits;
    const bool counts = !is_floating(real_dtype(source_.graph().value(id)));
    Bounds& now = grown[id] = {old.lowest.clone(), old.highest.clone()};
    for (std::int64_t i = 0; i < old.lowest.size(); ++i) {
      const Interval was = old.at(i, kUnbounded), limit = limits.at(i, kUnbounded), reached = next.at(i, kUnbounded);
      const auto further = [&](double end, double wanted, double sign) {
        if (sign * wanted <= sign * end) return end;
        if (counts && sign * end >= kCounterReach && sign * wanted < 2 * sign * end) return end;
        return in_strides ? wanted + 3 * sign * std::max(std::abs(wanted), std::abs(wanted - end)) : wanted;
      };
      const double low = std::max(further(was.lowest, reached.lowest, -1), std::min(limit.lowest, was.lowest));
      const double high = std::min(further(was.highest, reached.highest, 1), std::max(limit.highest, was.highest));
      grows = grows || low < was.lowest || high > was.highest;
      now.lowest.set_real(i, low);
      now.highest.set_real(i, high);
    }
  }
  for (auto& [id, bounds] : grown) at_inputs_[id] = std::move(bounds);
  known_.clear();
  return grows;
}

// A state holds its first content, or what a call makes of anything that it holds.
void BoundsFinder::settle_states() {
  constexpr int kPlainCalls = 3, kMostCalls = 24;
  constexpr std::int64_t kLargeState = 1 << 14;
  has_states_ = true;
  const auto each_buffer = [&](auto visit) {
    for (const State& state : source_.model().states) {
      if (state.initial.defined()) visit(state, source_.graph().inputs[state.input]);
    }
  };
  const auto first_content = [&](const State& state, ValueId id) {
    return source_.read(id, state.initial).cast(DType::Float64);
  };
  std::int64_t elements = 0;
  each_buffer([&](const State& state, ValueId id) {
    at_inputs_[id] = {first_content(state, id), first_content(state, id)};
    elements += state.initial.size();
  });
  if (settings_.single_call) return;
  bool grows = true;
  for (int call = 0; grows && call < kMostCalls && elements < kLargeState; ++call)
    grows = grow_states(call >= kPlainCalls);
  if (grows) each_buffer([&](const State& state, ValueId id) { at_inputs_[id] = of_input(state.input); });

  // The strides overshoot, and one more call from there takes that back.
  std::map<ValueId, Bounds> narrowed;
  each_buffer([&](const State& state, ValueId id) {
    const ValueId result = source_.graph().outputs[state.output];
    if (source_.flow().last_writer(result) > source_.flow().producer(result)) return;
    const Bounds next = of(result), &old = at_inputs_.at(id);
    Bounds& now = narrowed[id] = {first_content(state, id).clone(), first_content(state, id).clone()};
    for (std::int64_t i = 0; i < now.lowest.size(); ++i) {
      now.lowest.set_real(i, std::min(now.lowest.real(i), std::max(old.lowest.real(i), next.at(i, kUnbounded).lowest)));
      now.highest.set_real(
          i, std::max(now.highest.real(i), std::min(old.highest.real(i), next.at(i, kUnbounded).highest)));
    }
  });
  for (auto& [id, bounds] : narrowed) at_inputs_[id] = std::move(bounds);
  known_.clear();
}

}  // namespace circlet::verify
