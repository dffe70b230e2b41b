#include "verify/device/checks.h"

#include "runtime/core/error.h"
#include "verify/device/float16.h"
#include "verify/device/runtime_check.h"

namespace circlet::verify {

void check_for_devices(const Subject& source, const Subject& candidate, const Boundary& boundary,
                       const OperatorBlame& by_values, const Settings& settings, Report& report) {
  if (!settings.in_float16 && settings.device == nullptr) return;
  require(candidate.model.dialect == Dialect::Circle, "{} needs a Circle or TFLite candidate",
          settings.in_float16 ? "--precision float16" : "--runner");
  const Comparison comparison{source, candidate, boundary, settings, {source.model, candidate.model, by_values}};
  if (settings.in_float16) check_in_float16(comparison, report);
  if (settings.device != nullptr) check_on_runtime(comparison, report);
}

}  // namespace circlet::verify
