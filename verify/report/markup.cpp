#include "verify/report/markup.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "verify/report/page_files.h"

namespace circlet::verify {
namespace {

using Result = JunitCase::Result;

// A parser turns a bare line break in an attribute into a space.
std::string attribute(std::string_view name, std::string_view text) {
  std::string value;
  for (const char character : escape_markup(text)) value += character == '\n' ? "&#10;" : std::string(1, character);
  return fmt::format(R"( {}="{}")", name, value);
}

std::string system_out(std::string_view indent, std::string_view text) {
  return text.empty() ? "" : fmt::format("{}<system-out>{}</system-out>\n", indent, escape_markup(text));
}

std::string content_of(const JunitCase& one) {
  if (one.result == Result::Passed) return system_out("      ", one.text);
  if (one.result == Result::Skipped) return fmt::format("      <skipped{}/>\n", attribute("message", one.message));
  return fmt::format("      <{0}{1}{2}>{3}</{0}>\n", one.result == Result::Error ? "error" : "failure",
                     attribute("type", one.type), attribute("message", one.message), escape_markup(one.text));
}

}  // namespace

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char character : printable(text, true)) {
    const bool is_special = std::string_view("&<>\"'").find(character) != std::string_view::npos;
    escaped += is_special ? fmt::format("&#{};", static_cast<int>(character)) : std::string(1, character);
  }
  return escaped;
}

std::string html_page(std::string_view title, std::string_view body, std::string_view more_style, bool runs_scripts) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'{}">
<title>{}</title>
<style>{}{}</style>
</head>
<body>
{}</body>
</html>
)",
                     runs_scripts ? "; script-src 'unsafe-inline'" : "", escape_markup(title), kPageStyle, more_style,
                     body);
}

std::string junit_document(std::string_view suite, const std::vector<JunitCase>& cases, std::string_view output) {
  std::string elements;
  double seconds = 0;
  for (const JunitCase& one : cases) {
    seconds += one.seconds;
    elements +=
        fmt::format("    <testcase{}{} time=\"{:.3f}\">\n{}    </testcase>\n", attribute("classname", one.class_name),
                    attribute("name", one.name), one.seconds, content_of(one));
  }
  const auto count = [&](Result result) {
    return std::count_if(cases.begin(), cases.end(), [&](const JunitCase& one) { return one.result == result; });
  };
  // The schema allows no count of skipped cases on the outer element.
  const std::string counts = fmt::format(R"( tests="{}" failures="{}" errors="{}" time="{:.3f}")", cases.size(),
                                         count(Result::Failure), count(Result::Error), seconds);
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites{0}>
  <testsuite{1}{0} skipped="{2}">
{3}{4}  </testsuite>
</testsuites>
)",
                     counts, attribute("name", suite), count(Result::Skipped), elements, system_out("    ", output));
}

}  // namespace circlet::verify
