#pragma once

#include "verify/report.h"
#include "verify/side.h"

namespace circlet::verify {

// What the probes have made of the source's outputs, so that the report can say what went untested.
class Coverage {
 public:
  explicit Coverage(const Side& source);

  void add_outputs(const std::vector<Tensor>& outputs);  // undefined where the candidate has no such output
  bool saw_nans() const { return saw_nans_; }

  // Warns of constant outputs. Throws if some output was never anything but NaN; on the user's own inputs, if all
  // were.
  void conclude(bool inputs_are_given, Report& report) const;

 private:
  struct Output {
    Tensor first;
    bool is_kept = false, varied = false, compared = false;
  };

  const Side& source_;
  std::vector<Output> outputs_;

  std::size_t calls_ = 0;
  bool saw_nans_ = false;
};

}  // namespace circlet::verify
