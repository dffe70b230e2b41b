#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/convert.h"
#include "commands/kernel_set.h"
#include "commands/paths.h"
#include "commands/reproducer.h"
#include "runtime/io/arrays/arrays.h"
#include "verify/report.h"

namespace circlet {

struct VerifySettings {
  std::vector<std::string> inputs;
  std::string outputs;
  std::int64_t seed = 0;
  std::vector<std::string> ranges;
  std::optional<double> atol, rtol;
  std::vector<std::string> waivers, limits;
  bool nhwc_inputs = false, nhwc_outputs = false, fixed_batch = false;
  std::vector<std::string> kept_outputs, renamed;
  bool single_call = false;
  std::string runner, precision;
  std::optional<double> runner_timeout;
  std::int64_t threads = 0;
  std::string json, html, junit, reproducer;
  ConvertSettings conversion;

  // For callers that hold their inputs in memory; used after the files in `inputs`.
  std::vector<std::vector<NamedArray>> input_arrays;
  std::shared_ptr<const KernelSet> kernel_set = KernelSet::builtin();
  // For callers that go on to measure an equivalent pair, while both files are open.
  std::function<void(const ModelFile& source, const ModelFile& candidate, const verify::Settings&)> if_equivalent;

  Options options();
  Paths paths(const std::string& source, const std::string& candidate) const;
};

// Without a candidate, converts the source and checks the bytes that `convert` would write. Writes the reports and the
// reproducer that the settings name.
verify::Report verify_files(const std::string& source, const std::string& candidate, const VerifySettings& settings,
                            const Progress& progress = {});

}  // namespace circlet
