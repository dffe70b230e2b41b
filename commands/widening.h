#pragma once

#include "commands/option.h"
#include "converter/quantize/shrinker.h"
#include "verify/quantized/calls.h"

namespace circlet {

struct AccuracyGoal {
  verify::AccuracyLimits limits;  // on the outputs; without one on db, the default holds
  verify::Samples samples;
  bool is_sequence = false;
};

// The shrinker's model, with as few layers widened as it takes to meet the goal. The notes give them as --layer flags.
// `plain` is the attempt with none widened. Throws if the goal cannot be met.
Shrinker::Attempt widen_to_goal(Shrinker& shrinker, Shrinker::Attempt plain, const AccuracyGoal& goal,
                                Parallel& parallel, const Progress& progress);

}  // namespace circlet
