#include <CLI/CLI.hpp>
#include <algorithm>

#include "commands/limit_options.h"
#include "commands/stale_reports.h"
#include "commands/version.h"
#include "frontends/cli/command.h"
#include "runtime/core/error.h"
#include "runtime/core/limits.h"

namespace circlet::cli {
namespace {

void declare(CLI::App& parser, const Command& command, const Option& option, bool positional) {
  const std::string spelling = positional ? option.name : option.name == "output" ? "-o,--output" : "--" + option.name;
  CLI::Option* declared = nullptr;
  if (bool* const* flag = std::get_if<bool*>(&option.field)) {
    declared = parser.add_flag(spelling, **flag, option.help);
  } else if (auto* const* integer = std::get_if<std::int64_t*>(&option.field)) {
    declared = parser.add_option(spelling, **integer, option.help);
  } else if (auto* const* real = std::get_if<std::optional<double>*>(&option.field)) {
    declared = parser.add_option(spelling, **real, option.help);
  } else if (auto* const* list = std::get_if<std::vector<std::string>*>(&option.field)) {
    declared = parser.add_option(spelling, **list, option.help)->allow_extra_args(positional);
  } else {
    declared = parser.add_option(spelling, *std::get<std::string*>(option.field), option.help);
  }
  declared->type_name(option.value_name);
  if (!option.value_name.empty()) {
    declared->check([](const std::string& text) { return text.empty() ? "it is empty; is a variable unset?" : ""; });
  }
  declared->required(std::find(command.required.begin(), command.required.end(), option.name) !=
                     command.required.end());
}

void declare_limits(CLI::App& parser) {
  for (const Option& limit : limit_options(limits())) {
    auto& field = *reinterpret_cast<std::uint64_t*>(std::get<std::int64_t*>(limit.field));
    parser.add_option("--" + limit.name, field, limit.help)->type_name("N")->group("Limits")->capture_default_str();
  }
}

// A command line that cannot be parsed is a run without a verdict too.
void withdraw_named_reports(const CLI::App& parser) {
  std::vector<std::string> reports, inputs;
  for (const CLI::App* command : parser.get_subcommands()) {
    for (const CLI::Option* option : command->get_options()) {
      const bool is_report = option->check_lname("json") || option->check_lname("junit") ||
                             option->check_lname("html") || option->check_lname("markdown");
      for (const std::string& path : option->results()) (is_report ? reports : inputs).push_back(path);
    }
  }
  withdraw_reports(reports, inputs);
}

}  // namespace

ExitStatus dispatch(const std::vector<Command>& commands, int argc, char** argv) {
  CLI::App parser("Converts PyTorch exports to Circle, runs both, and says whether they compute the same.", "circlet");
  parser.set_version_flag("--version", "circlet " + std::string(version()));
  parser.footer("Exit status: 0 done or equivalent, 1 different or a regression, 2 no verdict.");
  parser.require_subcommand(0, 1);
  for (const Command& command : commands) {
    CLI::App& subparser = *parser.add_subcommand(command.name, command.summary);
    for (const Option& argument : command.arguments) declare(subparser, command, argument, true);
    for (const Option& option : command.options) declare(subparser, command, option, false);
    declare_limits(subparser);
  }
  try {
    parser.parse(argc, argv);
  } catch (const CLI::Success& request) {
    parser.exit(request);
    return kDone;
  } catch (const CLI::Error& error) {
    withdraw_named_reports(parser);
    throw Error(ErrorKind::BadInput, error.what(), "Add --help to see what the command takes.");
  }
  for (const Command& command : commands) {
    if (parser.got_subcommand(command.name)) return command.run();
  }
  std::cerr << parser.help();
  return kNoVerdict;
}

}  // namespace circlet::cli
