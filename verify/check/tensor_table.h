#pragma once

#include <map>

#include "verify/check/judge.h"

namespace circlet::verify {

// What came of comparing a tensor.
enum class SiteStatus { Ok, Harmless, Unstable, Waived, Unexamined, Fault };

// The report's row for each tensor that both graphs compute, from the probe on which it fared worst.
class TensorTable {
 public:
  explicit TensorTable(const Graphs& graphs) : graphs_(graphs) {}

  void add(const Pair& site, const TensorType& type, const Judgement& judgement, SiteStatus status);
  // Leaves out the pairs that proved false.
  void move_into(Report& report, const Pairing& pairing);

 private:
  struct Entry {
    SiteStatus status = SiteStatus::Ok;
    TensorRow row;
  };

  const Graphs& graphs_;
  std::map<std::pair<std::size_t, std::pair<ValueId, ValueId>>, Entry> entries_;  // in the source's order
};

}  // namespace circlet::verify
