#include "commands/widening.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "commands/kernel_set.h"
#include "commands/layer_flags.h"
#include "converter/passes/spell_weights.h"
#include "runtime/ir/circle_operator.h"
#include "runtime/ir/dataflow.h"
#include "runtime/ir/target_check.h"

namespace circlet {
namespace {

// Enough to rank the layers. Whether the goal is met is always decided on all samples.
constexpr std::size_t kRankingSamples = 4;
// Trying to do without a widening costs a run on all samples.
constexpr std::size_t kMostPruned = 16;

// The operators that one source node became, which are widened together.
struct Layer {
  std::vector<LayerChoice> rungs;   // from its type as it is, up to float
  double weights = 0, results = 0;  // elements
  std::size_t rung = 0;
  double error = 0;  // of the outputs, with this layer at its rung and all others in float

  double bytes(std::size_t at) const {
    const LayerChoice& choice = rungs[at];
    const auto data = static_cast<double>(byte_width(choice.dtype));
    const double each =
        choice.weights ? static_cast<double>(encoded_bytes(*choice.weights, kGgmlBlock)) / kGgmlBlock : data;
    return weights * each + results * data;
  }
  // What the next rung gains for each byte that a call then has to move; negative at the top.
  double worth() const { return rung + 1 == rungs.size() ? -1 : error / std::max(bytes(rung + 1) - bytes(rung), 1.0); }
};

std::vector<LayerChoice> rungs_from(const std::string& pattern, Codes codes) {
  std::vector<LayerChoice> rungs{{pattern, DType::Float32, codes}};
  if (codes == Codes::GgmlQ4_0) rungs.push_back({pattern, DType::Float32, Codes::GgmlQ8_0});
  if (codes == Codes::Int4) rungs.push_back({pattern, DType::Float32, Codes::Int8});
  if (codes == Codes::Int4 || codes == Codes::Int8) rungs.push_back({pattern, DType::Float32, Codes::Float16});
  rungs.push_back({pattern});
  return rungs;
}

// The first rungs widen the data alone, so that the file stays as small.
std::vector<LayerChoice> rungs_of(const Shrinker& shrinker, const Node& node, const std::string& pattern) {
  const ShrinkOptions& options = shrinker.options();
  const std::optional<std::size_t> slot = weight_slot(shrinker.original().entry(), node);
  if (!options.quantize)
    return slot && options.weights.codes ? rungs_from(pattern, *options.weights.codes) : std::vector<LayerChoice>();
  if (shrinker.shares_table(node)) return rungs_from(pattern, Codes::Int8);
  std::vector<LayerChoice> rungs{{pattern, options.quantize->dtype}};
  if (options.quantize->dtype != DType::Int16) {
    if (slot) rungs.push_back({pattern, node.op == "GATHER" ? DType::Float32 : DType::Int16, Codes::Int8});
    rungs.push_back({pattern, DType::Int16});
  }
  rungs.push_back({pattern});
  return rungs;
}

double elements_of(const Value& value) {
  constexpr double kDynamicSize = 16;
  double count = 1;
  for (const std::int64_t size : value.type.shape) count *= size == kDynamic ? kDynamicSize : static_cast<double>(size);
  return count;
}

std::vector<Layer> find_layers(const Shrinker& shrinker) {
  const Graph& graph = shrinker.original().entry();
  const Dataflow flow(graph);
  std::vector<Layer> layers;
  std::map<std::string, std::size_t> positions;
  for (const Node& node : graph.nodes) {
    const GridRule rule = circle_operator(node.op).quantized.grid;
    if (rule == GridRule::None || graph.value(node.outputs.at(0)).type.dtype == DType::Float64) continue;
    // What only moves data takes the type of the data's maker.
    const bool follows = rule == GridRule::Inherited && flow.producer(node.inputs.at(data_slots(node).at(0)));
    const bool is_real = is_floating(graph.value(node.outputs[0]).type.dtype);
    if (follows || !is_real || choice_for(node, shrinker.options().layers) != nullptr) continue;
    const std::string pattern = literal_pattern(node.origins.empty() ? node.name : node.origins[0].node);
    std::vector<LayerChoice> rungs = rungs_of(shrinker, node, pattern);
    if (rungs.empty()) continue;
    if (positions.try_emplace(pattern, layers.size()).second) layers.emplace_back();
    Layer& layer = layers[positions.at(pattern)];
    if (rungs.size() > layer.rungs.size()) layer.rungs = std::move(rungs);
    if (const auto slot = weight_slot(graph, node)) layer.weights += elements_of(graph.value(node.inputs[*slot]));
    layer.results += elements_of(graph.value(node.outputs[0]));
  }
  return layers;
}

// Errors of layers add up, nearly. So it lists steps, each of which widens the layer that loses most for its size, and
// then looks for the shortest start of that list that meets the goal.
class Search {
 public:
  Search(Shrinker& shrinker, const AccuracyGoal& goal, Parallel& parallel, const Progress& progress)
      : shrinker_(shrinker),
        goal_(goal),
        parallel_(parallel),
        progress_(progress),
        original_(subject(shrinker.original()), parallel) {}

  // The first limit that the model misses, in words; nothing if it meets the goal.
  std::optional<std::string> miss(const Model& model) {
    const verify::Calls calls = measure(model, SIZE_MAX);
    if (calls.failure) return "the model fails: " + calls.failure->cause();
    const std::vector<verify::Miss> misses = verify::find_misses(calls.outputs, goal_.limits, true);
    return misses.empty() ? std::nullopt : std::optional(misses[0].text());
  }

  // Nothing if the goal cannot be met with any layer left small.
  std::optional<std::vector<LayerChoice>> run() {
    layers_ = find_layers(shrinker_);
    for (Layer& layer : layers_) {
      if (progress_)
        progress_("measuring layers", static_cast<std::size_t>(&layer - layers_.data()) + 1, layers_.size());
      measure_alone(layer);
    }
    std::size_t too_few = 0, enough = 1;
    while (!meets(choices(enough))) {
      if (steps_.size() < enough) return std::nullopt;
      too_few = std::exchange(enough, 2 * enough);
    }
    enough = std::min(enough, steps_.size());
    while (too_few + 1 < enough) {
      const std::size_t middle = (too_few + enough) / 2;
      (meets(choices(middle)) ? enough : too_few) = middle;
    }
    return pruned(choices(enough));
  }

 private:
  static verify::Subject subject(const Model& model) {
    return {model, KernelSet::builtin()->references(model.dialect), KernelSet::builtin()->planner()};
  }

  verify::Calls measure(const Model& model, std::size_t most) {
    verify::Report unused;
    const verify::Settings settings;
    const verify::Boundary boundary(shrinker_.original(), model, settings, unused);
    verify::Caller caller(subject(model), parallel_);
    const verify::Samples first = [&](const auto& use) {
      std::size_t count = 0;
      goal_.samples([&](const verify::GivenInputs& sample) {
        if (count++ < most) use(sample);
      });
    };
    return verify::measure_calls(original_, caller, boundary, first, goal_.is_sequence);
  }

  void measure_alone(Layer& layer) {
    layer.error = 0;
    if (layer.rung + 1 == layer.rungs.size()) return;
    const Shrinker::Attempt alone = shrinker_.shrink_only(layer.rungs[layer.rung]);
    if (alone.changed == 0) return;
    const verify::Calls calls = measure(alone.model, kRankingSamples);
    if (calls.failure) layer.error = HUGE_VAL;
    for (const verify::OutputAccuracy& output : calls.outputs) {
      // A softmax ignores much of what decibels count.
      const double error =
          goal_.limits.contains("kl") ? output.metrics[verify::kKl] : std::pow(10, -output.metrics[verify::kDb] / 10);
      layer.error += std::min(error, 1e6);
    }
  }

  // The int8 scheme is LiteRT's, so where no target is named, a file that it runs is to stay one.
  bool stays_portable(const LayerChoice& choice) {
    const std::optional<QuantizeOptions>& quantize = shrinker_.options().quantize;
    if (!quantize || quantize->dtype != DType::Int8 || quantize->target) return true;
    const auto refusals = [](Model model) {
      std::vector<std::string> unused;
      spell_small_weights(model, std::nullopt, unused);
      return check_target(Target::Litert, model).size();
    };
    return refusals(shrinker_.shrink_only(choice).model) <= refusals(shrinker_.original());
  }

  // After so many steps, or all that there are.
  std::vector<LayerChoice> choices(std::size_t count) {
    while (steps_.size() < count) {
      const auto best = std::max_element(layers_.begin(), layers_.end(),
                                         [](const Layer& a, const Layer& b) { return a.worth() < b.worth(); });
      if (best == layers_.end() || best->worth() < 0) break;
      ++best->rung;
      while (best->rung + 1 < best->rungs.size() && !stays_portable(best->rungs[best->rung])) ++best->rung;
      steps_.emplace_back(best - layers_.begin(), best->rung);
      measure_alone(*best);
    }
    std::map<std::size_t, std::size_t> rungs;
    for (std::size_t step = 0; step < std::min(count, steps_.size()); ++step)
      rungs[steps_[step].first] = steps_[step].second;
    std::vector<LayerChoice> chosen;
    for (const auto& [layer, rung] : rungs) chosen.push_back(layers_[layer].rungs[rung]);
    return chosen;
  }

  bool meets(const std::vector<LayerChoice>& chosen) {
    if (progress_) progress_(fmt::format("trying {} wider layers", chosen.size()), ++tries_, 0);
    return !miss(shrinker_.shrink(chosen).model);
  }

  std::vector<LayerChoice> pruned(std::vector<LayerChoice> chosen) {
    for (std::size_t i = chosen.size() <= kMostPruned ? chosen.size() : 0; i-- > 0 && chosen.size() > 1;) {
      std::vector<LayerChoice> fewer = chosen;
      fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(i));
      if (meets(fewer)) chosen = std::move(fewer);
    }
    return chosen;
  }

  Shrinker& shrinker_;
  const AccuracyGoal& goal_;
  Parallel& parallel_;
  const Progress& progress_;
  verify::Caller original_;
  std::vector<Layer> layers_;
  std::vector<std::pair<std::size_t, std::size_t>> steps_;  // each moves a layer up to a rung
  std::size_t tries_ = 0;
};

}  // namespace

Shrinker::Attempt widen_to_goal(Shrinker& shrinker, Shrinker::Attempt plain, const AccuracyGoal& goal,
                                Parallel& parallel, const Progress& progress) {
  if (progress) progress("measuring the accuracy", 1, 0);
  Search search(shrinker, goal, parallel, progress);
  const std::optional<std::string> miss = search.miss(plain.model);
  if (!miss) return plain;
  const std::optional<std::vector<LayerChoice>> chosen = search.run();
  if (chosen) plain = shrinker.shrink(*chosen);
  if (!chosen || plain.changed == 0) {
    throw Error(
        ErrorKind::Limit,
        fmt::format("on the calibration data, {}, and no widening short of all in float mends that", *miss),
        "Set a looser --limit, or free the layers that --layer keeps narrow. --limit db=-inf lifts the default.");
  }
  std::string flags;
  for (const LayerChoice& choice : *chosen) flags += " " + layer_flag(choice, shrinker.options().quantize.has_value());
  plain.notes.push_back(fmt::format("without widening, {}; the file is as with{}", *miss, flags));
  return plain;
}

}  // namespace circlet
