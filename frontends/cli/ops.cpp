#include "commands/ops.h"

#include <memory>

#include "commands/convert.h"
#include "frontends/cli/command.h"
#include "frontends/cli/terminal.h"

namespace circlet::cli {

Command ops_command() {
  struct Fields {
    std::string dialect;
    ConvertSettings conversion;
  };
  const auto fields = std::make_shared<Fields>();
  return {
      .name = "ops",
      .summary = "List the operators that run and convert, and which runtimes have them",
      .options = {{"dialect", dialect_names("|"), "List only this dialect", &fields->dialect},
                  {"target", "luci|onert|litert", "Show the types that this runtime takes",
                   &fields->conversion.target}},
      .run =
          [fields] {
            print(describe_operators(fields->dialect, fields->conversion.parsed_target()));
            return kDone;
          },
  };
}

}  // namespace circlet::cli
