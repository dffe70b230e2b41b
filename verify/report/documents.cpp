#include <fmt/core.h>

#include "verify/report/formats.h"
#include "verify/report/markup.h"
#include "verify/report/page_files.h"

namespace circlet::verify {

std::string to_junit(const Report& report) {
  std::vector<JunitCase> cases;
  for (const CheckSummary& check : report.checks) {
    JunitCase one{.class_name = report.candidate, .name = std::string(check_name(check.check)), .type = "different"};
    for (const Finding& fault : report.faults) {
      if (fault.check != check.check) continue;
      if (one.result == JunitCase::Result::Passed) one.message = fault.message;
      one.result = JunitCase::Result::Failure;
      one.text += describe(fault);
    }
    cases.push_back(std::move(one));
  }
  return junit_document("circlet verify", cases, to_terminal(report));
}

std::string to_html(const Report& report) {
  const std::string body = fmt::format(R"(<main id="report"><pre>{}</pre></main>
<script id="data" type="application/json">{}</script>
<script>{}</script>
)",
                                       escape_markup(to_terminal(report)), to_page_data(report), kPageScript);
  return html_page((report.equivalent() ? "Equivalent: " : "Different: ") + report.candidate, body, {}, true);
}

}  // namespace circlet::verify
