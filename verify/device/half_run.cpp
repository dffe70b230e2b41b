#include "verify/device/half_run.h"

#include <algorithm>

#include "runtime/exec/execution.h"
#include "runtime/ir/dataflow.h"
#include "verify/probe/probe.h"
#include "verify/thresholds.h"

namespace circlet::verify {
namespace {

bool is_wide_real(const Tensor& tensor) {
  return tensor.defined() && is_floating(tensor.dtype()) && byte_width(tensor.dtype()) > 2;
}

// Rounds the operands and results of each node, in subgraphs too, and notes what does not fit.
class Halver final : public Observer {
 public:
  struct Seen {
    double operand = 0, result = 0;  // the largest finite magnitudes, before rounding
  };

  void begin(bool is_kept) {
    is_kept_ = is_kept;
    seen_ = {};
  }
  const Seen& seen() const { return seen_; }

  std::optional<std::vector<Tensor>> before_node(const Graph&, const Node&, const Kernel& kernel,
                                                 std::vector<Tensor>& inputs) override {
    // Of a table, only the rows that are read need rounding.
    if (kernel.traits.form == Form::Moves || kernel.traits.form == Form::ReadsShape) return std::nullopt;
    for (Tensor& input : inputs) round(input, seen_.operand);
    return std::nullopt;
  }
  void after_node(const Call&, const Kernel&, std::vector<Tensor>& results) override {
    for (Tensor& result : results) round(result, seen_.result);
  }

 private:
  void round(Tensor& tensor, double& largest) const {
    if (is_kept_ || !is_wide_real(tensor)) return;
    const double highest = highest_real(tensor.dtype());
    Tensor rounded = Tensor::wide_uninitialized(tensor.dtype(), tensor.shape());
    rounded.assign(tensor);
    for (double& element : rounded.mutable_values<double>()) {
      if (std::abs(element) <= highest) largest = std::max(largest, std::abs(element));
      element = round_to(DType::Float16, element);
    }
    tensor = rounded;
  }

  bool is_kept_ = false;
  Seen seen_;
};

bool fits(double magnitude) { return std::isfinite(round_to(DType::Float16, magnitude)); }

double largest_of(const Tensor& tensor) {
  const Scale scale = scale_of(tensor);
  return std::max(scale.largest[0], scale.largest[1]);
}

// The largest element that is finite in `exact` alone. With `only_nans`, infinities do not count.
std::optional<WorstElement> find_broken(const Tensor& exact, const Tensor& half, bool only_nans = false) {
  if (!is_floating(exact.dtype()) || exact.shape() != half.shape()) return std::nullopt;
  const Tensor first = exact.cast(DType::Float64), second = half.cast(DType::Float64);
  const auto wanted = first.values<double>(), got = second.values<double>();
  std::optional<std::size_t> worst;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const bool is_broken = std::isfinite(wanted[i]) && (only_nans ? std::isnan(got[i]) : !std::isfinite(got[i]));
    if (is_broken && (!worst || std::abs(wanted[i]) > std::abs(wanted[*worst]))) worst = i;
  }
  if (!worst) return std::nullopt;
  return worst_element(exact, half, {.where = static_cast<std::int64_t>(*worst)});
}

void add_error(Power& power, const Value& value, const Tensor& exact, const Tensor& half) {
  if (exact.shape() == half.shape()) power.add(reals_of(value, exact), reals_of(value, half));
}

class HalfRun {
 public:
  HalfRun(const Comparison& comparison, const std::set<std::size_t>& kept, std::vector<HalfLayer>* layers)
      : comparison_(comparison),
        candidate_(comparison.candidate),
        graph_(comparison.graph()),
        parallel_(*comparison.settings.parallel),
        kept_(kept),
        layers_(layers),
        exact_(candidate_.model, candidate_.kernels, {.parallel = &parallel_}),
        half_(candidate_.model, candidate_.kernels, {.parallel = &parallel_, .observer = &halver_}) {}

  HalfResult run(const std::vector<Tensor>& inputs, const std::vector<Tensor>& half_inputs) {
    exact_.start(inputs);
    half_.start(half_inputs);
    for (std::size_t position = 0; !exact_.done(); ++position) {
      exact_.advance();
      if (!has_failed_) advance_half(position);
      if (layers_ != nullptr) measure(position, (*layers_)[position]);
    }
    for (const Tensor& output : has_failed_ ? std::vector<Tensor>() : half_.finish())
      result_.outputs.push_back(output.narrowed());
    return std::move(result_);
  }

 private:
  void advance_half(std::size_t position) {
    halver_.begin(kept_.contains(position));
    try {
      half_.advance();
    } catch (const Error& error) {
      if (!is_models_failure(error)) throw;
      has_failed_ = true;
      if (!result_.first) result_.first = {position, "fails in float16: " + error.cause()};
      return;
    }
    if (result_.first) return;
    const Node& node = graph_.nodes[position];
    const bool follows_waived = std::ranges::any_of(node.inputs, [&](ValueId id) { return excused_.contains(id); });
    std::optional<Break> found = find_break(position, follows_waived);
    const bool is_waived = found && !comparison_.finding(Check::Precision, {position}, {}).waiver.empty();
    if (is_waived) result_.waived.push_back(*found);
    if (!is_waived) result_.first = std::move(found);
    for (const ValueId id : node.outputs) {
      if ((is_waived || follows_waived) && find_broken(exact_.value(id), half_.value(id))) excused_.insert(id);
    }
  }

  // A waived infinity may go on, as a mask's does, as long as it makes no NaN.
  std::optional<Break> find_break(std::size_t position, bool follows_waived) const {
    const Node& node = graph_.nodes[position];
    const Halver::Seen& seen = halver_.seen();
    const auto beyond = [](const char* what, double magnitude) {
      return fmt::format("overflows in float16: {} reaches {:.3g}, and 65504 is the most that fits", what, magnitude);
    };
    Power power;
    for (const ValueId id : node.outputs) {
      const std::optional<WorstElement> worst = find_broken(exact_.value(id), half_.value(id), follows_waived);
      if (!worst && !fits(seen.operand)) add_error(power, graph_.value(id), exact_.value(id), half_.value(id));
      if (!worst) continue;
      if (!fits(seen.operand)) return {{position, beyond("an operand", seen.operand), worst}};
      if (!fits(seen.result)) return {{position, beyond("its result", seen.result), worst}};
      return {{position, "is not finite in float16, where its operands have lost their digits or become zero", worst}};
    }
    // An infinite operand is harmless to a clamp, but not to a quotient. The same goes for a value inside a loop.
    if (!fits(seen.operand) && power.decibels() < kLeastHalfDecibels)
      return {{position, beyond("an operand", seen.operand)}};
    const Form form = candidate_.kernels.at(node.op).traits.form;
    if (!fits(seen.result) && (form == Form::Loops || form == Form::Branches))
      return {{position, beyond("a value inside it", seen.result)}};
    return std::nullopt;
  }

  void measure(std::size_t position, HalfLayer& layer) {
    const Node& node = graph_.nodes[position];
    Halver halver;
    const std::vector<Tensor> own = run_alone(node, halver);
    layer.largest = std::max(layer.largest, halver.seen().result);
    layer.overflows = layer.overflows || own.empty() || !fits(halver.seen().result);
    layer.is_run = layer.is_run || halver.seen().result > 0 || halver.seen().operand > 0;
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const Value& value = graph_.value(node.outputs[i]);
      const Tensor& exact = exact_.value(node.outputs[i]);
      if (is_wide_real(exact)) layer.largest = std::max(layer.largest, largest_of(exact));
      if (!own.empty()) add_error(layer.own, value, exact, own[i]);
      if (!has_failed_) add_error(layer.gathered, value, exact, half_.value(node.outputs[i]));
    }
  }

  // In float16, from the exact operands. Nothing if that fails.
  std::vector<Tensor> run_alone(const Node& node, Halver& halver) const {
    std::vector<Tensor> operands;
    for (const ValueId id : node.inputs) operands.push_back(id == kNoValue ? Tensor() : exact_.value(id));
    const Kernel& kernel = candidate_.kernels.at(node.op);
    halver.before_node(graph_, node, kernel, operands);
    Call call(graph_, node, std::move(operands), parallel_, [&](Subgraph subgraph, const std::vector<Tensor>& given) {
      const ExecutionOptions options{.parallel = &parallel_, .observer = &halver};
      return Execution(candidate_.model, candidate_.kernels, options, nullptr, subgraph.index).run(given);
    });
    try {
      std::vector<Tensor> results = kernel.run(call);
      halver.after_node(call, kernel, results);
      return results;
    } catch (const Error& error) {
      if (!is_models_failure(error)) throw;
      return {};
    }
  }

  const Comparison& comparison_;
  const Subject& candidate_;
  const Graph& graph_;
  Parallel& parallel_;
  const std::set<std::size_t>& kept_;
  std::vector<HalfLayer>* layers_;
  Halver halver_;
  Execution exact_, half_;
  HalfResult result_;
  std::set<ValueId> excused_;  // they hold infinities that come from a waived node
  bool has_failed_ = false;
};

}  // namespace

HalfResult run_in_float16(const Comparison& comparison, const std::vector<Tensor>& inputs,
                          const std::vector<Tensor>& half_inputs, const std::set<std::size_t>& kept,
                          std::vector<HalfLayer>* layers) {
  return HalfRun(comparison, kept, layers).run(inputs, half_inputs);
}

}  // namespace circlet::verify
