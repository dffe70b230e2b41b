#pragma once

#include <optional>

#include "verify/device/jobs.h"
#include "verify/report.h"

namespace circlet::verify {

// How a runtime's results for a piece compare with the reference's.
struct Agreement {
  std::optional<std::size_t> wrong;  // the first result that is further off than any right runtime's
  std::optional<WorstElement> worst;
  std::optional<ErrorPicture> picture;
  double times_noise = 0;
  bool flipped = false;  // some element is far off, but rounding moves it as far
};

// A right runtime may order sums in any way, approximate functions, be a step off on a grid, round the data that meets
// small weights, and clamp an infinity. With `in_float16`, its roundings are those of half precision.
Agreement judge_fairly(const Piece& piece, std::span<const Tensor> outputs, const KernelTable& kernels,
                       const Settings& settings);

// By the user's own tolerance.
Agreement judge_by_tolerance(const Piece& piece, std::span<const Tensor> outputs, const Settings& settings);

}  // namespace circlet::verify
