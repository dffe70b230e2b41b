#include "commands/stale_reports.h"

#include <algorithm>
#include <filesystem>

#include "commands/version.h"
#include "runtime/core/error.h"
#include "runtime/core/files.h"
#include "verify/report/formats.h"
#include "verify/report/markup.h"

namespace circlet {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCause = "The last run ended without a verdict. Its standard error names the cause.";

// In the format of the earlier report; empty if that is none of Circlet's.
std::string without_verdict(std::string_view earlier) {
  const auto is = [&](std::string_view start, std::string_view mark) {
    return earlier.starts_with(start) && earlier.find(mark) != std::string_view::npos;
  };
  if (is("{", "\n  \"circlet\": ") && is("{", "\n  \"verdict\": ")) {
    return fmt::format(
        "{{\n  \"version\": {},\n  \"circlet\": \"{}\",\n  \"verdict\": \"none\",\n  \"error\": \"{}\"\n}}\n",
        verify::kReportVersion, version(), kCause);
  }
  if (is("<?xml", "<testsuite name=\"circlet")) {
    const verify::JunitCase one{.class_name = "circlet",
                                .name = "verdict",
                                .result = verify::JunitCase::Result::Error,
                                .type = "error",
                                .message = kCause};
    return verify::junit_document("circlet", {one});
  }
  if (is("<!DOCTYPE html>", "content=\"default-src 'none'; style-src 'unsafe-inline'")) {
    return verify::html_page("No verdict", fmt::format("<main><p class=\"fault\">{}</p></main>\n", kCause));
  }
  return earlier.starts_with("### Circlet: ") ? fmt::format("### Circlet: no verdict\n\n{}\n", kCause) : "";
}

}  // namespace

void withdraw_reports(const std::vector<std::string>& reports, const std::vector<std::string>& inputs) {
  for (const std::string& path : reports) {
    std::error_code ignored;
    const auto is_it = [&](const std::string& input) { return fs::equivalent(input, path, ignored); };
    if (!fs::is_regular_file(replaced_file(path), ignored) || std::any_of(inputs.begin(), inputs.end(), is_it))
      continue;
    std::string text;
    try {
      text = without_verdict(Bytes::map_file(path).text());
      if (!text.empty()) write_file(path, text);
    } catch (const Error&) {
      if (!text.empty()) fs::resize_file(path, 0, ignored);  // which even a full disk allows
    }
  }
}

}  // namespace circlet
