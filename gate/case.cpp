#include "gate/case.h"

#include <charconv>

#include "commands/limit_options.h"
#include "commands/option_values.h"
#include "commands/run.h"
#include "commands/verify_settings.h"
#include "runtime/core/error.h"

namespace circlet::gate {
namespace {

Options joined(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

Options Case::work_options() {
  const Options own = {
      {"source", "FILE", "The source, or a pattern", &source, true},
      {"candidate", "FILE", "The Circle file, or a pattern; by default, Circlet's own conversion", &candidate, true},
      {"timing", "", "Time the candidate", &timing},
      {"machine", "NAME", "Stands for the host's name in a timing", &machine},
  };
  return joined(joined(own, verify.options()), limit_options(bounds));
}

Options Case::options() {
  const Options own = {
      {"name", "NAME", "The case's name in reports and in the baseline", &name},
      {"exclude", "PATTERN", "Sources to leave out", &exclude},
      {"known-failure", "REASON", "The case is expected to fail", &known_failure},
      {"timeout", "SECONDS", "How long the case may take", &timeout},
      {"slack", "METRIC=SHARE", "How much a metric may grow", &slack},
  };
  return joined(work_options(), own);
}

std::map<std::string, double> Case::parsed_slack() const {
  std::map<std::string, double> shares = {{"error", 0.05},
                                          {"error_over_calls", 0.05},
                                          {"float16_error", 0.1},
                                          {"device_error", 0.1},
                                          {"kl", 0.1},
                                          {"top1_missed", 0.1},
                                          {"file_bytes", 0},
                                          {"operators", 0},
                                          {"memory_bytes", 0},
                                          {"seconds", 0.1}};
  std::vector<std::string> metrics;
  for (const auto& entry : shares) metrics.push_back(entry.first);
  for (const std::string& entry : slack) {
    const std::string metric = entry.substr(0, entry.find('='));
    require(shares.contains(metric), "slack: {}", unknown_key_message(metric, metrics));
    const std::string_view text = std::string_view(entry).substr(std::min(entry.size(), metric.size() + 1));
    double& share = shares[metric];
    const auto [end, problem] = std::from_chars(text.begin(), text.end(), share);
    require(problem == std::errc() && end == text.end() && share >= 0,
            "the slack of {} must be a share of the baseline, such as 0.02, not '{}'", metric, text);
  }
  return shares;
}

void Case::validate() const {
  require(!source.empty(), "the case has no source");
  require(time_limit() > 0, "the timeout must be a positive number of seconds, not {}", time_limit());
  checked_threads(verify.threads);
  parsed_slack();
  parse_settings(verify);
}

bool is_written(const Option& option) {
  return option.name == "json" || option.name == "html" || option.name == "junit" || option.name == "reproducer";
}

std::vector<std::string*> paths_in(const Option& option) {
  std::vector<std::string*> paths;
  if (!option.is_path) return paths;
  if (auto* const* list = std::get_if<std::vector<std::string>*>(&option.field)) {
    for (std::string& path : **list) paths.push_back(&path);
  } else if (std::string* path = std::get<std::string*>(option.field); !path->empty()) {
    paths.push_back(path);
  }
  return paths;
}

}  // namespace circlet::gate
