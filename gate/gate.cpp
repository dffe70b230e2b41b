#include "gate/gate.h"

#include <algorithm>
#include <charconv>
#include <deque>
#include <filesystem>
#include <set>

#include "commands/paths.h"
#include "commands/stale_reports.h"
#include "commands/version.h"
#include "gate/paths.h"
#include "gate/records.h"
#include "gate/suite.h"
#include "gate/worker.h"
#include "runtime/core/error.h"
#include "runtime/core/machine.h"

namespace circlet::gate {
namespace {

Shard parse_shard(const std::string& text) {
  if (text.empty()) return {};
  Shard shard{0, 0};
  const char* end = text.data() + text.size();
  const char* place = std::from_chars(text.data(), end, shard.index).ptr;
  if (*place == '/') place = std::from_chars(place + 1, end, shard.count).ptr;
  require(place == end && shard.index >= 1 && shard.index <= shard.count,
          "--shard takes I/N, with I from 1 to N, not '{}'", text);
  return shard;
}

// The same in every shard, so that pages from several machines can be gathered in one folder.
std::string page_name(const std::string& case_name) {
  std::string name = case_name.substr(0, 80);
  std::replace_if(
      name.begin(), name.end(), [](unsigned char letter) { return letter > 127 || std::isalnum(letter) == 0; }, '_');
  return fmt::format("cases/{}-{}.html", name, digest_of(case_name).substr(0, 12));
}

// Returns the index. In a merged report, that links the pages which the shards have left beside it.
std::string write_pages(const GateReport& report, const std::string& index, bool is_merged) {
  std::map<std::string, std::string> links;
  for (const CaseResult& result : report.cases) {
    const std::string path = inside(folder_of(index), page_name(result.name));
    if (!result.page.empty()) write_in_new_folder(path, result.page);
    if (!result.page.empty() ||
        (is_merged && !result.details.empty() && result.status != Status::Error && exists(path))) {
      links[result.name] = page_name(result.name);
    }
  }
  return to_html(report, links);
}

void publish(GateReport& report, const ReportSettings& settings, bool is_merged) {
  std::sort(report.cases.begin(), report.cases.end(), [](const auto& a, const auto& b) { return a.name < b.name; });
  // A report must not say that a regression was accepted unless it was, nor the baseline change without the report.
  std::deque<OutputFile> files;
  const auto add = [&](const std::string& path, const std::string& text) {
    make_folder(folder_of(path));
    files.emplace_back(path).write_text(text);
    files.back().close();
  };
  const auto write_reports = [&] {
    if (!settings.junit.empty()) add(settings.junit, to_junit(report));
    if (!settings.json.empty()) add(settings.json, to_json(report));
    if (!settings.markdown.empty()) add(settings.markdown, to_markdown(report));
    if (!settings.html.empty()) add(settings.html, write_pages(report, settings.html, is_merged));
  };
  if (settings.update) {
    update_baseline(settings.baseline, report, write_reports);
  } else {
    write_reports();
  }
  for (OutputFile& file : files) file.commit();
}

// With those of every case, even of another shard, which may share the folder.
Paths paths_of(const ReportSettings& settings, std::vector<std::string> inputs, const std::vector<Case>& cases = {}) {
  Paths paths{.read = std::move(inputs), .written_with_folder = settings.files()};
  (settings.update ? paths.written_with_folder : paths.read).push_back(settings.baseline);
  for (const Case& one : cases) {
    const Paths own = one.verify.paths(one.source, one.candidate);
    const auto add = [&](const std::vector<std::string>& from, std::vector<std::string>& to) {
      for (const std::string& path : from) to.push_back(path.empty() ? path : inside(one.folder, path));
    };
    add(own.read, paths.read);
    add(own.written, paths.written_with_folder);
    add(own.written_with_folder, paths.written_with_folder);
  }
  return paths;
}

// All that the suite says of a case, and nothing of the machine or the folder that it runs in.
std::string settings_of(Case one) {
  one.folder.clear();
  one.bounds = {};
  std::string text = one.name + '\0' + one.known_failure + '\0' + encode_job(one);
  for (const std::string& slack : one.slack) text += slack + '\0';
  return text;
}

Status status_of(Outcome::Verdict verdict, bool is_known_to_fail) {
  if (verdict == Outcome::Verdict::Equivalent) return is_known_to_fail ? Status::Fixed : Status::Passed;
  // The mark does not excuse a missing file, a crash or a timeout.
  if (is_known_to_fail && verdict != Outcome::Verdict::None) return Status::KnownFailure;
  return verdict == Outcome::Verdict::Different ? Status::Different : Status::Error;
}

}  // namespace

Options ReportSettings::options() {
  return {
      {"baseline", "FILE", "The metrics to hold the cases to; by default SUITE.baseline.json, if it exists", &baseline},
      {"update", "", "Record the equivalent cases in the baseline, and drop those that left the suite", &update},
      {"junit", "FILE", "Write the report as JUnit XML", &junit},
      {"json", "FILE", "Write the report as JSON, which `circlet merge` reads", &json},
      {"markdown", "FILE", "Write a summary for a pull request", &markdown},
      {"html", "FILE", "Write an index page, and each case's report in cases/ beside it", &html},
  };
}

Options GateSettings::options() {
  Options all = reports.options();
  all.insert(all.end(),
             {{"shard", "I/N", "Run only the I-th of N even parts, counting from 1", &shard},
              {"cache", "DIR", "Skip the cases that passed before and have not changed", &cache},
              {"jobs", "N", "How many cases to run at once; by default, one for each core", &jobs},
              {"timeout", "SECONDS", "The time limit of a case that sets none; by default 600", &timeout},
              {"timing", "", "Time every candidate, and hold it to the baseline's time on this machine", &timing},
              {"machine", "NAME", "Count hosts with this name and the same processor as one machine", &machine}});
  return all;
}

Gate::Gate(const std::string& suite, GateSettings settings, std::string program, Listener listener)
    : settings_(std::move(settings)),
      program_(std::move(program)),
      listener_(std::move(listener)),
      report_{.suite = printable(suite.substr(suite.rfind('/') + 1)), .circlet_version = std::string(version())} {
  withdraw_reports(settings_.reports.files());
  report_.shard = parse_shard(settings_.shard);
  cache_ = Cache(settings_.cache, program_);
  require(settings_.jobs >= 0, "the number of jobs cannot be {}", settings_.jobs);
  require(settings_.timeout.value_or(1) > 0, "the timeout must be a positive number of seconds");
  std::vector<Case> all = read_suite(suite);
  std::string& baseline = settings_.reports.baseline;
  const bool is_required = !baseline.empty() && !settings_.reports.update;
  if (baseline.empty()) baseline = std::filesystem::path(suite).replace_extension("baseline.json");
  has_baseline_ = exists(baseline);
  if (is_required && !has_baseline_) {
    throw Error(Error(ErrorKind::BadInput, "there is no such baseline", "Record one with --update.").in_file(baseline));
  }
  check_paths(paths_of(settings_.reports, {suite}, all));
  choose_cases(std::move(all), has_baseline_ ? read_baseline(baseline) : Baseline());

  keys_.resize(cases_.size());
  for (const bool timed : {false, true}) {
    untimed_jobs_ = jobs_.size();
    for (std::size_t i = 0; i < cases_.size(); ++i) {
      if (cases_[i].timing != timed) continue;
      check_interrupt();
      keys_[i] = cache_.key(cases_[i]);
      if (std::optional<Outcome> known = cache_.find(keys_[i])) {
        report_.cases[i].cached = true;
        known->seconds = 0;
        conclude(i, std::move(*known));
      } else {
        jobs_.push_back(encode_job(cases_[i]));
        case_of_job_.push_back(i);
      }
    }
  }
}

void Gate::choose_cases(std::vector<Case> all, const Baseline& baseline) {
  const std::vector<std::string> entries = match_entries(all, baseline);
  std::string whole_suite = report_.suite;
  for (std::size_t i = 0; i < all.size(); ++i) {
    Case& one = all[i];
    whole_suite += settings_of(one);
    // Dealt out in turn, since neighbours by name tend to cost alike.
    if (i % report_.shard.count != report_.shard.index - 1) continue;
    CaseResult result{one.name, printable(one.source), printable(one.candidate), Status::Error, "it was never run"};
    if (!entries[i].empty()) result.baseline = baseline.at(entries[i]).metrics;
    if (entries[i] != one.name) result.former_name = entries[i];
    one.timing = one.timing || settings_.timing;
    if (one.timing && result.baseline) one.time_to_beat = result.baseline->time;
    if (one.time_to_beat) one.time_to_beat->seconds *= 1 + one.parsed_slack().at("seconds");
    report_.cases.push_back(std::move(result));
    if (!one.timeout) one.timeout = settings_.timeout;
    if (!settings_.machine.empty()) one.machine = settings_.machine;
    cases_.push_back(std::move(one));
  }
  report_.digest = digest_of(whole_suite);
  if (report_.shard.index != 1) return;  // one shard reports what is missing, so that the shards add up
  const std::set<std::string> claimed(entries.begin(), entries.end());
  for (const auto& [name, entry] : baseline) {
    if (claimed.contains(name)) continue;
    report_.cases.push_back({.name = name,
                             .source = entry.source,
                             .status = Status::Missing,
                             .message = "it is in the baseline, but no longer in the suite; --update drops it",
                             .baseline = entry.metrics});
  }
}

void Gate::complete(std::size_t job, Outcome outcome) {
  const std::size_t position = case_of_job_.at(job);
  // A file that changed during the run may not be the one that was checked.
  if (keys_[position] == cache_.key(cases_[position])) {
    try {
      cache_.store(keys_[position], outcome);
    } catch (const Error& error) {
      report_.cases[position].notes.push_back(fmt::format("it was not cached: {}", error.what()));
    }
  }
  conclude(position, std::move(outcome));
}

void Gate::conclude(std::size_t position, Outcome outcome) {
  const Case& one = cases_[position];
  CaseResult& result = report_.cases[position];
  result.status = status_of(outcome.verdict, !one.known_failure.empty());
  result.message = std::move(outcome.message);
  result.details = std::move(outcome.details);
  result.metrics = std::move(outcome.metrics);
  result.seconds = outcome.seconds;
  result.notes.insert(result.notes.end(), outcome.notes.begin(), outcome.notes.end());
  if (!settings_.reports.html.empty()) result.page = std::move(outcome.page);
  if (result.status == Status::KnownFailure) result.message = one.known_failure + ": " + result.message;
  if (result.status == Status::Fixed) result.message = "it passes now; remove its known_failure: " + one.known_failure;
  if (result.is_equivalent() && result.baseline) {
    if (!result.former_name.empty()) result.notes.push_back("the baseline knows it as " + result.former_name);
    compare_with_baseline(result, one.parsed_slack());
  } else if (result.is_equivalent() && has_baseline_ && !settings_.reports.update) {
    result.notes.emplace_back("it is not in the baseline yet; --update adds it");
  }
  if (!listener_) return;
  std::string line = fmt::format("[{}/{}] {} {} ({})", ++concluded_, cases_.size(), status_name(result.status),
                                 result.name, result.cached ? "cached" : fmt::format("{:.1f} s", result.seconds));
  listener_(result.status == Status::Error ? line + ": " + result.message : line);
}

void Gate::run_here() {
  const std::size_t cores = usable_cores();
  const std::size_t wanted = settings_.jobs > 0 ? static_cast<std::size_t>(settings_.jobs) : cores;
  const std::size_t at_once = std::max<std::size_t>(1, std::min(wanted, untimed_jobs_));
  run_jobs(program_, std::span(jobs_).first(untimed_jobs_), at_once, std::max<std::size_t>(1, cores / at_once),
           [&](std::size_t job, Outcome outcome) { complete(job, std::move(outcome)); });
  run_jobs(program_, std::span(jobs_).subspan(untimed_jobs_), 1, cores,
           [&](std::size_t job, Outcome outcome) { complete(untimed_jobs_ + job, std::move(outcome)); });
}

GateReport Gate::finish() {
  GateReport report = report_;
  publish(report, settings_.reports, false);
  return report;
}

GateReport merge_reports(const std::vector<std::string>& paths, const ReportSettings& settings) {
  withdraw_reports(settings.files(), paths);
  require(!paths.empty(), "there is no report to merge");
  require(settings.update == !settings.baseline.empty(),
          "when merging, --baseline and --update go together: the shards have made the comparison already");
  check_paths(paths_of(settings, paths));
  GateReport merged;
  std::set<std::size_t> seen;
  for (const std::string& path : paths) {
    GateReport part = read_report(path);
    if (seen.empty()) merged = {part.suite, part.circlet_version, part.digest, part.shard};
    in_file(path, [&] {
      require(part.digest == merged.digest && part.shard.count == merged.shard.count &&
                  part.circlet_version == merged.circlet_version,
              "is from another suite, number of shards or version of Circlet than {}", paths.front());
      require(seen.insert(part.shard.index).second, "is shard {}, which is there already", part.shard.index);
    });
    std::move(part.cases.begin(), part.cases.end(), std::back_inserter(merged.cases));
  }
  for (std::size_t index = 1; index <= merged.shard.count; ++index) {
    require(seen.contains(index), "the report of shard {}/{} is missing", index, merged.shard.count);
  }
  merged.shard = {};
  publish(merged, settings, true);
  return merged;
}

}  // namespace circlet::gate
