#pragma once

#include <optional>

#include "verify/compare/allowance.h"
#include "verify/match/pairing.h"
#include "verify/part.h"
#include "verify/probe/probe.h"

namespace circlet::verify {

// One float32 result against the source's in float64.
struct OutputVerdict {
  enum class Kind { WithinNoise, Overflowed, Flipped, Beyond };

  Kind kind = Kind::WithinNoise;
  Score score;
  double relative_error = 0;  // infinite where only one of the two is finite
};

// Judges results of a float32 run, ours or a device's, against the float32 noise of the source on one probe. The noise
// is measured as far as a verdict needs it, and kept.
class Float32Judge {
 public:
  Float32Judge(const Side& source, const Probe& probe, const std::vector<Tensor>& source_outputs)
      : source_(source), probe_(probe), expected_(source_outputs) {}

  // `actual` has the layout of the source's output. An error within `share` of its largest elements needs no rerun.
  OutputVerdict judge(std::size_t output, const Tensor& actual, double share = 0);

 private:
  const std::vector<Tensor>& rerun(std::uint64_t round);

  const Side& source_;
  const Probe& probe_;
  const std::vector<Tensor>& expected_;
  std::optional<Part> whole_;
  std::vector<std::vector<Tensor>> reruns_;
};

// The `--outputs` check. `quantized_outputs` are the candidate's own where it is quantized: its error is then the
// noise.
void check_device_outputs(const Graphs& graphs, const Model& candidate, const Probe& probe, Float32Judge& judge,
                          const std::vector<Tensor>& source_outputs, const std::vector<Tensor>& quantized_outputs,
                          const Settings& settings, Report& report);

}  // namespace circlet::verify
