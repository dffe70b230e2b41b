#pragma once

#include <optional>

#include "verify/match/lockstep.h"

namespace circlet::verify {

// One float32 result against the source's in float64.
struct OutputVerdict {
  enum class Kind { WithinNoise, Overflowed, Flipped, Beyond };

  Kind kind = Kind::WithinNoise;
  Score score;
  double relative_error = 0;
};

// Judges results of a float32 run, ours or a device's, against the float32 noise of the source on one probe. The noise
// is measured as far as a verdict needs it, and kept.
class Float32Judge {
 public:
  Float32Judge(const Side& source, const Probe& probe, const std::vector<Tensor>& source_outputs)
      : source_(source), probe_(probe), expected_(source_outputs), noise_(source_outputs.size()) {}

  // `actual` has the layout of the source's output. `relative_noise` is what other probes have shown, if that may
  // serve.
  OutputVerdict judge(std::size_t output, const Tensor& actual, double relative_noise = 0);
  double relative_noise(std::size_t output) const;

 private:
  bool overflows();

  const Side& source_;
  const Probe& probe_;
  const std::vector<Tensor>& expected_;
  std::vector<ByClass> noise_;
  std::uint64_t reruns_ = 0;
  std::vector<Tensor> jumps_;
  std::optional<bool> overflows_;
};

// The `--outputs` check. `quantized_outputs` are the candidate's own where it is quantized: its error is then the
// noise.
void check_device_outputs(const Graphs& graphs, const Model& candidate, const Probe& probe, Float32Judge& judge,
                          const std::vector<Tensor>& source_outputs, const std::vector<Tensor>& quantized_outputs,
                          const Settings& settings, Report& report);

}  // namespace circlet::verify
