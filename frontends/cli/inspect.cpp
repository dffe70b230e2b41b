#include "commands/inspect.h"

#include <memory>

#include "commands/load.h"
#include "commands/paths.h"
#include "frontends/cli/command.h"
#include "frontends/cli/terminal.h"

namespace circlet::cli {

Command inspect_command() {
  struct Fields {
    std::string model, json, state;
    bool summary = false;
  };
  const auto fields = std::make_shared<Fields>();
  return {
      .name = "inspect",
      .summary = "Show a model's inputs, outputs and nodes, and where each node came from",
      .arguments = {{"model", "FILE", "A .pt2, .onnx, .circle or .tflite file", &fields->model}},
      .options = {{"json", "FILE", "Also write it all as JSON", &fields->json},
                  {"state", "FILE", "Write what to feed the state's inputs on the first call, as .npz", &fields->state},
                  {"summary", "", "Leave out the nodes", &fields->summary}},
      .required = {"model"},
      .run =
          [fields] {
            check_paths({.read = {fields->model}, .written = {fields->json, fields->state}});
            const Model model = load_model(fields->model);
            if (!fields->json.empty()) write_file(fields->json, describe_model_as_json(model));
            if (!fields->state.empty()) write_initial_state(model, fields->state);
            print(describe_model(model, !fields->summary));
            return kDone;
          },
  };
}

}  // namespace circlet::cli
