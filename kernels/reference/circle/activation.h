#pragma once

#include <span>

#include "runtime/ir/graph.h"

namespace circlet::circle {

// A node's fused_activation_function.
class Activation {
 public:
  explicit Activation(const Node& node);

  bool is_none() const;
  bool is_clamp() const { return kind_ == Kind::Clamp; }
  double lowest() const { return lowest_; }
  double highest() const { return highest_; }

  void apply(std::span<double> values) const;
  // May write in place, so `result` must be the kernel's own.
  Tensor applied(Tensor result) const;

 private:
  enum class Kind { Clamp, Tanh, SignBit };

  Kind kind_ = Kind::Clamp;
  double lowest_, highest_;
};

}  // namespace circlet::circle
