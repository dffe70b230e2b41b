#pragma once

#include "verify/bounds/bounds.h"
#include "verify/check/faults.h"
#include "verify/check/ledger.h"
#include "verify/probe/probe.h"
#include "verify/segments/widening.h"

namespace circlet::verify {

class Injection;

// What lasts from one probe to the next.
struct Examination {
  Examination(const Graphs& graphs, const Pairing& pairing, const Settings& given_settings)
      : settings(given_settings), segments(graphs, pairing), ledger(segments), typical(segments.size()) {}

  const Settings& settings;
  Segments segments;
  Ledger ledger;
  std::vector<double> typical;  // each site's size on the first probe
  std::set<Site> before_loss;   // those that lead to an output whose precision is in doubt
  const Model* stored_candidate =
      nullptr;  // opened like the candidate, and with its grids: what a reproducer is cut from
};

// One probe's way through the segments. Each runs on the source's values, so every error is local, and then on
// injected ones.
class Walk {
 public:
  enum class Goal { Conversion, ConversionOnProbe, Precision };

  // Throws BadInput if the candidate does not take the probe.
  Walk(Examination& examination, const Probe& probe, Goal goal);

  struct Result {
    std::vector<Tensor> source_outputs;  // as reals; undefined where the candidate has no such output
    bool failed = false;
    bool differs = false;  // by a fault, a waived change or a flipped step
    std::vector<Warning> warnings;
  };
  // Throws SourceFailure, and has then recorded no fault.
  Result run();

 private:
  enum class Verdict { Agrees, Undefined, Joined, Wrong };

  struct Found {
    Site site;
    Finding finding;
    Outcome outcome;
  };

  void visit(Site site);
  void inject(Site site, SegmentRun& run);
  std::optional<Error> untaken_arm(const SegmentRun& run);
  // Returns whether the trials have settled the segment; without bounds, that none differed.
  bool run_trials(Site site, SegmentRun& run, bool is_bounded);
  Verdict pursue_injected(Site site, SegmentRun& run, Injection& injection, const Holdings& trial,
                          const Outcome& outcome);
  // With `roots`, the values were injected there.
  Verdict pursue(const Difference& difference, const std::vector<Site>* roots);
  void record(const Difference& difference, Finding finding, const std::vector<Site>* roots);
  BoundsFinder& bounds();

  Examination& examination_;
  Segments& segments_;
  Ledger& ledger_;
  const Probe& probe_;
  Goal goal_;
  Values values_;
  std::vector<Shape> sizes_;
  Holdings holdings_;
  std::optional<BoundsFinder> bounds_;
  std::vector<Found> found_;
  Result result_;
  bool is_settled_ = false;  // some fault has decided the verdict
};

}  // namespace circlet::verify
