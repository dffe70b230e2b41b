#pragma once

#include <optional>

#include "verify/device/jobs.h"

// Finds what a runtime fails on in few starts.
namespace circlet::verify {

using Start = std::function<DeviceAnswer(const DeviceJob&)>;

// Runs pieces side by side, and bisects where the runtime fails on them. It remembers which operators have failed.
class Bisection {
 public:
  struct Events {
    std::function<void(const Piece&, std::span<const Tensor>)> ran;
    std::function<void(const Piece&, const DeviceAnswer&)> failed;  // when it was run alone
    std::function<void(const Piece&)> left_out;                     // its operator has failed often enough
  };

  explicit Bisection(Start start) : start_(std::move(start)) {}

  void examine(const std::vector<Piece>& pieces, const Events& events);

 private:
  using Group = std::vector<const Piece*>;

  DeviceAnswer run(const Group& group, const Events& events);
  Group sift(Group group, const Events& events);
  bool gives_up(const Group& group) const;

  Start start_;
  std::map<std::string, std::size_t> starts_since_failure_;  // by operator
};

// Tries ever fewer of `nodes`, going on from each set for which `shows` holds. It takes some twenty tries.
void shrink(std::vector<std::size_t> nodes, const std::function<bool(const std::vector<std::size_t>&)>& shows);

}  // namespace circlet::verify
