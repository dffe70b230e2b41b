#include "commands/convert.h"

#include <memory>

#include "frontends/cli/command.h"
#include "frontends/cli/terminal.h"

namespace circlet::cli {

Command convert_command() {
  struct Fields {
    std::string source, output;
    ConvertSettings settings;
  };
  const auto fields = std::make_shared<Fields>();
  Command command{
      .name = "convert",
      .summary = "Convert a PyTorch export to Circle",
      .arguments = {{"source", "FILE", "The .pt2 or .onnx file", &fields->source}},
      .options = {{"output", "FILE", "The Circle file to write", &fields->output}},
      .required = {"source", "output"},
  };
  command.add(fields->settings.options());
  command.run = [fields] {
    const auto notes = convert_file(fields->source, fields->output, fields->settings, ProgressLine().reporter());
    print_notes(notes);
    return kDone;
  };
  return command;
}

}  // namespace circlet::cli
