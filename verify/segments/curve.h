#pragma once

#include "verify/segments/segment_run.h"

namespace circlet::verify {

// Gathers a function of one number from the trials of a swept segment, for the report to draw.
class CurveTracer {
 public:
  explicit CurveTracer(double typical) : width_(std::max(8.0, 4 * typical)) {}

  void add(const Tensor& entry, const Outcome& outcome);
  std::vector<CurvePoint> points() const;

 private:
  double width_;  // of the part that is drawn; it reaches past the nearest point that differs
  std::vector<CurvePoint> all_;
};

}  // namespace circlet::verify
