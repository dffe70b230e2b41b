#pragma once

#include <string>
#include <string_view>
#include <vector>

// The XML and HTML that the reports of verify and of the gate share.
namespace circlet::verify {

// Text that stays text inside XML or HTML, in an attribute too.
std::string escape_markup(std::string_view text);

// A page that loads nothing. The title is text; the rest is markup.
std::string html_page(std::string_view title, std::string_view body, std::string_view more_style = {},
                      bool runs_scripts = false);

struct JunitCase {
  enum class Result { Passed, Skipped, Failure, Error };

  std::string class_name, name;
  double seconds = 0;
  Result result = Result::Passed;
  std::string type, message;
  std::string text;  // the details of a failure or an error, or else the output of a case that passed
};

// One suite, in the dialect that Jenkins' junit-10.xsd defines and that GitLab and GitHub's reporters read.
std::string junit_document(std::string_view suite, const std::vector<JunitCase>& cases, std::string_view output = {});

}  // namespace circlet::verify
