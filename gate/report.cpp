#include "gate/report.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "verify/report/markup.h"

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
  return is_error(metric) ? fmt::format("{:.3g}", value) : fmt::format("{:.0f}", value);
}

std::string to_terminal(const GateReport& report) {
  std::string text;
  for (const CaseResult* result : by_gravity(report)) {
    if (result->status == Status::Passed && result->notes.empty()) continue;
    text += printable(fmt::format("{}: {}", status_words(result->status), result->name)) + "\n";
    text += indented(result->fails() && !result->details.empty() ? result->details : notes_text(*result));
  }
  const auto has_baseline = [](const CaseResult& result) { return result.baseline.has_value(); };
  if (!report.has_recorded && !report.cases.empty() &&
      std::none_of(report.cases.begin(), report.cases.end(), has_baseline)) {
    text += "no case has a baseline, so no regression could show; --update records one\n";
  }
  return text + printable(headline(report)) + "\n";
}

std::string to_junit(const GateReport& report) {
  using Result = verify::JunitCase::Result;
  std::vector<verify::JunitCase> cases;
  for (const CaseResult& result : report.cases) {
    const bool is_skipped = result.status == Status::KnownFailure || result.status == Status::Dropped;
    const Result failed = result.status == Status::Error ? Result::Error : Result::Failure;
    cases.push_back({.class_name = report.suite,
                     .name = result.name,
                     .seconds = result.seconds,
                     .result = result.fails() ? failed
                               : is_skipped   ? Result::Skipped
                                              : Result::Passed,
                     .type = std::string(status_name(result.status)),
                     .message = result.message,
                     .text = result.fails() ? result.details : notes_text(result)});
  }
  return verify::junit_document("circlet gate", cases);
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
  constexpr std::string_view kTableStyle = R"(
a { color: inherit; }
td, th { vertical-align: top; white-space: nowrap; }
td.text { width: 100%; white-space: normal; overflow-wrap: anywhere; }
.number { text-align: right; }
)";
  const std::string body = fmt::format(R"(<main>
<h2 class="{}">{}</h2>
<p class="faint">Circlet {}. Changes are against the baseline.</p>
<table>
<tr><th>status</th><th>case</th><th class="number">error</th><th class="number">file bytes</th>
<th class="number">operators</th><th class="number">memory bytes</th><th class="number">time</th></tr>
{}</table>
</main>
)",
                                       report.exit_status() == 0 ? "ok" : "fault", escape_markup(headline(report)),
                                       escape_markup(report.circlet_version), rows);
  return verify::html_page(headline(report), body, kTableStyle);
}

}  // namespace circlet::gate
