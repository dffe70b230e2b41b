#pragma once

#include <optional>

#include "verify/quantized/twin.h"
#include "verify/side.h"

namespace circlet::verify {

// Both models as the segments see them: opened, and a quantized candidate as its float twin.
class Sides {
 public:
  Sides(const Subject& source, const Subject& candidate, Parallel& parallel);

  const Side& source() const { return source_side_; }
  const Side& candidate() const { return candidate_side_; }
  const Model& stored_candidate() const { return stored_.model; }  // opened, with its grids
  const FloatTwin* twin() const { return twin_ ? &*twin_ : nullptr; }

 private:
  std::optional<FloatTwin> twin_;
  std::optional<Model> lifted_source_;
  OpenedModel source_, stored_;
  std::optional<OpenedModel> opened_twin_;
  Side source_side_, candidate_side_;
};

}  // namespace circlet::verify
