#include "gate/worker.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <csignal>
#include <cstring>
#include <iostream>
#include <iterator>
#include <map>

#include "gate/measure.h"
#include "gate/paths.h"
#include "gate/records.h"
#include "runtime/core/child_process.h"
#include "runtime/core/error.h"
#include "verify/report/formats.h"

namespace circlet::gate {
namespace {

std::string one_line(const verify::Finding& fault) {
  if (fault.source_nodes.empty()) return fault.message;
  const Origin& origin = fault.source_nodes.front();
  return fmt::format("at {}{}: {}", origin.node, origin.file.empty() ? "" : " (" + origin.text() + ")", fault.message);
}

Outcome run_case(Case one, std::int64_t threads) {
  in_file(one.folder, [&] {
    const bool entered = chdir(one.folder.c_str()) == 0;
    require(entered, "the worker cannot enter the suite's folder: {}", std::strerror(errno));
  });
  limits() = one.bounds;
  for (const Option& option : one.verify.options()) {
    if (!is_written(option)) continue;
    for (const std::string* path : paths_in(option)) make_folder(folder_of(*path));
  }
  Outcome outcome;
  VerifySettings settings = one.verify;
  if (settings.threads == 0) settings.threads = threads;
  settings.if_equivalent = [&](const ModelFile& source, const ModelFile& candidate, const verify::Settings& parsed) {
    outcome.metrics = measure(one, source, candidate, parsed);
  };
  const verify::Report report = verify_files(one.source, one.candidate, settings);
  if (report.equivalent()) add_accuracy(report, outcome.metrics);
  outcome.verdict = report.equivalent() ? Outcome::Verdict::Equivalent : Outcome::Verdict::Different;
  if (!report.equivalent()) outcome.message = printable(one_line(report.faults.front()));
  for (const verify::Warning& warning : report.warnings) {
    if (warning.kind == "unchecked") outcome.notes.push_back("unchecked: " + printable(warning.message));
  }
  outcome.details = verify::to_terminal(report);
  outcome.page = verify::to_html(report);
  return outcome;
}

class Worker {
 public:
  Worker(const std::string& program, const std::string& job, std::size_t threads)
      : time_limit_(decode_job(job).time_limit()), process_({program, kWorkerFlag, std::to_string(threads)}, job) {}

  // Nothing while it is at work.
  std::optional<Outcome> outcome() {
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    std::optional<Outcome> outcome;
    if (const std::optional<int> status = process_.status()) {
      outcome = decode_outcome(process_.output().text());
      if (!outcome) outcome = no_verdict(describe_death(*status));
    } else if (seconds > time_limit_) {
      outcome = no_verdict(fmt::format("it passed its time limit of {} s, which `timeout` raises", time_limit_));
    }
    if (outcome) outcome->seconds = std::round(1000 * seconds) / 1000;
    return outcome;
  }

 private:
  std::string describe_death(int status) const {
    std::string how = WIFSIGNALED(status) ? fmt::format("signal {}", WTERMSIG(status))
                                          : fmt::format("status {}", WEXITSTATUS(status));
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) how += ", as when memory runs out";
    return fmt::format("its process ended without a result, with {}\n{}", how,
                       process_.errors().text().substr(0, 4096));
  }

  double time_limit_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  ChildProcess process_;
};

}  // namespace

Outcome no_verdict(const std::string& cause) {
  constexpr std::size_t kLongestMessage = 300;
  std::string line;
  for (const char letter : cause) {
    const bool is_space = letter == '\n' || letter == ' ';
    if (!is_space || !line.ends_with(' ')) line += is_space ? ' ' : letter;
  }
  if (line.size() > kLongestMessage) line = line.substr(0, line.rfind(' ', kLongestMessage)) + " ...";
  return {.message = printable(line), .details = printable(cause, true)};
}

void serve_job(std::int64_t threads) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const std::string job(std::istreambuf_iterator<char>(std::cin), {});
  Outcome outcome;
  try {
    outcome = run_case(decode_job(job), threads);
  } catch (const Error& error) {
    outcome = no_verdict(error.what());
    if (error.kind() == ErrorKind::Unsupported) outcome.verdict = Outcome::Verdict::Unsupported;
  }
  std::cout << encode_outcome(outcome) << std::flush;
}

void run_jobs(const std::string& program, std::span<const std::string> jobs, std::size_t at_once, std::size_t threads,
              const std::function<void(std::size_t, Outcome)>& done) {
  constexpr unsigned kMicrosecondsBetweenLooks = 2000;
  std::map<std::size_t, Worker> running;
  for (std::size_t next = 0; next < jobs.size() || !running.empty();) {
    for (; next < jobs.size() && running.size() < at_once; ++next)
      running.try_emplace(next, program, jobs[next], threads);
    usleep(kMicrosecondsBetweenLooks);
    check_interrupt();
    for (auto worker = running.begin(); worker != running.end();) {
      std::optional<Outcome> outcome = worker->second.outcome();
      if (outcome) done(worker->first, std::move(*outcome));
      worker = outcome ? running.erase(worker) : std::next(worker);
    }
  }
}

}  // namespace circlet::gate
