#pragma once

#include <functional>
#include <string>
#include <vector>

#include "commands/option.h"

namespace circlet::cli {

enum ExitStatus { kDone = 0, kDifferent = 1, kNoVerdict = 2 };

// A subcommand, described without the parser's header, which is slow to compile.
struct Command {
  std::string name, summary;
  Options arguments;  // positional
  Options options;
  std::vector<std::string> required;  // names of arguments and options
  std::function<ExitStatus()> run;    // owns the fields that the lists point to

  void add(const Options& more) { options.insert(options.end(), more.begin(), more.end()); }
};

Command convert_command();
Command run_command();
Command verify_command();
Command bench_command();
Command inspect_command();
Command ops_command();
Command gate_command();
Command merge_command();

// Parses the command line, and runs the command that it names.
ExitStatus dispatch(const std::vector<Command>& commands, int argc, char** argv);

}  // namespace circlet::cli
