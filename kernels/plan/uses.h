#pragma once

#include "kernels/plan/program.h"

namespace circlet::plan {

// Which operation makes each value, and which read it, when this was built. Operations are positions in the program.
class Uses {
 public:
  static constexpr std::size_t kNone = SIZE_MAX;

  explicit Uses(const Program& program);

  std::size_t producer(ValueId id) const { return producers_[static_cast<std::size_t>(id)]; }
  // Once for each operand that names the value, and kNone if it is wanted for itself, as an output is.
  const std::vector<std::size_t>& readers(ValueId id) const { return readers_[static_cast<std::size_t>(id)]; }

 private:
  std::vector<std::size_t> producers_;
  std::vector<std::vector<std::size_t>> readers_;
};

}  // namespace circlet::plan
