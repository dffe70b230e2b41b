#include "verify/check/faults.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "verify/compare/error_picture.h"
#include "verify/segments/blame.h"

namespace circlet::verify {
namespace {

// A waiver covers the nodes that the candidate has fused with its own. But one for a node without weights does not
// excuse the weights of another, and none excuses a type or a shape.
std::string waiver_for(const Difference& difference, const std::vector<std::size_t>& nodes, const Settings& settings) {
  const Side& source = difference.segments.graphs().source;
  const auto has_weights = [&](std::size_t node) {
    return has_lost_constants(difference.segments, difference.site, node);
  };
  for (const std::size_t node : difference.outcome.trouble.empty() ? nodes : std::vector<std::size_t>()) {
    auto waiver = settings.waivers.find(source.node(node).name);
    if (waiver == settings.waivers.end() && source.home(node).is_inner)
      waiver = settings.waivers.find(source.opened()->file.entry().nodes[source.home(node).position].name);
    if (waiver != settings.waivers.end() &&
        (has_weights(node) || std::none_of(nodes.begin(), nodes.end(), has_weights)))
      return waiver->second;
  }
  return {};
}

}  // namespace

Finding describe(const Difference& difference, const Settings& settings) {
  const auto& [segments, site, trial, outcome] = difference;
  const Graphs& graphs = segments.graphs();
  const ValueId result = segments.pair(site).source;
  const std::vector<std::size_t> nodes = suspects(segments, site, trial, outcome);
  Finding finding{.message = fmt::format("the {} '{}' {}", segments.is_output(site) ? "output" : "tensor",
                                         graphs.source.graph().value(result).name,
                                         outcome.trouble.empty() ? "differs" : outcome.trouble),
                  .source_nodes = origins_of(graphs.source, nodes, result),
                  .operators = describe_operators(graphs.candidate, segments[site].candidate.cut.nodes),
                  .times_noise = outcome.trouble.empty() ? outcome.judgement.score.times_noise : kInfinity};
  if (!settings.waivers.empty()) finding.waiver = waiver_for(difference, nodes, settings);
  if (outcome.failed_node) {
    finding.message = "the candidate fails where the source has a result: " + outcome.trouble;
    finding.operators = describe_operators(graphs.candidate, {*outcome.failed_node});
  }
  if (outcome.trouble.empty()) {
    const Score& score = outcome.judgement.score;
    finding.worst = worst_element(outcome.expected, outcome.actual, score);
    finding.picture =
        picture_error(outcome.expected, outcome.actual, kConversionAllowance * score.noise, Nans::Unchecked);
  }
  return finding;
}

void explain_injected(const Difference& difference, const std::vector<Site>& roots, Finding& finding) {
  const auto& [segments, site, trial, outcome] = difference;
  const Side& source = segments.graphs().source;
  std::string places;
  for (const Site root : std::span(roots).first(std::min<std::size_t>(roots.size(), 2))) {
    const Tensor& values = trial.at(root).source;
    if (values.size() == 0) continue;
    const std::vector<double> all = values.to_reals();
    const auto [lowest, highest] = std::minmax_element(all.begin(), all.end());
    const bool is_one = segments[site].is_pointwise && finding.worst && values.shape() == outcome.expected.shape();
    places += fmt::format("{} '{}' {}", places.empty() ? " where" : " and",
                          source.graph().value(segments.pair(root).source).name,
                          is_one ? fmt::format("is {:.9g}", values.real(outcome.judgement.score.where))
                                 : fmt::format("holds values from {:.6g} to {:.6g}", *lowest, *highest));
  }
  finding.message += places;
  if (finding.reached) return;
  finding.fix = fmt::format(
      "No input was found that gets there. If yours cannot, bound them with --range NAME=LOW:HIGH, or accept the "
      "change with --waive {}=REASON.",
      finding.source_nodes.front().node);
}

std::string suggest_flag(const Difference& difference, const std::vector<Tensor>& outputs) {
  const auto& [segments, site, trial, outcome] = difference;
  if (!segments.is_output(site) || !outcome.made.defined()) return {};
  const OutputLink& link = segments.graphs().boundary.outputs()[segments.output_of(site)];
  const Tensor& made = outcome.made;
  const auto holds = [&](const Tensor& expected, const Layout& layout) {
    return expected.defined() && layout.fits(expected.shape()) &&
           type_mismatch(expected.type(), layout, made.type()).empty() &&
           !judge(expected, layout.to_source(made, expected.shape()), {.noise = Noise::Tensor, .roundings = 100})
                .differs();
  };
  if (link.layout.keeps_order() && holds(outcome.expected, Layout::nhwc()))
    return "It looks like NHWC. Declare that with --nhwc-outputs.";
  for (std::size_t other = 0; other < segments.graphs().source.model().user_output_count(); ++other) {
    if (other == link.source || !holds(outputs[other], {})) continue;
    return fmt::format(
        "The candidate has the source's output {} in this place. If that is meant, give its order with --keep-output.",
        other);
  }
  return {};
}

}  // namespace circlet::verify
