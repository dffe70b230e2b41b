#pragma once

#include "verify/report.h"
#include "verify/side.h"

namespace circlet::verify {

// What the probes have made of the source's outputs, so that the report can say what went untested.
class Coverage {
 public:
  explicit Coverage(const Side& source);

  void add_outputs(const std::vector<Tensor>& outputs, bool compares_nans);
  bool saw_nans() const { return saw_nans_; }

  // Warns of constant outputs. Throws if some output was never compared at all.
  void conclude(Report& report) const;

 private:
  struct Output {
    Tensor first;
    bool varied = false, compared = false;
  };

  const Side& source_;
  std::vector<Output> outputs_;

  std::size_t calls_ = 0;
  bool saw_nans_ = false;
};

}  // namespace circlet::verify
