#include "verify/verify.h"

#include <algorithm>

#include "runtime/ir/target_check.h"
#include "verify/campaign.h"
#include "verify/device/checks.h"
#include "verify/quantized/calls.h"
#include "verify/quantized/file_check.h"
#include "verify/quantized/strays.h"

namespace circlet::verify {
namespace {

void check_against_target(Target target, const Model& candidate, Report& report) {
  require(candidate.dialect == Dialect::Circle, "--target needs a Circle candidate");
  std::set<std::string> reasons;
  for (const TargetProblem& problem : check_target(target, candidate)) {
    if (!reasons.insert(problem.reason).second) continue;
    const Node& node = candidate.graphs[problem.graph].nodes[problem.node];
    std::vector<Origin> origins = node.origins;
    origins.resize(std::min<std::size_t>(origins.size(), 4));
    report.faults.push_back({.check = Check::Target,
                             .message = problem.reason,
                             .fix = fmt::format("Convert with --target {}.", target_name(target)),
                             .source_nodes = std::move(origins),
                             .operators = {{problem.node, node.op, node.name, node.trace}},
                             .on_samples = true});
  }
  report.count(Check::Target, candidate.entry().nodes.size());
}

}  // namespace

Report verify(const Subject& source, const Subject& candidate, const Settings& settings) {
  Report report{.source = source.model.path, .candidate = candidate.model.path, .seed = settings.seed};
  for (const Model* model : {&source.model, &candidate.model}) {
    for (const std::string& note : model->notes) report.warn({"note", note});
  }
  source.kernels.require_all(source.model);
  candidate.kernels.require_all(candidate.model);
  if (settings.target) check_against_target(*settings.target, candidate.model, report);
  const Boundary boundary(source.model, candidate.model, settings, report);
  std::vector<LintItem> lint = lint_quantization(candidate.model);
  const bool rounds = is_rounded(candidate.model, source.model);
  WeightCheck weights;
  std::optional<Verification> verification;
  try {
    // A source that quantizes its own weights may clip them in any way, and is held to exact results anyway.
    if (rounds && !quantizes_activations(source.model))
      weights = check_weights(source.model, candidate.model, *settings.parallel);
    if (boundary.is_usable())
      run_campaign(verification.emplace(source, candidate, boundary, weights, settings, report), boundary, settings,
                   report);
  } catch (const Error& error) {
    // Scales that make no sense may stop the candidate from running, and are a verdict already.
    if (verification || error.kind() != ErrorKind::BadInput ||
        std::none_of(lint.begin(), lint.end(), std::mem_fn(&LintItem::is_fault)))
      throw;
    report.warn({"unchecked", "the candidate was not run: " + error.cause()});
  }
  const auto by_values = [&](std::size_t node) {
    return verification ? verification->blame_operator(node) : std::vector<Origin>();
  };
  lint.insert(lint.end(), weights.faults.begin(), weights.faults.end());
  if (rounds) report_lint(lint, source.model, candidate.model, by_values, settings.waivers, report);
  if (verification) check_for_devices(source, candidate, boundary, by_values, settings, report);
  for (Finding& fault : report.faults) {
    if (settings.wants_reproducer && fault.inputs.empty() && verification)
      fault.inputs = verification->failing_inputs();
  }
  if (settings.given && boundary.carries_state()) number_calls(settings.given, report);
  std::stable_sort(report.faults.begin(), report.faults.end(), [](const Finding& a, const Finding& b) {
    return std::tie(a.check, a.call) < std::tie(b.check, b.call);
  });
  return report;
}

}  // namespace circlet::verify
