#pragma once

#include <set>

#include "verify/report.h"
#include "verify/side.h"

namespace circlet::verify {

// What the probes have exercised in the source, so that the report can say what they have not.
class Coverage final : public Observer {
 public:
  explicit Coverage(const Side& source);

  void after_node(const Call& call, const Kernel& kernel, std::vector<Tensor>& results) override;
  void add_outputs(const std::vector<Tensor>& outputs, bool compares_nans);
  bool saw_nans() const { return saw_nans_; }

  // Warns of constant outputs and branches never taken. Throws if some output was never compared at all.
  void conclude(Report& report) const;

 private:
  struct Output {
    Tensor first;
    bool varied = false, compared = false;
  };

  const Side& source_;
  std::vector<Output> outputs_;
  std::set<const Graph*> graphs_run_;
  std::size_t calls_ = 0;
  bool saw_nans_ = false;
};

}  // namespace circlet::verify
