#pragma once

#include <vector>

#include "verify/compare/deviation.h"
#include "verify/compare/jitter.h"
#include "verify/side.h"

namespace circlet::verify {

// A difference of more than this many times the noise is a fault.
inline constexpr double kConversionAllowance = 5;
inline constexpr double kFloat32Allowance = 8;

struct NoiseQuery {
  Imitation imitation = Imitation::Conversion;
  std::vector<ValueId> wanted;    // each as it is when made
  bool wants_outputs = false;     // and after those, the graph's outputs as they are at the end
  std::vector<ValueId> restarts;  // where the reruns take the plain run's values again
  std::uint64_t seed = 0;
  std::size_t reruns = 4;
};

// How far rounding alone moves each value: the largest change in any element, over the reruns. Steps are held at the
// plain run's results, so that one flip does not pass for the noise of a whole tensor.
std::vector<ByClass> measure_noise(const Side& side, const std::vector<Tensor>& inputs, const NoiseQuery& query);

// For each element of each value, how far it moves once steps may flip and the noise is `allowance` times as large.
std::vector<Tensor> measure_jumps(const Side& side, const std::vector<Tensor>& inputs, const NoiseQuery& query,
                                  double allowance);

struct Flips {
  bool explain_all = false;  // of the elements that are off by more than is allowed
  Tensor undone;             // the actual tensor, with the expected value wherever a flip explains the difference
};

// A flip explains an element that it moves about as far as the element is off.
Flips find_flips(const Tensor& expected, const Tensor& actual, const Tensor& jumps, const ByClass& allowed, Nans nans);

}  // namespace circlet::verify
