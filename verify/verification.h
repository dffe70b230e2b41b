#pragma once

#include <optional>

#include "verify/check/conversion.h"
#include "verify/check/coverage.h"
#include "verify/check/float32.h"
#include "verify/check/kernels.h"
#include "verify/sides.h"

namespace circlet::verify {

// Every check that needs inputs, on one probe after another.
class Verification {
 public:
  Verification(const Subject& source, const Subject& candidate, const Boundary& boundary, const WeightCheck& weights,
               const Settings& settings, Report& report);

  const Side& source() const { return graphs_.source; }
  const Graphs& graphs() const { return graphs_; }
  // Small enough that more probes, and every check on each, cost nothing that a user would notice.
  bool is_small() const { return is_small_; }
  bool wants_every_probe() const { return is_small_ || has_tolerance() || conversion_.has_unreached_faults(); }
  bool saw_nans() const { return coverage_.saw_nans(); }

  struct Outcome {
    bool failed = false;
    std::vector<Tensor> source_outputs;
  };
  Outcome check(const Probe& probe);  // throws SourceFailure
  void conclude();
  std::vector<Origin> blame_operator(std::size_t node) const { return conversion_.blame_operator(node); }
  const std::vector<Tensor>& failing_inputs() const {
    return failing_inputs_;
  }  // the user's, of the first probe to fail

 private:
  bool has_tolerance() const { return settings_.atol || settings_.rtol; }
  Walk::Result check_by_tolerance(const Probe& probe);
  // The fast kernels, and what the candidate's outputs are worth in its declared types. Returns those outputs.
  std::optional<std::vector<Tensor>> check_in_float32(const Probe& probe, Float32Judge& judge, Walk::Result& result);
  void explain_cost();

  const Subject& source_;
  const Subject& candidate_;
  const Settings& settings_;
  Report& report_;
  Sides sides_;
  Graphs graphs_;
  bool is_small_, is_rounded_;
  ConversionCheck conversion_;
  Coverage coverage_;
  std::optional<GivenInputs> typical_;  // on which to measure the accuracy, if the user gives no samples
  std::optional<FastRun> fast_source_, fast_candidate_;
  std::size_t checked_ = 0, checked_fast_ = 0;
  bool has_failed_ = false;
  std::vector<Tensor> failing_inputs_;
};

}  // namespace circlet::verify
