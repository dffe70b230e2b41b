#include "verify/check/coverage.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "verify/compare/deviation.h"

namespace circlet::verify {

Coverage::Coverage(const Side& source) : source_(source), outputs_(source.model().user_output_count()) {}

void Coverage::add_outputs(const std::vector<Tensor>& outputs) {
  ++calls_;
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    if (!outputs[i].defined()) continue;
    Output& output = outputs_[i];
    output.is_kept = true;
    const std::int64_t nans = deviation(outputs[i], outputs[i], {}, Nans::Unchecked).unchecked;
    saw_nans_ = saw_nans_ || nans > 0;
    output.compared = output.compared || nans == 0 || nans < outputs[i].size();
    if (output.varied) continue;
    if (!output.first.defined()) output.first = outputs[i];
    output.varied = output.first.shape() != outputs[i].shape() ||
                    score(deviation(output.first, outputs[i], {}, Nans::MustMatch), {}).times_noise > 0;
    if (output.varied) output.first = Tensor();
  }
}

void Coverage::conclude(bool inputs_are_given, Report& report) const {
  const bool any_compared =
      std::any_of(outputs_.begin(), outputs_.end(), [](const Output& one) { return one.compared; });
  const Graph& graph = source_.graph();
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const std::string& name = graph.value(graph.outputs[i]).name;
    if (!outputs_[i].is_kept) continue;
    if (!(inputs_are_given ? any_compared : outputs_[i].compared) && report.equivalent()) {
      throw Error(ErrorKind::BadInput,
                  fmt::format("the source's output '{}' is NaN on every probe, so it was never compared", name),
                  "Give inputs in the model's domain with --inputs, or bound them with --range.")
          .in_file(source_.model().path);
    }
    if (outputs_[i].varied || calls_ < 2) continue;
    report.warn({"constant_output",
                 fmt::format("the output '{}' was the same on every probe, so little of it was tested", name),
                 {source_.origin_of_value(graph.outputs[i])}});
  }
}

}  // namespace circlet::verify
