#include "verify/quantized/file_check.h"

#include <algorithm>
#include <map>

namespace circlet::verify {

OperatorOrigins::OperatorOrigins(const Model& source, const Model& candidate, OperatorBlame by_values)
    : candidate_(candidate), by_values_(std::move(by_values)) {
  for (const Graph& graph : source.graphs) {
    for (const Node& node : graph.nodes) source_nodes_.emplace(node.name, &node);
  }
}

std::vector<Origin> OperatorOrigins::of(std::size_t position, std::size_t graph) const {
  std::vector<Origin> origins;
  for (const Origin& hint : candidate_.graphs[graph].nodes[position].origins) {
    const auto known = source_nodes_.find(hint.node);
    if (known == source_nodes_.end()) continue;
    origins.push_back(known->second->origins.empty() ? hint : known->second->origins.front());
    origins.back().node = hint.node;
  }
  return origins.empty() && graph == 0 && by_values_ ? by_values_(position) : origins;
}

void report_lint(const std::vector<LintItem>& items, const Model& source, const Model& candidate,
                 const OperatorBlame& by_values, const std::map<std::string, std::string>& waivers, Report& report) {
  constexpr std::size_t kMostItems = 50;
  const OperatorOrigins blame(source, candidate, by_values);
  std::size_t shown[2] = {};
  for (const LintItem& item : items) {
    if (++shown[item.is_fault ? 1 : 0] > kMostItems) continue;
    Finding finding{.check = Check::Quantization, .message = item.message, .fix = item.fix, .on_samples = true};
    for (const std::size_t position : item.nodes) {
      const Node& node = candidate.graphs[item.graph].nodes[position];
      finding.operators.push_back({position, node.op, node.name, node.trace});
      std::vector<Origin> origins = blame.of(position, item.graph);
      origins.resize(std::min(origins.size(), kMostBlamed / item.nodes.size()));
      for (const Origin& origin : origins) {
        std::vector<Origin>& blamed = finding.source_nodes;
        if (std::find(blamed.begin(), blamed.end(), origin) == blamed.end()) blamed.push_back(origin);
      }
    }
    for (const Origin& origin : finding.source_nodes) {
      if (item.can_be_waived && waivers.contains(origin.node)) finding.waiver = waivers.at(origin.node);
    }
    if (item.is_fault) {
      (finding.waiver.empty() ? report.faults : report.waived).push_back(std::move(finding));
    } else {
      report.warn({"quantization", item.message + ". " + item.fix, std::move(finding.source_nodes)});
    }
  }
  if (std::max(shown[0], shown[1]) > kMostItems) {
    report.warn({"unchecked", "only the first " + std::to_string(kMostItems) + " findings about scales are listed"});
  }
  report.count(Check::Quantization, candidate.entry().nodes.size());
  for (const std::string& sentence : describe_float_detours(candidate)) report.warn({"note", sentence});
}

}  // namespace circlet::verify
