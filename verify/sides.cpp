#include "verify/sides.h"

#include "verify/quantized/source_grids.h"

namespace circlet::verify {
namespace {

// A source that rounds to grids of its own is held against the integers themselves; any other against their twin.
std::optional<FloatTwin> twin_for(const Subject& source, const Subject& candidate) {
  if (!is_rounded(candidate.model, source.model) || quantizes_activations(source.model)) return std::nullopt;
  return FloatTwin(candidate.model, candidate.kernels);
}

}  // namespace

Sides::Sides(const Subject& source, const Subject& candidate, const WeightCheck& weights, Parallel& parallel)
    : twin_(twin_for(source, candidate)),
      unrounded_twin_(twin_ ? std::optional(twin_->with_weights(weights.unrounded)) : std::nullopt),
      lifted_source_(without_lone_grids(source.model, candidate.model)),
      source_(lifted_source_ ? *lifted_source_ : source.model, source.kernels, twin_.has_value()),
      stored_(candidate.model, kernels_to_judge(source.model, candidate.kernels), twin_.has_value()),
      opened_twin_(twin_ ? std::optional<OpenedModel>(std::in_place, *unrounded_twin_, twin_->kernels, true)
                         : std::nullopt),
      source_side_(source_, parallel),
      candidate_side_(opened_twin_ ? *opened_twin_ : stored_, parallel, twin_ ? &stored_.model.entry() : nullptr) {}

}  // namespace circlet::verify
