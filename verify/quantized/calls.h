#pragma once

#include "runtime/core/error.h"
#include "runtime/exec/replanner.h"
#include "verify/boundary.h"

// Calls both models on samples as their users would: whole, on the fast kernels, and each with a state of its own, so
// that an error which only gathers over the calls shows.
namespace circlet::verify {

// Starts over at each call, and hands every sample in turn to its argument.
using Samples = std::function<void(const std::function<void(const GivenInputs&)>&)>;

// A model that keeps its plan from one call to the next.
class Caller {
 public:
  Caller(const Subject& subject, Parallel& parallel)
      : model_(subject.model), executions_(subject.model, subject.kernels, subject.planner, {.parallel = &parallel}) {}

  const Model& model() const { return model_; }
  // From all of the entry graph's inputs to all of its outputs, as they are stored. They are the caller's to keep.
  std::vector<Tensor> call(const std::vector<Tensor>& inputs);

 private:
  const Model& model_;
  Replanner executions_;
};

struct Calls {
  std::vector<OutputAccuracy> outputs;
  std::size_t samples = 0;
  std::vector<std::string> with_nans;  // the names of the samples that were left out
  std::optional<Error> failure;        // the candidate's first, on a sample for which the source has a result
};

// A model with state takes the samples in a row and, unless `only_in_a_row`, each from its first state too. Each metric
// is then the worse of the two. A call that the source fails is left out, and a row starts over after it.
Calls measure_calls(Caller& source, Caller& candidate, const Boundary& boundary, const Samples& samples,
                    bool only_in_a_row);

bool holds_nan(const GivenInputs& sample);
// The user's inputs, followed by the first content of each buffer.
std::vector<Tensor> with_first_state(const Model& model, std::vector<Tensor> user_inputs);

// For a model with state: gives each fault that shows on a given sample the number of that call.
void number_calls(const Samples& samples, Report& report);

}  // namespace circlet::verify
