#include "converter/quantize/calibration.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "kernels/reference/circle/circle_reference.h"
#include "runtime/core/error.h"
#include "runtime/exec/session.h"

namespace circlet {
namespace {

// Counts values in bins under 1% wide, whatever their magnitude, so that one pass and little memory suffice.
class Histogram {
 public:
  void add(const Tensor& tensor) {
    const Tensor floats = tensor.cast(DType::Float32);
    std::vector<std::uint64_t> counts(1U << 16U);
    for (const float value : floats.values<float>()) ++counts[std::bit_cast<std::uint32_t>(value) >> 16U];
    for (std::uint32_t bin = 0; bin < counts.size(); ++bin) {
      const auto outer_edge = std::bit_cast<float>(bin << 16U | 0xFFFFU);
      if (counts[bin] > 0 && !std::isnan(outer_edge)) by_outer_edge_[outer_edge] += counts[bin];
    }
    total_ += static_cast<double>(floats.size());
  }

  Range narrowed(const Range& whole, double percentile) const {
    const auto end_of = [&](auto bin, auto last) {
      for (double left_out = total_ * (1 - percentile / 100); bin != last; ++bin) {
        left_out -= static_cast<double>(bin->second);
        if (left_out < 0) return double{bin->first};
      }
      return 0.0;
    };
    const Range range{std::clamp(end_of(by_outer_edge_.begin(), by_outer_edge_.end()), whole.lowest, 0.0),
                      std::clamp(end_of(by_outer_edge_.rbegin(), by_outer_edge_.rend()), 0.0, whole.highest)};
    // A tensor that is nearly all zero has nothing but its outliers.
    return range.magnitude() > 0x1p-126 ? range : whole;
  }

 private:
  std::map<float, std::uint64_t> by_outer_edge_;
  double total_ = 0;
};

void require_finite(const Value& input, const Tensor& given) {
  if (!is_floating(given.dtype()) || std::isfinite(Range::of(given).magnitude())) return;
  std::int64_t position = 0;
  while (std::isfinite(given.real(position))) ++position;
  throw Error(ErrorKind::BadInput,
              fmt::format("element {} of the input '{}' is {}", position, input.name,
                          std::isnan(given.real(position)) ? "NaN" : "infinite"),
              "Calibration needs finite values. Mend this sample or leave it out.");
}

}  // namespace

Range Range::of(const Tensor& tensor) {
  const Tensor plain = tensor.stored_as() == DType::Float32 ? tensor.contiguous() : tensor.cast(DType::Float64);
  Range range;
  const auto scan = [&](auto values) {
    for (const double value : values) {
      if (std::isnan(value)) range = {-HUGE_VAL, HUGE_VAL};
      range = {std::min(range.lowest, value), std::max(range.highest, value)};
    }
  };
  plain.stored_as() == DType::Float32 ? scan(plain.values<float>()) : scan(plain.values<double>());
  return range;
}

void Range::include(const Range& other) { *this = {std::min(lowest, other.lowest), std::max(highest, other.highest)}; }

double Range::magnitude() const { return std::max(-lowest, highest); }

std::vector<Range> calibrate(const Model& model, const CalibrationSet& samples, std::optional<double> percentile,
                             Parallel& parallel) {
  require(!samples.names.empty(), "the calibration set is empty");
  const Graph& graph = model.entry();
  std::vector<Range> ranges(graph.values.size());
  std::vector<Histogram> histograms(graph.values.size());
  const auto record = [&](const std::vector<ValueId>& ids, const Execution& execution) {
    for (const ValueId id : ids) {
      if (!is_floating(graph.value(id).type.dtype)) continue;
      ranges[static_cast<std::size_t>(id)].include(Range::of(execution.value(id)));
      if (percentile) histograms[static_cast<std::size_t>(id)].add(execution.value(id));
    }
  };

  Session session(model, circle_reference(), {}, {.precision = Precision::Float64, .parallel = &parallel});
  // Returns the outputs. With those of the call before, it starts from the state that they hold.
  const auto run = [&](const std::vector<Tensor>& user_inputs, const std::vector<Tensor>& before) {
    Execution& execution = session.start(user_inputs);
    for (const State& state : model.states) {
      if (!before.empty() && state.initial.defined())
        execution.replace(graph.inputs[state.input], before[state.output]);
    }
    record(graph.inputs, execution);
    while (!execution.done()) record(graph.nodes[execution.advance().nodes[0]].outputs, execution);
    return execution.finish();
  };
  const bool has_buffers = graph.inputs.size() > model.user_input_count();
  std::vector<Tensor> before;
  for (std::size_t sample = 0; sample < samples.names.size(); ++sample) {
    in_file(samples.names[sample], [&] {
      const std::vector<Tensor> inputs = samples.read(sample);
      check_inputs(model, inputs);
      for (std::size_t i = 0; i < inputs.size(); ++i) require_finite(graph.value(graph.inputs[i]), inputs[i]);
      if (!has_buffers || before.empty() || samples.is_sequence) {
        before = run(inputs, before);
        return;
      }
      std::vector<Tensor> alone = run(inputs, {});
      try {
        before = run(inputs, before);
      } catch (const Error& error) {
        // Samples that are no sequence may not fit in one, as when they fill a cache. A new row starts here.
        if (error.kind() != ErrorKind::Undefined) throw;
        before = std::move(alone);
      }
    });
  }
  for (std::size_t id = 0; id < ranges.size(); ++id) {
    const Value& value = graph.values[id];
    if (value.is_constant() && is_floating(value.type.dtype)) {
      ranges[id] = Range::of(value.constant);
    } else if (percentile && std::isfinite(ranges[id].magnitude())) {
      ranges[id] = histograms[id].narrowed(ranges[id], *percentile);
    }
  }
  return ranges;
}

}  // namespace circlet
