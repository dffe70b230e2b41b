#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/core/error.h"
#include "verify/report/accuracy_text.h"
#include "verify/report/formats.h"

namespace circlet::verify {
namespace {

std::string line(std::string_view label, const std::string& text) {
  return text.empty() ? "" : fmt::format("  {:<10}{}\n", std::string(label) + ":", printable(text));
}

template <typename Items, typename Text>
std::string joined(const Items& items, std::size_t most, Text text) {
  std::string list;
  for (std::size_t i = 0; i < std::min(most, items.size()); ++i) list += (i == 0 ? "" : ", ") + text(items[i]);
  return items.size() > most ? fmt::format("{} and {} more", list, items.size() - most) : list;
}

std::string node_names(const std::vector<Origin>& origins) {
  return joined(origins, origins.size(), [](const Origin& origin) { return origin.node; });
}

std::string worst_text(const Finding& finding) {
  if (!finding.worst) return {};
  const WorstElement& worst = *finding.worst;
  const std::string values =
      fmt::format("{} is {:.9g}, but should be {:.9g}", shape_text(worst.index), worst.actual, worst.expected);
  return std::isfinite(finding.times_noise) ? fmt::format("{}: {:.3g} times the noise", values, finding.times_noise)
                                            : values;
}

std::string trace_text(const Finding& finding) {
  std::vector<std::string> entries;
  for (const BlamedOperator& blamed : finding.operators) {
    for (const TraceEntry& entry : blamed.trace) {
      const std::string text = entry.pass + " at " + entry.place;
      if (std::find(entries.begin(), entries.end(), text) == entries.end()) entries.push_back(text);
    }
  }
  return joined(entries, 4, [](const std::string& text) { return text; });
}

std::string checks_text(const Report& report) {
  std::vector<CheckSummary> shown = report.checks;
  std::erase_if(
      shown, [&](const CheckSummary& check) { return check.check == Check::Boundary && !report.failed(check.check); });
  return joined(shown, shown.size(), [&](const CheckSummary& check) {
    std::string name(check_name(check.check));
    std::replace(name.begin(), name.end(), '_', ' ');
    if (report.failed(check.check)) return name + " FAILED";
    return check.check == Check::Conversion ? fmt::format("{} ok on {} tensors", name, check.compared) : name + " ok";
  });
}

std::string evidence_text(const Report& report) {
  std::map<Evidence, std::size_t> nodes;
  std::size_t all = 0;
  for (const SegmentSummary& segment : report.segments) {
    nodes[segment.evidence] += segment.source_nodes.size();
    all += segment.source_nodes.size();
  }
  if (all == 0) return {};
  return fmt::format("of {} node{}, {} exact, {} linear, {} swept, and {} only sampled", all, all == 1 ? "" : "s",
                     nodes[Evidence::Exact], nodes[Evidence::Linear], nodes[Evidence::Swept], nodes[Evidence::Sampled]);
}

std::string probes_text(const Report& report) {
  std::string text;
  for (const char* outcome : {"failed", "passed", "dropped"}) {
    std::vector<ProbeSummary> some = report.probes;
    std::erase_if(some, [&](const ProbeSummary& probe) { return probe.outcome != outcome; });
    if (some.empty()) continue;
    text += fmt::format("{}{} {}", text.empty() ? "" : "; ", outcome,
                        joined(some, 6, [](const ProbeSummary& probe) { return probe.name; }));
  }
  return text;
}

}  // namespace

std::string describe(const Finding& finding) {
  std::string text = fmt::format("{} {}: {}\n", check_name(finding.check),
                                 finding.waiver.empty() ? "fault" : "change, waived", printable(finding.message));
  if (!finding.source_nodes.empty()) {
    const Origin& first = finding.source_nodes.front();
    text +=
        line("node", node_names(finding.source_nodes) + (first.module_path.empty() ? "" : " in " + first.module_path));
    text += line("source", first.text());
  }
  text += line("circle", joined(finding.operators, 6,
                                [](const BlamedOperator& one) { return fmt::format("{} #{}", one.op, one.position); }));
  text += line("made by", trace_text(finding));
  text += line("worst", worst_text(finding));
  if (finding.call) text += line("call", fmt::format("{}, counting from 0, is the first that shows it", *finding.call));
  if (!finding.probe.empty()) {
    text +=
        line("probe", finding.probe + (finding.on_samples ? "; it shows on the model's own inputs"
                                       : finding.reached  ? "; only inputs of Circlet's own show it"
                                                          : "; no input of the whole model was found that shows it"));
  }
  return text + line("reason", finding.waiver) + line("fix", finding.fix);
}

std::string to_terminal(const Report& report, bool colour) {
  constexpr std::size_t kMostInFull = 3;
  constexpr std::size_t kMostWarnings = 6;
  std::string verdict = report.equivalent() ? "equivalent" : "different";
  if (report.equivalent() && report.single_call) verdict += " for one call only";
  if (report.equivalent() && !report.waived.empty()) verdict += " but for what is waived";
  if (colour) verdict = fmt::format("\x1b[1;{}m{}\x1b[0m", report.equivalent() ? 32 : 31, verdict);
  std::string text = fmt::format("{}: {} against {}\n", verdict, printable(report.candidate), printable(report.source));
  text += line("checks", checks_text(report)) + line("evidence", evidence_text(report)) +
          line("probes", probes_text(report));
  for (std::size_t i = 0; i < report.faults.size(); ++i) {
    const Finding& fault = report.faults[i];
    text += i < kMostInFull
                ? describe(fault)
                : printable(fmt::format("also at {}: {}", node_names(fault.source_nodes), fault.message)) + "\n";
  }
  if (report.accuracy) text += describe(*report.accuracy);
  if (report.device) text += describe(*report.device);
  for (const Finding& waived : report.waived) {
    text += printable(fmt::format("waived at {}: {}", node_names(waived.source_nodes), waived.waiver)) + "\n";
  }
  for (std::size_t i = 0; i < std::min(kMostWarnings, report.warnings.size()); ++i) {
    const Warning& warning = report.warnings[i];
    std::string place = node_names(warning.source_nodes);
    if (!place.empty() && !warning.source_nodes[0].file.empty())
      place += ", " + Origin{.file = warning.source_nodes[0].file, .line = warning.source_nodes[0].line}.text();
    text += printable(fmt::format("warning, {}: {}{}", warning.kind, warning.message,
                                  place.empty() ? "" : " (" + place + ")")) +
            "\n";
  }
  if (report.warnings.size() > kMostWarnings)
    text += fmt::format("and {} more warnings, which --json lists\n", report.warnings.size() - kMostWarnings);
  return text;
}

}  // namespace circlet::verify
