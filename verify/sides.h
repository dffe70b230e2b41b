#pragma once

#include <optional>

#include "verify/quantized/strays.h"
#include "verify/quantized/twin.h"
#include "verify/side.h"

namespace circlet::verify {

// Both models as the segments see them: opened, and a quantized candidate as its float twin. Weights that are known to
// be the source's, rounded, stand there unrounded: a right segment then agrees at once, and needs no reruns.
class Sides {
 public:
  Sides(const Subject& source, const Subject& candidate, const WeightCheck& weights, Parallel& parallel);

  const Side& source() const { return source_side_; }
  const Side& candidate() const { return candidate_side_; }
  const Model& stored_candidate() const { return stored_.model; }  // opened, with its grids
  const FloatTwin* twin() const { return twin_ ? &*twin_ : nullptr; }

 private:
  std::optional<FloatTwin> twin_;
  std::optional<Model> unrounded_twin_, lifted_source_;
  OpenedModel source_, stored_;
  std::optional<OpenedModel> opened_twin_;
  Side source_side_, candidate_side_;
};

}  // namespace circlet::verify
