#include "runtime/core/error.h"
#include "verify/report/formats.h"
#include "verify/report/page_files.h"

namespace circlet::verify {

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char character : printable(text, true)) {
    const bool is_special = std::string_view("&<>\"'").find(character) != std::string_view::npos;
    escaped += is_special ? fmt::format("&#{};", static_cast<int>(character)) : std::string(1, character);
  }
  return escaped;
}

std::string to_junit(const Report& report) {
  std::string cases;
  std::size_t failures = 0;
  for (const CheckSummary& check : report.checks) {
    std::string message;
    std::string details;
    for (const Finding& fault : report.faults) {
      if (fault.check != check.check) continue;
      if (message.empty()) message = fault.message;
      details += describe(fault);
    }
    cases += fmt::format(R"(    <testcase classname="{}" name="{}" time="0")", escape_markup(report.candidate),
                         check_name(check.check));
    failures += details.empty() ? 0 : 1;
    cases += details.empty()
                 ? "/>\n"
                 : fmt::format(">\n      <failure type=\"different\" message=\"{}\">{}</failure>\n    </testcase>\n",
                               escape_markup(message), escape_markup(details));
  }
  const std::string counts = fmt::format(R"(tests="{}" failures="{}" errors="0")", report.checks.size(), failures);
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite name=\"circlet verify\" {0} "
      "skipped=\"0\">\n"
      "{1}    <system-out>{2}</system-out>\n  </testsuite>\n</testsuites>\n",
      counts, cases, escape_markup(to_terminal(report)));
}

std::string to_html(const Report& report) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{}: {}</title>
<style>{}</style>
</head>
<body>
<main id="report"><pre>{}</pre></main>
<script id="data" type="application/json">{}</script>
<script>{}</script>
</body>
</html>
)",
                     report.equivalent() ? "Equivalent" : "Different", escape_markup(report.candidate), kPageStyle,
                     escape_markup(to_terminal(report)), to_page_data(report), kPageScript);
}

}  // namespace circlet::verify
