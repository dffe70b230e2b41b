#include "verify/check/kernels.h"

#include <algorithm>

#include "verify/compare/error_picture.h"
#include "verify/compare/noise.h"
#include "verify/match/group.h"

namespace circlet::verify {
namespace {

// Past this, float32 may overflow on the way to a finite result, and that is no kernel's fault.
bool may_overflow(const Tensor& tensor) {
  constexpr double kSquareOverflows = 1e18;
  const Scale scale = scale_of(tensor);
  return is_floating(tensor.dtype()) && std::max(scale.largest[0], scale.largest[1]) > kSquareOverflows;
}

// A step's nodes, after those that compute its other operands from constants.
std::vector<std::size_t> nodes_to_run(const Side& side, const Step& step, const std::map<ValueId, Tensor>& known) {
  std::set<std::size_t> nodes(step.nodes.begin(), step.nodes.end());
  for (std::vector<std::size_t> open = step.nodes; !open.empty();) {
    const Node& node = side.node(open.back());
    open.pop_back();
    for (const ValueId id : node.inputs) {
      const auto maker = id == kNoValue || known.contains(id) ? std::nullopt : side.flow().producer(id);
      if (maker && nodes.insert(*maker).second) open.push_back(*maker);
    }
  }
  return {nodes.begin(), nodes.end()};
}

}  // namespace

FastRun::FastRun(const Subject& subject, Parallel& parallel, Report& report)
    : side_(subject.model, subject.kernels, parallel),
      report_(report),
      executions_(subject.model, subject.kernels, subject.planner, {.parallel = &parallel}) {}

std::optional<std::vector<Tensor>> FastRun::run(const std::vector<Tensor>& inputs, const Probe& probe,
                                                bool checks_steps) {
  report_.count(Check::Kernels, 0);
  try {
    Execution& execution = executions_.start(inputs);
    while (checks_steps && !execution.done()) advance_checked(execution, probe);
    return side_.finish(execution);
  } catch (const Error& error) {
    if (!is_models_failure(error)) throw;
    return std::nullopt;
  }
}

std::int64_t FastRun::evaluate(const Step& step, Values& values, Observer* observer) const {
  const Graph& graph = side_.graph();
  std::int64_t terms = 1;
  for (const std::size_t position : nodes_to_run(side_, step, values)) {
    const Node& node = side_.node(position);
    const Kernel& kernel = side_.kernels().at(node.op);
    std::vector<Tensor> inputs;
    for (const ValueId id : node.inputs) {
      inputs.push_back(id == kNoValue ? Tensor() : values.contains(id) ? values.at(id) : graph.value(id).constant);
    }
    for (const std::size_t slot : node.writes)
      inputs[slot] = values[node.inputs[slot]] = inputs[slot].widened().clone();
    if (observer != nullptr) observer->before_node(graph, node, kernel, inputs);
    Call call(graph, node, std::move(inputs), side_.parallel());
    std::vector<Tensor> results = kernel.run(call);
    if (observer != nullptr) observer->after_node(call, kernel, results);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) values[node.outputs[i]] = results.at(i);
    terms = std::max(terms, call.terms());
  }
  return terms;
}

void FastRun::advance_checked(Execution& execution, const Probe& probe) {
  const Step& step = execution.next_step();
  if (!step.fast || step.nodes.empty() || faulty_.contains(step.nodes.front())) {
    execution.advance();
    return;
  }
  Values operands;
  for (const ValueId id : step.inputs) {
    // Copied, since the step may write its result over an operand.
    if (id != kNoValue && !side_.graph().value(id).is_constant()) operands[id] = execution.value(id).narrowed().clone();
  }
  Values expected = operands;
  const std::int64_t terms = evaluate(step, expected, nullptr);
  try {
    execution.advance();
  } catch (const Error& error) {
    if (is_models_failure(error)) add_fault(step, probe, "fails where its reference has a result: " + error.cause());
    throw;
  }
  compare(step, operands, expected, terms, execution, probe);
}

void FastRun::compare(const Step& step, const Values& operands, const Values& expected, std::int64_t terms,
                      const Execution& execution, const Probe& probe) {
  constexpr std::uint64_t kMostReruns = 8;
  for (const ValueId id : step.outputs) {
    const Tensor wanted = expected.at(id).widened();
    const Tensor& got = execution.value(id);
    if (wanted.type() != got.type()) {
      add_fault(step, probe,
                fmt::format("gives {}, where its reference gives {}", got.type().text(), wanted.type().text()));
      return;
    }
    const Scale scale = scale_of(wanted);
    const Deviation found = deviation(wanted, got, scale, Nans::Unchecked);
    // The formula's own bound settles most steps; reruns add what the step's conditioning costs.
    const double growth = std::max(1.0, std::sqrt(static_cast<double>(terms)) / 2);
    const auto scored = [&](ByClass noise) {
      noise = larger(noise, {scale.least_noise[0] * growth, scale.least_noise[1] * growth});
      return score(found, scale, {noise[0] * step.error_factor, noise[1] * step.error_factor});
    };
    ByClass noise{};
    for (std::uint64_t seed = 0;
         seed < kMostReruns && is_floating(wanted.dtype()) && scored(noise).times_noise > kFloat32Allowance; ++seed) {
      Jitter jitter(Imitation::Float32, seed);
      Values moved = operands;
      evaluate(step, moved, &jitter);
      noise = larger(noise, deviation(wanted, moved.at(id), scale, Nans::Unchecked).largest);
    }
    const Score result = scored(noise);
    if (result.times_noise <= kFloat32Allowance) {
      report_.count(Check::Kernels, 1, result.times_noise);
      continue;
    }
    if (found.broken_at >= 0 &&
        std::any_of(expected.begin(), expected.end(), [](const auto& entry) { return may_overflow(entry.second); }))
      continue;
    Finding& fault = add_fault(step, probe, "differs from its reference on the same inputs");
    fault.worst = worst_element(wanted, got, result);
    fault.times_noise = result.times_noise;
    fault.picture = picture_error(wanted, got, kFloat32Allowance * result.noise, Nans::Unchecked);
    return;
  }
}

Finding& FastRun::add_fault(const Step& step, const Probe& probe, const std::string& what) {
  constexpr std::size_t kMostBlamed = 4;
  faulty_.insert(step.nodes.front());
  std::vector<Origin> origins;
  for (const std::size_t position : step.nodes) {
    const std::vector<Origin>& own = side_.node(position).origins;
    for (const Origin& origin : own.empty() ? std::vector{side_.origin(position)} : own) {
      if (origins.size() < kMostBlamed && std::count(origins.begin(), origins.end(), origin) == 0)
        origins.push_back(origin);
    }
  }
  report_.faults.push_back(
      {.check = Check::Kernels,
       .message = fmt::format("the fast kernel '{}' {}", step.kernel, what),
       .fix = "The fault is the kernel's, not the file's. `circlet run --kernels reference` avoids it.",
       .source_nodes = std::move(origins),
       .operators = describe_operators(side_, step.nodes),
       .probe = probe.name,
       .on_samples = probe.given});
  return report_.faults.back();
}

}  // namespace circlet::verify
