#include "gate/worker.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <iostream>
#include <iterator>

#include "gate/measure.h"
#include "gate/paths.h"
#include "gate/records.h"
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
  outcome.verdict = report.equivalent() ? Outcome::Verdict::Equivalent : Outcome::Verdict::Different;
  if (!report.equivalent()) outcome.message = printable(one_line(report.faults.front()));
  outcome.details = verify::to_terminal(report);
  outcome.page = verify::to_html(report);
  return outcome;
}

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

}  // namespace circlet::gate
