#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/option.h"
#include "commands/quantize.h"
#include "runtime/core/files.h"
#include "runtime/ir/graph.h"
#include "runtime/ir/targets.h"

namespace circlet {

// How to convert. `verify` takes the same settings.
struct ConvertSettings {
  std::string target;
  bool strip = false;
  QuantizeSettings quantization;
  std::string signature;  // empty for all

  Options options();
  Options options_for_verify();  // without those that `verify` has its own of
  std::optional<Target> parsed_target() const;
};

// Writes the Circle file for `source`, and returns what the user should know about it.
std::vector<std::string> convert_model(const Model& source, const ConvertSettings& settings, Sink& sink,
                                       const Progress& progress = {});
std::vector<std::string> convert_file(const std::string& source, const std::string& output,
                                      const ConvertSettings& settings, const Progress& progress = {});

}  // namespace circlet
