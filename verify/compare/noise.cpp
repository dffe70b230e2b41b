#include "verify/compare/noise.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "runtime/core/error.h"
#include "runtime/ir/quantization.h"
#include "verify/quantized/weights.h"

namespace circlet::verify {
namespace {

std::size_t index(ValueId id) { return static_cast<std::size_t>(id); }

bool steps(Numerics numerics) { return numerics == Numerics::Steps || numerics == Numerics::RoundsThenSteps; }

// These step in places, but between those their floating results move with their operands, and so carry noise on.
bool slopes_between_steps(std::string_view op) {
  constexpr std::string_view kPrefixes[] = {
      "aten.grid_sampler", "aten.max.",  "aten.min.",  "aten.max_pool",  "aten.adaptive_max_pool",
      "aten.cumm",         "aten.topk.", "aten.sort.", "aten.kthvalue.", "aten.median.",

      "aten.remainder",    "aten.fmod",  "aten.frac",  "complex.",       "torchvision.roi_align."};
  return std::any_of(std::begin(kPrefixes), std::end(kPrefixes),
                     [&](std::string_view prefix) { return op.starts_with(prefix); });
}

// Such a cast rounds its operand to half precision, which is no more of a jump than the noise that the operand has.
bool widens_half(const Graph& graph, const Node& node) {
  const bool is_cast = node.op == "CAST" || node.op.starts_with("aten.to.") || node.op.starts_with("aten._to_copy.") ||
                       node.op.starts_with("aten.type_as.");
  if (!is_cast || node.inputs.empty() || node.inputs[0] == kNoValue) return false;
  const DType from = graph.value(node.inputs[0]).type.dtype;
  return is_floating(from) && byte_width(from) == 2 && is_floating(graph.value(node.outputs[0]).type.dtype);
}

// A disturbed run that follows the plain one, a node behind.
class Rerun final : public Jitter {
 public:
  Rerun(const Side& side, const Execution& plain, const std::vector<Tensor>& inputs, Imitation imitation,
        std::uint64_t seed, double gain)
      : Jitter(imitation, seed, gain), side_(side), plain_(plain), execution_(side.start(inputs, this)) {}

  // A rerun that leaves the model's domain, as after a flipped index, says nothing more.
  bool alive() const { return alive_; }
  Execution& execution() { return execution_; }

  void advance(std::size_t position, bool matters) {
    if (!alive_) return;
    matters_ = matters;
    expect_constant(!side_.varies(position));
    try {
      execution_.advance();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Undefined && error.kind() != ErrorKind::BadInput) throw;
      alive_ = false;
    }
  }

  void follow_plain(ValueId id) {
    if (alive_ && execution_.value(id).shape() == plain_.value(id).shape()) execution_.replace(id, plain_.value(id));
  }

  // Takes back the jumps that the disturbance has caused at a step.
  void hold_step(const Node& node, ValueId id) {
    constexpr double kLeastJump = 1e-3;  // of the largest element
    if (!alive_ || passed_through(node, id) || widens_half(side_.graph(), node)) return;
    const Tensor &made = execution_.value(id), &plain = plain_.value(id);
    if (!is_floating(made.dtype()) || made.shape() != plain.shape() || !slopes_between_steps(node.op))
      return follow_plain(id);
    const double least = kLeastJump * scale_of(plain).largest[0];
    const std::vector<double> unmoved = plain.to_reals();
    Tensor held = made.widened().clone();
    const auto elements = held.mutable_values<double>();
    for (std::size_t i = 0; i < unmoved.size(); ++i) {
      if (!(std::abs(elements[i] - unmoved[i]) < least)) elements[i] = unmoved[i];
    }
    execution_.replace(id, held);
  }

  // A candidate may compute half precision in float32, and so round the value only after its restart.
  void restart(ValueId id) {
    follow_plain(id);
    if (!alive_) return;
    const Tensor& held = execution_.value(id);
    if (is_floating(held.dtype()) && byte_width(held.dtype()) == 2) execution_.replace(id, moved(held));
  }

  // A cast that changes nothing is listed among the steps, but must let the noise through.
  bool passed_through(const Node& node, ValueId result) const {
    const Tensor& made = execution_.value(result);
    return is_floating(made.dtype()) && std::any_of(node.inputs.begin(), node.inputs.end(), [&](ValueId id) {
             if (id == kNoValue || execution_.value(id).shape() != made.shape()) return false;
             const Deviation found = deviation(made, execution_.value(id), {}, Nans::MustMatch);
             return found.largest[0] == 0 && found.broken_at < 0;
           });
  }

 private:
  std::optional<std::vector<Tensor>> before_node(const Graph& graph, const Node& node, const Kernel& kernel,
                                                 std::vector<Tensor>& inputs) override {
    if (!matters_) return borrowed_results(graph, node);
    for (std::size_t slot = 0; side_.original() != nullptr && &graph == &side_.graph() && slot < inputs.size();
         ++slot) {
      if (!inputs[slot].defined() || !graph.value(node.inputs[slot]).is_constant()) continue;
      const Value& weight = side_.original()->value(node.inputs[slot]);
      if (is_rounded_constant(weight)) inputs[slot] = moved_within(inputs[slot], weight_steps(weight));
    }
    return Jitter::before_node(graph, node, kernel, inputs);
  }

  void after_node(const Call& call, const Kernel& kernel, std::vector<Tensor>& results) override {
    if (matters_) Jitter::after_node(call, kernel, results);
  }

  // Where no wanted value depends on a node, the plain run's results serve. Views and writes must still happen.
  std::optional<std::vector<Tensor>> borrowed_results(const Graph& graph, const Node& node) const {
    if (&graph != &side_.graph() || node.aliases || !node.writes.empty()) return std::nullopt;
    std::vector<Tensor> results;
    for (const ValueId id : node.outputs) {
      results.push_back(side_.flow().last_writer(id) ? plain_.value(id).clone() : plain_.value(id));
    }
    return results;
  }

  const Side& side_;
  const Execution& plain_;
  Execution execution_;
  bool matters_ = true;
  bool alive_ = true;
};

// The nodes whose noise can reach a wanted value without passing a restart.
std::vector<bool> nodes_that_matter(const Side& side, const NoiseQuery& query, const std::vector<bool>& restarted) {
  std::vector<bool> matters(side.graph().nodes.size());
  const auto mark = [&](std::optional<std::size_t> node) {
    if (node) matters[*node] = true;
  };
  for (const ValueId id : query.wanted) mark(side.flow().producer(id));
  for (const ValueId id : query.wants_outputs ? side.graph().outputs : std::vector<ValueId>()) {
    mark(side.flow().producer(id));
    mark(side.flow().last_writer(id));
  }
  for (std::size_t position = matters.size(); position-- > 0;) {
    if (!matters[position]) continue;
    for (const ValueId id : side.flow().sources(position)) {
      if (!restarted[index(id)]) mark(side.flow().producer(id));
    }
  }
  return matters;
}

// Calls visit(position among the wanted, plain value, the reruns' values) as each wanted value is made.
template <typename Visit>
void run_together(const Side& side, const std::vector<Tensor>& inputs, const NoiseQuery& query,
                  std::optional<double> flipping_gain, Visit visit) {
  const Graph& graph = side.graph();
  std::vector<bool> restarted(graph.values.size());
  for (const ValueId id : query.restarts) restarted[index(id)] = true;
  std::multimap<ValueId, std::size_t> wanted;
  for (std::size_t i = 0; i < query.wanted.size(); ++i) wanted.emplace(query.wanted[i], i);
  const std::vector<bool> matters = nodes_that_matter(side, query, restarted);
  const auto end = static_cast<std::size_t>(std::find(matters.rbegin(), matters.rend(), true).base() - matters.begin());

  Execution plain = side.start(inputs);
  std::deque<Rerun> reruns;
  for (std::size_t i = 0; i < query.reruns; ++i) {
    const double gain = flipping_gain ? *flipping_gain * (i % 2 == 0 ? 1 : -1) : 1;
    reruns.emplace_back(side, plain, inputs, query.imitation, Random(query.seed, flipping_gain ? i / 2 : i).next(),
                        gain);
  }
  const auto show = [&](std::size_t slot, ValueId id) {
    const Tensor expected = side.read(plain, id);
    std::vector<Tensor> moved;
    for (Rerun& rerun : reruns) {
      const Tensor& held = rerun.execution().value(id);
      if (rerun.alive() && held.shape() == expected.shape()) moved.push_back(side.read(id, held));
    }
    visit(slot, expected, moved);
  };
  for (std::size_t position = 0; position < (query.wants_outputs ? graph.nodes.size() : end); ++position) {
    plain.advance();
    for (Rerun& rerun : reruns) rerun.advance(position, matters[position]);
    const bool holds_step = !flipping_gain && matters[position] && steps(side.numerics(position));
    for (const ValueId id : graph.nodes[position].outputs) {
      for (Rerun& rerun : reruns) {
        if (holds_step) rerun.hold_step(graph.nodes[position], id);
      }
      for (auto [entry, last] = wanted.equal_range(id); entry != last; ++entry) show(entry->second, id);
      for (Rerun& rerun : reruns) {
        if (restarted[index(id)]) rerun.restart(id);
      }
    }
  }
  for (std::size_t i = 0; query.wants_outputs && i < graph.outputs.size(); ++i)
    show(query.wanted.size() + i, graph.outputs[i]);
}

std::size_t result_count(const Side& side, const NoiseQuery& query) {
  return query.wanted.size() + (query.wants_outputs ? side.graph().outputs.size() : 0);
}

}  // namespace

std::vector<ByClass> measure_noise(const Side& side, const std::vector<Tensor>& inputs, const NoiseQuery& query) {
  std::vector<ByClass> noise(result_count(side, query));
  const auto measure = [&](std::size_t slot, const Tensor& expected, const std::vector<Tensor>& moved) {
    if (!is_floating(expected.dtype())) return;
    const Scale scale = scale_of(expected);
    for (const Tensor& rerun : moved) {
      noise[slot] = larger(noise[slot], deviation(expected, rerun, scale, Nans::Unchecked).largest);
    }
  };
  run_together(side, inputs, query, std::nullopt, measure);
  return noise;
}

std::vector<Tensor> measure_jumps(const Side& side, const std::vector<Tensor>& inputs, const NoiseQuery& query,
                                  double allowance) {
  std::vector<Tensor> jumps(result_count(side, query));
  const auto measure = [&](std::size_t slot, const Tensor& expected, const std::vector<Tensor>& moved) {
    jumps[slot] = Tensor::zeros(DType::Float64, expected.shape());
    const auto furthest = jumps[slot].mutable_values<double>();
    const std::vector<double> plain = expected.to_reals();
    for (const Tensor& rerun : moved) {
      const std::vector<double> other = rerun.to_reals();
      for (std::size_t i = 0; i < plain.size(); ++i) {
        furthest[i] = std::max(furthest[i], element_difference(plain[i], other[i], expected.dtype(), Nans::MustMatch));
      }
    }
  };
  run_together(side, inputs, query, allowance, measure);
  return jumps;
}

Flips find_flips(const Tensor& expected, const Tensor& actual, const Tensor& jumps, const ByClass& allowed, Nans nans) {
  // Without a flip, the enlarged noise moves an element about as far as is allowed. A jump stands well clear of that.
  constexpr double kLeastJump = 4;
  if (!jumps.defined() || jumps.shape() != expected.shape()) return {false, actual};
  Flips flips{true, actual.widened().clone()};
  const Scale scale = scale_of(expected);
  for (std::int64_t i = 0; i < expected.size(); ++i) {
    const double wanted = expected.real(i);
    double difference = element_difference(wanted, actual.real(i), expected.dtype(), nans);
    if (!expected.at(i).is_real() && expected.integer(i) != actual.integer(i)) difference = std::max(difference, 1.0);
    const double allowance = allowed[scale.class_of(wanted)];
    if (difference <= allowance) continue;
    // A flipped argmax may land on any of its near ties, so an integer need not move the same distance.
    const double reach = is_floating(expected.dtype()) ? 2 * jumps.real(i) : kInfinity;
    if (jumps.real(i) <= kLeastJump * allowance || difference > reach) {
      flips.explain_all = false;
    } else {
      flips.undone.set(i, expected.at(i));
    }
  }
  return flips;
}

}  // namespace circlet::verify
