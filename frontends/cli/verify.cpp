#include "commands/verify.h"

#include <memory>

#include "frontends/cli/command.h"
#include "frontends/cli/terminal.h"
#include "verify/report/formats.h"

namespace circlet::cli {

Command verify_command() {
  struct Fields {
    std::string source, candidate;
    VerifySettings settings;
  };
  const auto fields = std::make_shared<Fields>();
  return {
      .name = "verify",
      .summary = "Say whether a Circle file computes what its source computes, and if not, which line is to blame",
      .arguments = {{"source", "FILE", "A .pt2 or .onnx file, or a Circle file before some pass", &fields->source},
                    {"candidate", "FILE", "The Circle file; by default, Circlet's own conversion", &fields->candidate}},
      .options = fields->settings.options(),
      .required = {"source"},
      .run =
          [fields] {
            const verify::Report report =
                verify_files(fields->source, fields->candidate, fields->settings, ProgressLine().reporter());
            print(verify::to_terminal(report, wants_colour()));
            return report.equivalent() ? kDone : kDifferent;
          },
  };
}

}  // namespace circlet::cli
