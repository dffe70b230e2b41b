#include "verify/quantized/calls.h"

#include <algorithm>
#include <cmath>

#include "runtime/ir/dataflow.h"
#include "runtime/ir/quantization.h"
#include "verify/origins.h"
#include "verify/probe/probe.h"

namespace circlet::verify {
namespace {

using Tensors = std::vector<Tensor>;

const Value& output_of(const Model& model, std::size_t position) {
  return model.entry().value(model.entry().outputs[position]);
}

Tensor as_reals(const Value& value, const Tensor& stored) {
  return is_quantized(value) ? dequantize(stored, *value.quantization) : stored;
}

// What a call hands to the next, which may take it on another grid.
Tensor carried(const Model& model, std::size_t output, std::size_t input, const Tensor& stored) {
  const Value &made = output_of(model, output), &taken = model.entry().value(model.entry().inputs[input]);
  if (made.type.dtype == taken.type.dtype && made.quantization == taken.quantization) return stored;
  const Tensor real = as_reals(made, stored);
  return is_quantized(taken) ? quantize(real, *taken.quantization, taken.type.dtype) : real.cast(taken.type.dtype);
}

// Calls that follow each other, or that each start from the first state.
class Row {
 public:
  Row(Caller& source, Caller& candidate, const Boundary& boundary, bool carries)
      : source_(source), candidate_(candidate), boundary_(boundary), carries_(carries) {}

  // Returns whether both models have a result. Throws the candidate's failure.
  bool call(const Tensors& user_inputs) {
    const Model& source = source_.model();
    Tensors inputs = with_first_state(source, user_inputs);
    for (const State& state : source.states) {
      if (!expected_.empty() && state.initial.defined())
        inputs[state.input] = carried(source, state.output, state.input, expected_[state.output]);
    }
    expected_.clear();
    const Tensors before = std::exchange(actual_, {});
    Tensors expected;
    try {
      expected = source_.call(inputs);
    } catch (const Error& error) {
      if (!is_models_failure(error)) throw;
      return false;
    }
    Tensors actual = candidate_.call(candidate_inputs(inputs, before));
    compare(expected, actual);
    if (carries_) {
      expected_ = std::move(expected);
      actual_ = std::move(actual);
    }
    return true;
  }

  // Takes this row's metrics where they are the worse.
  void report(std::map<std::size_t, OutputAccuracy>& outputs) const {
    for (const auto& [position, output] : outputs_) {
      const OutputMetrics metrics = output.meter.metrics();
      OutputAccuracy& worst = outputs.try_emplace(position, OutputAccuracy{{}, metrics, false}).first->second;
      for (std::size_t i = 0; i < metrics.size(); ++i) {
        if (kOutputMetrics[i].is_worse(metrics[i], worst.metrics[i])) worst.metrics[i] = metrics[i];
      }
      worst.has_signal = worst.has_signal || output.meter.has_signal();
      if (carries_) worst.by_call = output.by_call;
    }
  }

 private:
  struct Output {
    OutputMeter meter;
    std::vector<OutputMetrics> by_call;
  };

  // The source's inputs, but with the state that the candidate left itself.
  Tensors candidate_inputs(const Tensors& source_inputs, const Tensors& before) const {
    Tensors inputs = boundary_.candidate_inputs(source_inputs, candidate_.model().entry());
    for (const State& state : source_.model().states) {
      const auto link = std::find_if(boundary_.outputs().begin(), boundary_.outputs().end(),
                                     [&](const OutputLink& one) { return one.source == state.output; });
      if (before.empty() || !state.initial.defined() || link == boundary_.outputs().end()) continue;
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        const bool is_its_input =
            boundary_.source_input(i) == state.input && inputs[i].shape() == before[link->candidate].shape();
        if (is_its_input) inputs[i] = carried(candidate_.model(), link->candidate, i, before[link->candidate]);
      }
    }
    return inputs;
  }

  void compare(const Tensors& expected, const Tensors& actual) {
    for (const OutputLink& link : boundary_.outputs()) {
      if (link.source >= source_.model().user_output_count()) continue;
      const Tensor wanted = as_reals(output_of(source_.model(), link.source), expected[link.source]);
      const Tensor got = as_reals(output_of(candidate_.model(), link.candidate), actual[link.candidate]);
      if (got.size() != wanted.size()) continue;
      Output& output = outputs_[link.source];
      output.by_call.push_back(output.meter.add(wanted, link.layout.to_source(got, wanted.shape())));
    }
  }

  Caller& source_;
  Caller& candidate_;
  const Boundary& boundary_;
  bool carries_;
  Tensors expected_, actual_;              // the last call's outputs; empty at the first state
  std::map<std::size_t, Output> outputs_;  // by position in the source
};

}  // namespace

Tensors Caller::call(const Tensors& inputs) {
  Tensors outputs = executions_.start(inputs).finish();
  for (Tensor& output : outputs) output = output.narrowed().clone();
  return outputs;
}

bool holds_nan(const GivenInputs& sample) {
  return std::any_of(sample.tensors.begin(), sample.tensors.end(), [](const Tensor& tensor) {
    const std::vector<double> values = is_floating(tensor.dtype()) ? tensor.to_reals() : std::vector<double>();
    return std::any_of(values.begin(), values.end(), [](double value) { return std::isnan(value); });
  });
}

Tensors with_first_state(const Model& model, Tensors user_inputs) {
  user_inputs.resize(model.entry().inputs.size());
  for (const State& state : model.states) {
    if (state.initial.defined()) user_inputs[state.input] = state.initial;
  }
  return user_inputs;
}

Calls measure_calls(Caller& source, Caller& candidate, const Boundary& boundary, const Samples& samples,
                    bool only_in_a_row) {
  std::vector<Row> rows;
  if (boundary.carries_state()) rows.emplace_back(source, candidate, boundary, true);
  if (!boundary.carries_state() || !only_in_a_row) rows.emplace_back(source, candidate, boundary, false);
  Calls calls;
  samples([&](const GivenInputs& sample) {
    if (holds_nan(sample)) return calls.with_nans.push_back(sample.name);
    bool is_measured = false;
    for (Row& row : rows) {
      try {
        is_measured = row.call(sample.tensors) || is_measured;
      } catch (const Error& error) {
        if (!is_models_failure(error)) throw;
        if (!calls.failure) calls.failure = error;
      }
    }
    calls.samples += is_measured ? 1 : 0;
  });
  std::map<std::size_t, OutputAccuracy> outputs;
  for (const Row& row : rows) row.report(outputs);
  const Graph& graph = source.model().entry();
  const Dataflow flow(graph);
  for (auto& [position, output] : outputs) {
    output.source = origin_of(graph, flow, graph.outputs[position]);
    calls.outputs.push_back(std::move(output));
  }
  return calls;
}

void number_calls(const Samples& samples, Report& report) {
  if (report.equivalent()) return;
  std::map<std::string, std::size_t> numbers;
  std::size_t count = 0;
  samples([&](const GivenInputs& sample) { numbers.emplace(sample.name, count++); });
  for (Finding& fault : report.faults) {
    if (const auto found = numbers.find(fault.probe); found != numbers.end()) fault.call = found->second;
  }
}

}  // namespace circlet::verify
