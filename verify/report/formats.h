#pragma once

#include <string>
#include <vector>

#include "verify/report.h"

namespace circlet::verify {

inline constexpr int kReportVersion = 1;

// A few lines, verdict first.
std::string to_terminal(const Report& report, bool colour = false);
// docs/reports.md gives the schema.
std::string to_json(const Report& report);
std::string to_junit(const Report& report);
// One self-contained page.
std::string to_html(const Report& report);

// The JSON with the pictures added, safe to stand inside the page's script element.
std::string to_page_data(const Report& report);
// One finding in full, as the terminal shows it.
std::string describe(const Finding& finding);

}  // namespace circlet::verify
