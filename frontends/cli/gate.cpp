#include "gate/gate.h"

#include <cstdio>
#include <memory>

#include "frontends/cli/command.h"
#include "frontends/cli/terminal.h"

namespace circlet::cli {
namespace {

ExitStatus show(const gate::GateReport& report) {
  print(gate::to_terminal(report));
  return static_cast<ExitStatus>(report.exit_status());
}

}  // namespace

Command gate_command() {
  struct Fields {
    std::string suite;
    gate::GateSettings settings;
  };
  const auto fields = std::make_shared<Fields>();
  return {
      .name = "gate",
      .summary = "Verify a suite of models, and hold them to a baseline",
      .arguments = {{"suite", "FILE", "A TOML file with a [[case]] for each model", &fields->suite}},
      .options = fields->settings.options(),
      .required = {"suite"},
      .run =
          [fields] {
            // Whole lines, since the reader is as often a CI log as a terminal.
            const auto tell = [](const std::string& line) { std::fputs((line + "\n").c_str(), stderr); };
            gate::Gate run(fields->suite, fields->settings, "/proc/self/exe", tell);
            run.run_here();
            return show(run.finish());
          },
  };
}

Command merge_command() {
  struct Fields {
    std::vector<std::string> reports;
    gate::ReportSettings settings;
  };
  const auto fields = std::make_shared<Fields>();
  Command command{
      .name = "merge",
      .summary = "Merge the reports of a gate's shards into one",
      .arguments = {{"reports", "FILE", "What `circlet gate --shard I/N --json` wrote, for each I", &fields->reports}},
      .options = fields->settings.options(),
      .required = {"reports"},
      .run = [fields] { return show(gate::merge_reports(fields->reports, fields->settings)); },
  };
  command.options.front().help = "The baseline that --update writes";
  return command;
}

}  // namespace circlet::cli
