#include "verify/check/kernels.h"

#include <algorithm>

#include "verify/compare/allowance.h"
#include "verify/compare/error_picture.h"
#include "verify/segments/blame.h"

namespace circlet::verify {
namespace {

// Past this, float32 may overflow on the way to a finite result, and that is no kernel's fault.
bool may_overflow(const Tensor& tensor) {
  constexpr double kSquareOverflows = 1e18;
  const Scale scale = scale_of(tensor);
  return is_floating(tensor.dtype()) && std::max(scale.largest[0], scale.largest[1]) > kSquareOverflows;
}

// A step's nodes, after those that compute its other operands from constants. The step has its operands as they are,
// so no earlier write belongs to it.
Cut cut_of(const Side& side, const Step& step) {
  Cut cut{.nodes = step.nodes, .results = step.outputs};
  std::copy_if(step.inputs.begin(), step.inputs.end(), std::back_inserter(cut.entries),
               [&](ValueId id) { return id != kNoValue && !side.graph().value(id).is_constant(); });
  std::set<std::size_t> nodes(step.nodes.begin(), step.nodes.end());
  for (std::vector<std::size_t> open = step.nodes; !open.empty();) {
    const Node& node = side.node(open.back());
    open.pop_back();
    for (const ValueId id : node.inputs) {
      const bool is_known = id == kNoValue || std::count(cut.entries.begin(), cut.entries.end(), id) > 0;
      const auto maker = is_known ? std::nullopt : side.flow().producer(id);
      if (maker && nodes.insert(*maker).second) open.push_back(*maker);
    }
  }
  cut.nodes.assign(nodes.begin(), nodes.end());
  return cut;
}

}  // namespace

FastRun::FastRun(const Subject& subject, bool runs_once, Parallel& parallel, Report& report)
    : side_(subject.model, subject.kernels, parallel),
      report_(report),
      executions_(subject.model, subject.kernels,
                  runs_once && subject.lean_planner ? subject.lean_planner : subject.planner, {.parallel = &parallel}) {
}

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

void FastRun::advance_checked(Execution& execution, const Probe& probe) {
  const Step& step = execution.next_step();
  if (!step.fast || step.nodes.empty() || faulty_.contains(step.nodes.front())) {
    execution.advance();
    return;
  }
  Part part(side_, cut_of(side_, step));
  std::vector<Tensor> operands;
  // Copied, since the step may write its result over an operand.
  for (const ValueId id : part.cut().entries) operands.push_back(execution.value(id).narrowed().clone());
  const std::vector<Tensor> expected = part.run(operands);
  try {
    execution.advance();
  } catch (const Error& error) {
    if (is_models_failure(error)) add_fault(step, probe, "fails where its reference has a result: " + error.cause());
    throw;
  }
  compare(step, part, operands, expected, execution, probe);
}

void FastRun::compare(const Step& step, Part& part, const std::vector<Tensor>& operands,
                      const std::vector<Tensor>& expected, const Execution& execution, const Probe& probe) {
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const ValueId id = step.outputs[i];
    const Tensor &wanted = expected[i], got = side_.read(execution, id);
    if (wanted.type() != got.type()) {
      add_fault(step, probe,
                fmt::format("gives {}, where its reference gives {}", got.type().text(), wanted.type().text()));
      return;
    }
    // The formula's own bound settles most steps; reruns add what the step's conditioning costs. Integers keep their
    // bits, but for those of a loop or a branch, which may follow from reals inside it.
    const bool is_real = is_floating(side_.graph().value(id).type.dtype);
    const double growth = std::max(1.0, std::sqrt(static_cast<double>(part.most_terms())) / 2);
    const Standard standard{Noise::Tensor, kFloat32Allowance, is_real ? growth * step.error_factor : 0};
    const Reruns reruns = [&](std::uint64_t round) {
      Jitter jitter({.seed = round, .gain = standard.rerun_gain() * step.error_factor, .sums_in_float32 = true});
      const std::vector<Tensor> moved = part.try_run(operands, {.jitter = &jitter});
      return std::vector<Rerun>{{wanted, moved.empty() ? Tensor() : moved[i]}};
    };
    const Form form = side_.kernels().at(side_.node(step.nodes.back()).op).traits.form;
    const Judgement judgement =
        judge(wanted, got, standard, is_real || form == Form::Loops || form == Form::Branches ? reruns : Reruns());
    if (!judgement.differs()) {
      report_.count(Check::Kernels, 1, judgement.score.times_noise);
      continue;
    }
    if (std::isinf(judgement.score.error) && (std::any_of(operands.begin(), operands.end(), may_overflow) ||
                                              std::any_of(expected.begin(), expected.end(), may_overflow)))
      continue;
    Finding& fault = add_fault(step, probe, "differs from its reference on the same inputs");
    fault.worst = worst_element(wanted, got, judgement.score);
    fault.times_noise = judgement.score.times_noise;
    fault.picture = picture_error(wanted, got, kFloat32Allowance * judgement.score.noise, Nans::Unchecked);
    return;
  }
}

Finding& FastRun::add_fault(const Step& step, const Probe& probe, const std::string& what) {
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
