#include "api/gate/report.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "verify/report/formats.h"
#include "verify/report/page_files.h"

namespace circlet::gate {
namespace {

using verify::escape_markup;

constexpr const char* kColumns[] = {"error", "file_bytes", "operators", "memory_bytes", "seconds"};

std::string status_words(Status status) {
  std::string words(status_name(status));
  std::replace(words.begin(), words.end(), '_', ' ');
  return words;
}

// "gate failed: 3 passed, 2 different"
std::string headline(const GateReport& report) {
  std::string counts;
  for (int value = 0; value <= static_cast<int>(Status::Error); ++value) {
    const auto status = static_cast<Status>(value);
    const std::size_t count = report.count(status);
    if (count == 0) continue;
    const bool is_noun = status == Status::KnownFailure || status == Status::Error;
    counts += fmt::format("{}{} {}{}", counts.empty() ? "" : ", ", count, status_words(status),
                          is_noun && count > 1 ? "s" : "");
  }
  constexpr const char* kWords[] = {"passed", "failed", "has no verdict"};
  const Shard& shard = report.shard;
  return fmt::format("{}{} {}: {}", report.suite,
                     shard.count == 1 ? "" : fmt::format(", shard {}/{},", shard.index, shard.count),
                     kWords[report.exit_status()], counts.empty() ? "no case falls to this shard" : counts);
}

std::optional<double> value_in(const Metrics& metrics, const std::string& metric) {
  if (metric == "seconds") return metrics.time ? std::optional(metrics.time->seconds) : std::nullopt;
  const auto found = metrics.values.find(metric);
  return found == metrics.values.end() ? std::nullopt : std::optional(found->second);
}

// "1,204 (+3%)"
std::string cell(const CaseResult& result, const std::string& metric) {
  const std::optional<double> now = value_in(result.metrics, metric);
  if (!now) return "";
  const Metrics baseline = result.baseline.value_or(Metrics());
  const double before = value_in(baseline, metric).value_or(0);
  if (before == 0 || before == *now ||
      (metric == "seconds" && baseline.time->machine != result.metrics.time->machine)) {
    return metric_text(metric, *now);
  }
  const double change = 100 * (*now / before - 1);
  return fmt::format(fmt::runtime(change < 100 ? "{} ({:+.3g}%)" : "{} ({:+.0f}%)"), metric_text(metric, *now), change);
}

// The gravest first.
std::vector<const CaseResult*> by_gravity(const GateReport& report) {
  std::vector<const CaseResult*> order;
  for (const CaseResult& result : report.cases) order.push_back(&result);
  std::stable_sort(order.begin(), order.end(), [](const auto* a, const auto* b) { return a->status > b->status; });
  return order;
}

std::string notes_text(const CaseResult& result) {
  std::string text = result.message;
  for (const std::string& note : result.notes) text += (text.empty() ? "" : "; ") + note;
  return text;
}

std::string indented(const std::string& text) {
  std::string lines;
  for (const char letter : printable(text, true)) {
    if (lines.empty() || lines.back() == '\n') lines += "    ";
    lines += letter;
  }
  return lines.empty() || lines.back() == '\n' ? lines : lines + "\n";
}

// Text from a model must not become a link, a mention or markup in a pull request: in a code span it stays text.
std::string code_span(const std::string& text) {
  std::string span;
  for (const char letter : printable(text)) span += letter == '|' ? "\\|" : letter == '`' ? "'" : std::string{letter};
  return span.empty() ? "" : "`" + span + "`";
}

}  // namespace

std::size_t GateReport::count(Status status) const {
  return static_cast<std::size_t>(
      std::count_if(cases.begin(), cases.end(), [&](const CaseResult& result) { return result.status == status; }));
}

int GateReport::exit_status() const {
  if (count(Status::Error) > 0) return 2;
  return std::any_of(cases.begin(), cases.end(), [](const CaseResult& result) { return result.fails(); }) ? 1 : 0;
}

std::string_view status_name(Status status) {
  constexpr const char* kNames[] = {"passed",    "fixed",     "dropped", "known_failure",
                                    "different", "regressed", "missing", "error"};
  return kNames[static_cast<int>(status)];
}

std::string metric_text(const std::string& metric, double value) {
  if (metric == "seconds" && value < 1e-3) return fmt::format("{:.3g} us", 1e6 * value);
  if (metric == "seconds") return value < 1 ? fmt::format("{:.3g} ms", 1000 * value) : fmt::format("{:.3g} s", value);
  return metric == "error" ? fmt::format("{:.3g}", value) : fmt::format("{:.0f}", value);
}

std::string to_terminal(const GateReport& report) {
  std::string text;
  for (const CaseResult* result : by_gravity(report)) {
    if (result->status == Status::Passed && result->notes.empty()) continue;
    text += printable(fmt::format("{}: {}", status_words(result->status), result->name)) + "\n";
    text += indented(result->fails() && !result->details.empty() ? result->details : notes_text(*result));
  }
  return text + printable(headline(report)) + "\n";
}

std::string to_junit(const GateReport& report) {
  std::string cases;
  double seconds = 0;
  for (const CaseResult& result : report.cases) {
    seconds += result.seconds;
    cases += fmt::format("    <testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">\n", escape_markup(report.suite),
                         escape_markup(result.name), result.seconds);
    if (result.fails()) {
      cases += fmt::format("      <{0} type=\"{1}\" message=\"{2}\">{3}</{0}>\n",
                           result.status == Status::Error ? "error" : "failure", status_name(result.status),
                           escape_markup(result.message), escape_markup(result.details));
    } else if (result.status == Status::KnownFailure || result.status == Status::Dropped) {
      cases += fmt::format("      <skipped message=\"{}\"/>\n", escape_markup(result.message));
    } else if (const std::string notes = notes_text(result); !notes.empty()) {
      cases += fmt::format("      <system-out>{}</system-out>\n", escape_markup(notes));
    }
    cases += "    </testcase>\n";
  }
  const std::string counts =
      fmt::format(R"(tests="{}" failures="{}" errors="{}" time="{:.3f}")", report.cases.size(),
                  report.count(Status::Different) + report.count(Status::Regressed) + report.count(Status::Missing),
                  report.count(Status::Error), seconds);
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites {0}>
  <testsuite name="circlet gate" {0} skipped="{1}">
{2}  </testsuite>
</testsuites>
)",
                     counts, report.count(Status::KnownFailure) + report.count(Status::Dropped), cases);
}

std::string to_markdown(const GateReport& report) {
  // A comment on a pull request may have 65,536 characters.
  constexpr std::size_t kMostCharacters = 60'000;
  const std::string head =
      "| status | case | error | file bytes | operators | memory bytes | time | notes |\n"
      "| --- | --- | --: | --: | --: | --: | --: | --- |\n";
  std::string notable, passed;
  std::size_t left_out = 0;
  for (const CaseResult* result : by_gravity(report)) {
    std::string row = fmt::format("| {} | {} |", status_words(result->status), code_span(result->name));
    for (const char* metric : kColumns) row += " " + cell(*result, metric) + " |";
    row += " " + code_span(notes_text(*result)) + " |\n";
    if (notable.size() + passed.size() + row.size() > kMostCharacters) {
      ++left_out;
    } else {
      (result->status == Status::Passed && result->notes.empty() ? passed : notable) += row;
    }
  }
  std::string text = "### Circlet: " + code_span(report.suite) + headline(report).substr(report.suite.size()) + "\n";
  if (!notable.empty()) text += "\n" + head + notable;
  if (!passed.empty()) text += "\n<details><summary>Passed, unchanged</summary>\n\n" + head + passed + "\n</details>\n";
  return left_out == 0 ? text : text + fmt::format("\n{} more cases are in the other reports.\n", left_out);
}

std::string to_html(const GateReport& report, const std::map<std::string, std::string>& pages) {
  std::string rows;
  for (const CaseResult* result : by_gravity(report)) {
    std::string name = escape_markup(result->name);
    if (const auto page = pages.find(result->name); page != pages.end()) {
      name = fmt::format(R"(<a href="{}">{}</a>)", escape_markup(page->second), name);
    }
    const char* colour = result->fails() ? "fault" : result->status == Status::Passed ? "ok" : "waived";
    rows += fmt::format(R"(<tr><td class="{}">{}</td><td class="text">{}<div class="faint">{}</div></td>)", colour,
                        status_words(result->status), name, escape_markup(notes_text(*result)));
    for (const char* metric : kColumns) rows += R"(<td class="number">)" + cell(*result, metric) + "</td>";
    rows += "</tr>\n";
  }
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title>
<style>{1}
a {{ color: inherit; }}
td, th {{ vertical-align: top; white-space: nowrap; }}
td.text {{ width: 100%; white-space: normal; overflow-wrap: anywhere; }}
.number {{ text-align: right; }}
</style>
</head>
<body><main>
<h2 class="{2}">{0}</h2>
<p class="faint">Circlet {3}. Changes are against the baseline.</p>
<table>
<tr><th>status</th><th>case</th><th class="number">error</th><th class="number">file bytes</th>
<th class="number">operators</th><th class="number">memory bytes</th><th class="number">time</th></tr>
{4}</table>
</main></body>
</html>
)",
                     escape_markup(headline(report)), verify::kPageStyle, report.exit_status() == 0 ? "ok" : "fault",
                     escape_markup(report.circlet_version), rows);
}

}  // namespace circlet::gate
