#pragma once

#include <map>

#include "verify/match/lockstep.h"

namespace circlet::verify {

// Measures what quantization costs, one sample at a time. It keeps sums, and no tensor.
class Explainer {
 public:
  // `graphs` holds the candidate's float twin, where it has one; `candidate` is the model as it is.
  Explainer(const Graphs& graphs, const Subject& candidate, Parallel& parallel);

  void add(const Probe& probe, const Pairing& pairing);
  // Puts the figures in the report, and a fault for each limit that they pass.
  void conclude(const AccuracyLimits& limits, Report& report) const;

 private:
  struct Layer {
    ValueId source = kNoValue;
    Power own, gathered;
    double clipped = 0, values = 0;
  };
  struct Output {
    OutputMetrics sums{};
    Power power;
    double samples = 0;
  };

  void measure_own_errors(const Probe& probe, const Pairing& pairing);
  Accuracy summary() const;

  const Graphs& graphs_;
  Side real_;
  KernelTable own_kernels_;
  Side own_;  // the twin, with the errors of the integer kernels' tables and series
  std::size_t samples_ = 0, left_out_ = 0;
  std::string first_left_out_;
  std::map<std::pair<std::size_t, ValueId>, Layer> layers_;  // by the candidate's node and value
  std::map<std::size_t, Output> outputs_;                    // by position in the source
};

}  // namespace circlet::verify
