#pragma once

#include <functional>
#include <vector>

#include "verify/compare/deviation.h"
#include "verify/thresholds.h"

namespace circlet::verify {

// Whose size an element's noise follows.
enum class Noise {
  Own,         // an elementwise result's: its own
  Neighbours,  // a sum's, which may cancel: also that of its row and channel
  Tensor,      // a tuned kernel's, whose stated bound is relative to the largest elements
};

// How one tensor is held against another.
struct Standard {
  Noise noise = Noise::Own;
  double allowance = kConversionAllowance;  // times the noise
  double roundings = 1;                     // the least noise
  double slack = 0;                         // what a grid accounts for
  Nans nans = Nans::Unchecked;

  // How far a rerun must move things for kRerunMargin to give the allowance.
  double rerun_gain() const { return allowance / kRerunMargin; }
};

// A result, and what a disturbed run made of it. Without `moved` the run had no result, and says nothing.
struct Rerun {
  Tensor plain, moved;
};
// Gives the reruns of one round, and none once there is no more to learn.
using Reruns = std::function<std::vector<Rerun>(std::uint64_t round)>;

struct Judgement {
  Score score;                        // of the element that is furthest off for its noise
  std::vector<std::int64_t> failing;  // the elements beyond their allowance
  Tensor allowed;                     // for each element; undefined where no rerun was needed
  bool flipped = false;               // some element is far off, but rounding moves it as far

  bool differs() const { return !failing.empty(); }
};

// Gives each element an allowance of its own. Reruns widen it only as far as the verdict needs.
Judgement judge(const Tensor& expected, const Tensor& actual, const Standard& standard, const Reruns& reruns = {});

// The root mean square of the elements that are no sentinels; 1 if all those are zero.
double typical_size(const Tensor& tensor);

}  // namespace circlet::verify
