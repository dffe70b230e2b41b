#pragma once

#include "runtime/core/error.h"
#include "verify/segments/segment_run.h"

namespace circlet::verify {

// What came of a segment, the worst last.
enum class SiteStatus { Ok, Unstable, Harmless, Waived, Fault };

// What is known of each segment, over all probes and trials.
class Ledger {
 public:
  struct Entry {
    SiteStatus status = SiteStatus::Ok;
    std::optional<TensorRow> row;  // from where it fared worst
    std::optional<Finding> finding;
    Evidence evidence = Evidence::Sampled;
    std::vector<CurvePoint> curve;
    std::optional<Error> unchecked;  // why there can be no verdict, if no fault is found
    bool is_injected = false;
    std::vector<Shape> excused_at;  // the input sizes at which bounds excused it; at others they may not
  };

  explicit Ledger(const Segments& segments) : segments_(segments), entries_(segments.size()) {}

  Entry& operator[](Site site) { return entries_[site]; }
  const std::vector<Entry>& entries() const { return entries_; }
  void note(Site site, const Outcome& outcome, SiteStatus status);

  // The findings in the source's order, one for each blamed node, and the tables of tensors and segments.
  void move_into(Report& report);

 private:
  void move_findings(Report& report);

  const Segments& segments_;
  std::vector<Entry> entries_;
};

}  // namespace circlet::verify
