#pragma once

#include "runtime/exec/execution.h"
#include "verify/random.h"

namespace circlet::verify {

// What a rerun imitates.
enum class Imitation {
  Conversion,  // a right converter: it rounds folded constants, and may rearrange each operator's arithmetic
  Float32,     // a right runtime: it also adds up every sum in float32
};

// Moves the operands and results of each operator that rounds, by up to one rounding times `gain`.
// Scalar arguments stay, and so do the operands of exact operators: moving either would hide `>=` turned into `>`.
class Jitter : public Observer {
 public:
  // Two with the same seed and opposite gains move every element in opposite directions.
  Jitter(Imitation imitation, std::uint64_t seed, double gain = 1)
      : imitation_(imitation), random_(seed), gain_(gain) {}

  std::optional<std::vector<Tensor>> before_node(const Graph& graph, const Node& node, const Kernel& kernel,
                                                 std::vector<Tensor>& inputs) override;
  void after_node(const Call& call, const Kernel& kernel, std::vector<Tensor>& results) override;

  // Whether the coming node reads constants alone, so that a converter would fold it in float32.
  void expect_constant(bool constant) { constant_ = constant; }

  // A copy with each element moved by up to `roundings` times its own rounding.
  Tensor moved(const Tensor& tensor, double roundings = 1);
  // A copy with each element moved by up to half the step of its channel.
  Tensor moved_within(const Tensor& tensor, const Tensor& steps);

 private:
  Imitation imitation_;
  Random random_;
  double gain_;
  bool constant_ = false;
};

}  // namespace circlet::verify
