#include "verify/device/float16.h"

#include <algorithm>

#include "runtime/ir/dataflow.h"
#include "verify/device/half_run.h"
#include "verify/probe/probe.h"
#include "verify/quantized/explain.h"
#include "verify/thresholds.h"

namespace circlet::verify {
namespace {

constexpr const char* kFix = "Keep the layers that the report lists in float32, or scale their values into range.";

// Of two errors that have nothing to do with each other.
double together(double first_db, double second_db) {
  return -10 * std::log10(std::pow(10, -first_db / 10) + std::pow(10, -second_db / 10));
}

class HalfCheck {
 public:
  HalfCheck(const Comparison& comparison, Report& report)
      : comparison_(comparison),
        graph_(comparison.graph()),
        flow_(graph_),
        report_(report),
        costs_(comparison),
        layers_(graph_.nodes.size()) {}

  void run() {
    comparison_.for_each_sample([&](const Sample& sample) {
      if (sample.is_typical) add(sample);
      return true;
    });
    require(worst_ || !report_.equivalent(), "--precision: there was no input on which the candidate has a result");
    if (!worst_) return;
    Accuracy accuracy = costs_.accuracy();
    accuracy.in_float16 = true;
    accuracy.layer_samples = samples_;
    choose_kept();
    if (!kept_.empty()) accuracy.db_if_kept = mend_kept();
    accuracy.layers = describe_layers();
    report_.count(Check::Precision, accuracy.layers.size());
    const std::size_t before = report_.faults.size();
    if (!has_broken_) hold_to_limits(accuracy, comparison_.settings, report_);
    for (Finding& fault : std::span(report_.faults).subspan(before)) {
      fault.message.insert(0, "in float16, ");
      if (!kept_.empty() || !report_.accuracy) fault.fix = kept_.empty() ? "" : kFix;
    }
    report_.accuracy = std::move(accuracy);
  }

 private:
  // The state is the one that float16 has left, so that an error which gathers over the calls shows.
  std::vector<Tensor> half_inputs(const Sample& sample) const {
    std::vector<Tensor> inputs = sample.inputs;
    for (const State& state : comparison_.candidate.model.states) {
      if (!sample.follows || left_.empty() || !state.initial.defined()) continue;
      const Tensor& left = left_[state.output];
      if (is_floating(left.dtype()) && left.type() == inputs[state.input].type()) inputs[state.input] = left;
    }
    return inputs;
  }

  void add(const Sample& sample) {
    if (comparison_.settings.progress) comparison_.settings.progress("float16: " + sample.name, samples_ + 1, 0);
    HalfResult result;
    try {
      result = run_in_float16(comparison_, sample.inputs, half_inputs(sample), {}, &layers_);
    } catch (const Error& error) {
      if (!is_models_failure(error)) throw;
      left_.clear();
      return;  // the other checks have judged that
    }
    ++samples_;
    left_ = result.outputs;
    if (!result.outputs.empty()) costs_.add(sample, result.outputs);
    for (const Break& waived : result.waived) {
      if (waived_.insert(waived.node).second) report(waived, sample);
    }
    const bool is_first_break = result.first && !has_broken_;
    if (is_first_break) report(*result.first, sample);
    if (is_first_break || !worst_) worst_ = sample;
    has_broken_ = has_broken_ || is_first_break;
  }

  void report(const Break& found, const Sample& sample) {
    Finding finding = comparison_.finding(Check::Precision, {found.node}, sample);
    finding.message = graph_.nodes[found.node].op + " " + found.what;
    finding.fix = kFix;
    finding.worst = found.worst;
    finding.times_noise = kInfinity;
    add_finding(std::move(finding), report_);
  }

  Form form(std::size_t node) const { return comparison_.candidate.kernels.at(graph_.nodes[node].op).traits.form; }

  // Keeps the nearest nodes before this one that are not kept yet. Returns whether there were any.
  bool keep_makers(std::size_t node, bool looks_past_kept) {
    const std::size_t before = kept_.size();
    std::set<std::size_t> seen;
    for (std::vector<std::size_t> open{node}; !open.empty();) {
      const Node& reader = graph_.nodes[open.back()];
      open.pop_back();
      for (const ValueId id : reader.inputs) {
        const bool is_real = id != kNoValue && is_floating(graph_.value(id).type.dtype);
        const std::optional<std::size_t> maker = is_real ? flow_.producer(id) : std::nullopt;
        if (!maker || !seen.insert(*maker).second) continue;
        const bool was_kept = !kept_.insert(*maker).second;
        if (form(*maker) == Form::Moves || (was_kept && looks_past_kept)) open.push_back(*maker);
      }
    }
    return kept_.size() > before;
  }

  // A node that loses its digits does so because of its operands' rounding, so their makers are kept with it.
  void choose_kept() {
    for (std::size_t node = 0; node < layers_.size(); ++node) {
      const HalfLayer& layer = layers_[node];
      const bool loses = layer.own.decibels() < kLeastHalfDecibels && is_floating(result_of(node).type.dtype);
      if (!layer.is_run || (!layer.overflows && !loses)) continue;
      kept_.insert(node);
      if (!layer.overflows) keep_makers(node, false);
    }
    if (has_broken_ && kept_.empty()) kept_.insert(report_.faults.back().operators.front().position);
  }

  const Value& result_of(std::size_t node) const { return graph_.value(graph_.nodes[node].outputs.at(0)); }

  // Tries the list on the worst sample, and adds to it until nothing breaks. Gives the worst output's decibels then.
  std::optional<double> mend_kept() {
    constexpr int kMostTries = 16;
    for (int tries = 0; tries < kMostTries; ++tries) {
      const HalfResult result = run_in_float16(comparison_, worst_->inputs, worst_->inputs, kept_, nullptr);
      if (result.first) {
        if (!kept_.insert(result.first->node).second && !keep_makers(result.first->node, true)) break;
        continue;
      }
      OutputCosts costs(comparison_);
      costs.add(*worst_, result.outputs);
      double lowest = kInfinity;
      for (const OutputAccuracy& output : costs.accuracy().outputs) {
        if (output.has_signal) lowest = std::min(lowest, output.metrics[kDb]);
      }
      return lowest;
    }
    return std::nullopt;
  }

  // With the layers that quantization has given the report, whose errors add to those of float16.
  std::vector<LayerAccuracy> describe_layers() const {
    std::multimap<std::string, LayerAccuracy> quantized;
    for (const LayerAccuracy& layer : report_.accuracy ? report_.accuracy->layers : std::vector<LayerAccuracy>())
      quantized.emplace(layer.tensor, layer);
    std::vector<LayerAccuracy> described;
    for (std::size_t node = 0; node < layers_.size(); ++node) {
      if (graph_.nodes[node].outputs.empty()) continue;
      const HalfLayer& half = layers_[node];
      const auto known = quantized.extract(result_of(node).name);
      const bool computes = half.is_run && form(node) != Form::Moves && flow_.varies(graph_.nodes[node].outputs[0]) &&
                            is_floating(result_of(node).type.dtype);
      if (!known && !computes && !kept_.contains(node)) continue;
      LayerAccuracy layer = known ? known.mapped() : comparison_.layer(node);
      layer.own_db = together(known ? layer.own_db : kInfinity, half.own.decibels());
      layer.gathered_db = together(known ? layer.gathered_db : kInfinity, half.gathered.decibels());
      if (is_floating(result_of(node).type.dtype)) layer.largest = half.largest;
      layer.needs_float32 = kept_.contains(node);
      described.push_back(std::move(layer));
    }
    return described;
  }

  const Comparison& comparison_;
  const Graph& graph_;
  Dataflow flow_;
  Report& report_;
  OutputCosts costs_;
  std::vector<HalfLayer> layers_;  // by node
  std::set<std::size_t> kept_, waived_;
  std::vector<Tensor> left_;     // the last call's outputs
  std::optional<Sample> worst_;  // the first that breaks, or else the first
  std::size_t samples_ = 0;
  bool has_broken_ = false;
};

}  // namespace

void check_in_float16(const Comparison& comparison, Report& report) { HalfCheck(comparison, report).run(); }

}  // namespace circlet::verify
