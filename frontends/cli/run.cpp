#include "commands/run.h"

#include <memory>

#include "frontends/cli/command.h"
#include "frontends/cli/terminal.h"

namespace circlet::cli {

Command run_command() {
  struct Fields {
    std::string model, inputs, output;
    RunSettings settings;
    RunFiles files;
  };
  const auto fields = std::make_shared<Fields>();
  Command command{
      .name = "run",
      .summary = "Run a model and save its outputs",
      .arguments = {{"model", "FILE", "A .pt2, .onnx, .circle or .tflite file", &fields->model}},
      .options = {{"inputs", "FILE",
                   "An .npz file, a folder, HDF5, or raw files' prefix; by default, a .pt2 file's samples",
                   &fields->inputs},
                  {"output", "FILE", "The .npz file to write", &fields->output}},
      .required = {"model", "output"},
  };
  command.add(fields->settings.options());
  command.add(fields->files.options());
  command.run = [fields] {
    const auto notes = run_file(fields->model, fields->inputs, fields->output, fields->settings, fields->files,
                                ProgressLine().reporter());
    print_notes(notes);
    return kDone;
  };
  return command;
}

}  // namespace circlet::cli
