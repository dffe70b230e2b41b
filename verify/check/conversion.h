#pragma once

#include <map>
#include <optional>

#include "verify/check/tensor_table.h"
#include "verify/match/matcher.h"

namespace circlet::verify {

// Where a fault shows, for cutting a reproducer.
struct FaultSite {
  Pairing pairing;
  std::size_t site = 0;
  Probe probe;
};

// The ATen reference against the Circle reference, both in float64. A failure blames the converter.
class ConversionCheck {
 public:
  ConversionCheck(const Graphs& graphs, const Settings& settings, Report& report);

  struct Outcome {
    std::vector<Tensor> source_outputs;
    bool failed = false;
    bool differs = false;  // by a fault, a waived change or a flipped step
  };
  // The first probe also pairs the tensors. Throws SourceFailure.
  Outcome examine(const Probe& probe, Observers observers = {});
  // Restarts could hide differences that are each too small to see. This looks for those, and returns whether it
  // failed.
  bool examine_without_restarts(const Probe& probe);
  // Reports an output that misses the user's own tolerance.
  void fail_output(const Probe& probe, std::size_t output, const Tensor& expected, const Tensor& actual,
                   const Score& score);

  // Moves the faults into the report, in the source's order, and returns where the first one shows.
  std::optional<FaultSite> finish();

  const Pairing& pairing() const { return pairing_; }
  // The source's nodes that an operator of the candidate stands for.
  std::vector<Origin> blame_operator(std::size_t node) const;

 private:
  using Key = std::pair<ValueId, ValueId>;
  struct Fault {
    Finding finding;
    std::size_t position;  // of its source group's first varying node
    FaultSite where;
  };
  struct Examination;

  // Each returns false if it changed the pairing, which calls for a new pass.
  bool examine_pass(Examination& examination);
  bool examine_site(Examination& examination, std::size_t site);
  bool examine_failure(Examination& examination);
  bool tries_split(Examination& examination, std::size_t site, bool site_is_far);

  Finding describe(const Probe& probe, std::size_t site, const Comparison& comparison, const Score& score) const;
  std::string suggest_flag(const Pass& pass, std::size_t site) const;
  SiteStatus record(Finding finding, const Probe& probe, std::size_t site);
  void tabulate(const Examination& examination);

  const Graphs& graphs_;
  const Settings& settings_;
  Report& report_;
  Pairing pairing_;
  bool paired_ = false;
  int rematches_left_ = 12;
  std::map<Key, Fault> faults_;
  TensorTable table_;
};

}  // namespace circlet::verify
