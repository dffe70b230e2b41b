#pragma once

#include <optional>

#include "verify/check/walk.h"

namespace circlet::verify {

// The source's reference against the candidate's, both in float64, segment by segment. A failure blames the converter.
class ConversionCheck {
 public:
  // `stored_candidate` is the candidate's side with its grids, where that is a float twin.
  ConversionCheck(const Graphs& graphs, const Model& stored_candidate, bool is_small, const Settings& settings,
                  Report& report);

  // The first probe also pairs the tensors. Throws SourceFailure.
  Walk::Result examine(const Probe& probe, Walk::Goal goal);
  // Looks for a segment that loses precision on the way to these outputs of the boundary, and returns whether it
  // failed.
  bool examine_precision(const Probe& probe, const std::vector<std::size_t>& outputs);
  // Restarts could hide differences that are each too small to see. This looks for those at one of the boundary's
  // outputs, and returns whether it failed.
  bool examine_whole(const Probe& probe, std::size_t output);
  // Reports an output that misses the user's own tolerance.
  void fail_output(const Probe& probe, std::size_t output, const Outcome& outcome);

  bool has_faults() const;
  bool has_unreached_faults() const;
  // Moves the findings and the evidence into the report.
  void finish();

  Pairing pairing() const { return examination_ ? examination_->segments.pairing() : Pairing(); }
  // The source's nodes that an operator of the candidate's file stands for.
  std::vector<Origin> blame_operator(std::size_t position) const;

 private:
  Walk::Result refuse_inputs(const Probe& probe, const Error& error);
  void note_branches(const Probe& probe);

  const Graphs& graphs_;
  const Model& stored_candidate_;
  bool is_small_;
  const Settings& settings_;
  Report& report_;
  bool asserts_ = false;  // the source has checks on values, which no segment holds
  std::optional<Examination> examination_;
  std::map<std::size_t, std::set<bool>> arms_taken_;  // on the user's inputs, by the node that chooses
};

// The source's outputs, as reals. Throws SourceFailure.
std::vector<Tensor> run_source(const Side& source, const Probe& probe);

}  // namespace circlet::verify
