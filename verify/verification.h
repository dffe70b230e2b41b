#pragma once

#include <optional>

#include "verify/check/branches.h"
#include "verify/check/conversion.h"
#include "verify/check/coverage.h"
#include "verify/check/float32.h"
#include "verify/check/kernels.h"
#include "verify/quantized/explain.h"
#include "verify/quantized/twin.h"

namespace circlet::verify {

struct GraphsRun {
  std::set<std::size_t> source, candidate;
};

// Every check that needs inputs, on one probe after another.
class Verification {
 public:
  Verification(const Subject& source, const Subject& candidate, const Boundary& boundary, const Settings& settings,
               Report& report);

  const Side& source() const { return source_side_; }
  const Model& candidate() const { return candidate_.model; }
  // Small enough that more probes, and every check on each, cost nothing that a user would notice.
  bool is_small() const { return is_small_; }
  bool saw_nans() const { return coverage_.saw_nans(); }

  GraphsRun graphs_run() const { return {source_branches_.graphs_run(), candidate_branches_.graphs_run()}; }

  struct Outcome {
    bool failed = false;
    std::vector<Tensor> source_outputs;
  };
  Outcome check(const Probe& probe);  // throws SourceFailure
  void conclude();
  std::vector<Origin> blame_operator(std::size_t node) const { return conversion_.blame_operator(node); }

 private:
  ConversionCheck::Outcome check_conversion(const Probe& probe);
  // Returns whether an output lies beyond the noise of float32.
  bool check_end_to_end(const Probe& probe, Float32Judge& judge, const std::vector<Tensor>& expected,
                        const std::vector<OutputLink>& links, const std::optional<std::vector<Tensor>>& actual);

  const Subject& source_;
  const Subject& candidate_;
  const Settings& settings_;
  Report& report_;
  std::optional<FloatTwin> twin_;
  KernelTable judged_kernels_;  // the candidate's, where it has no twin
  Side source_side_, candidate_side_;
  Graphs graphs_;
  bool is_small_;
  ConversionCheck conversion_;
  Coverage coverage_;
  BranchWatch source_branches_, candidate_branches_;
  std::optional<GivenInputs> typical_;  // on which to measure the accuracy, if the user gives no samples
  std::optional<FastRun> fast_source_, fast_candidate_;
  std::vector<double> relative_noise_;  // of each of the source's outputs in float32, on the probes so far
  std::size_t checked_ = 0;
  std::optional<Probe> first_failing_;
};

}  // namespace circlet::verify
