#pragma once

#include "runtime/exec/kernel.h"
#include "verify/random.h"

namespace circlet::verify {

// Disturbs a run as rounding would: it moves the operands and results of each operator that rounds by up to `gain`
// roundings. Scalar arguments stay, and so do the operands of exact operators and numbers with few digits, such as
// halves. Moving any of those would hide `>=` turned into `>`.
class Jitter {
 public:
  struct Settings {
    std::uint64_t seed = 0;
    double gain = 1;      // its sign reverses every move
    double coarsest = 1;  // no rounding counts as larger than this, so a candidate gains nothing from a narrow type
    bool sums_in_float32 = false;  // a runtime does, and so does a converter where it multiplies constants out
  };

  explicit Jitter(const Settings& settings) : settings_(settings), random_(settings.seed) {}

  void move_operands(const Graph& graph, const Node& node, const Traits& traits, std::vector<Tensor>& inputs);
  // A converter folds a node that `is_constant`, in float32.
  void move_results(const Call& call, const Traits& traits, bool is_constant, std::vector<Tensor>& results);

  const Settings& settings() const { return settings_; }
  // A copy with each element moved, either way, by between a half and the whole of its distance.
  Tensor moved_by(const Tensor& tensor, const Tensor& distances, double share = 1);

 private:
  // `least` is the size below which an element's rounding no longer shrinks with it.
  Tensor moved(const Tensor& tensor, double roundings, double least = 0, bool spares_short = true);
  Tensor stepped(const Tensor& integers);

  Settings settings_;
  Random random_;
};

}  // namespace circlet::verify
