#include "verify/report.h"

#include <algorithm>
#include <array>

namespace circlet::verify {

bool Report::failed(Check check) const {
  return std::any_of(faults.begin(), faults.end(), [&](const Finding& fault) { return fault.check == check; });
}

void Report::count(Check check, std::size_t compared, double times_noise) {
  auto entry =
      std::find_if(checks.begin(), checks.end(), [&](const CheckSummary& known) { return known.check >= check; });
  if (entry == checks.end() || entry->check != check) entry = checks.insert(entry, {.check = check});
  entry->compared += compared;
  entry->times_noise = std::max(entry->times_noise, times_noise);
}

void Report::warn(Warning warning) {
  const auto same = [&](const Warning& known) {
    return known.kind == warning.kind && known.source_nodes == warning.source_nodes &&
           (!warning.source_nodes.empty() || known.message == warning.message);
  };
  if (std::none_of(warnings.begin(), warnings.end(), same)) warnings.push_back(std::move(warning));
}

std::string_view check_name(Check check) {
  constexpr std::array kNames = {"boundary",  "conversion", "quantization", "kernels", "end_to_end",
                                 "precision", "device",     "accuracy",     "target"};
  return kNames.at(static_cast<std::size_t>(check));
}

std::string_view evidence_name(Evidence evidence) {
  constexpr std::array kNames = {"exact", "linear", "swept", "sampled"};
  return kNames.at(static_cast<std::size_t>(evidence));
}

}  // namespace circlet::verify
