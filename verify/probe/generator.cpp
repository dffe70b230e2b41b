#include "verify/probe/generator.h"

#include <algorithm>
#include <set>

#include "runtime/ir/quantization.h"
#include "verify/part.h"
#include "verify/probe/index_ranges.h"
#include "verify/segments/evidence.h"

namespace circlet::verify {
namespace {

using Reals = Recipe::Reals;
using Integers = Recipe::Integers;
using Use = Recipe::Use;

constexpr std::array<Recipe, 9> kRecipes = {{
    {"normal", "unit-normal values", Reals::Normal, 1, 0, Integers::Ordinary, Use::Always},
    {"fractions", "values between 0 and 1", Reals::Positive, 1, 0, Integers::Ordinary, Use::AfterNans},
    {"positive", "values between 1 and 20", Reals::Positive, 19, 1, Integers::Wide, Use::AfterNans},
    {"large", "values times 20, and the ends of index ranges", Reals::Normal, 20, 0, Integers::Ends, Use::Search},
    {"ties", "the graph's own thresholds, and halves", Reals::Ties, 0.5, 0, Integers::Ties, Use::Search},
    {"tiny", "values times 0.001", Reals::Normal, 1e-3, 0, Integers::Ordinary, Use::Search},
    {"huge", "values times 1000", Reals::Normal, 1e3, 0, Integers::Wide, Use::Search},
    {"like_samples", "values with the samples' mean and spread", Reals::LikeSamples, 1, 0, Integers::Ordinary,
     Use::Search},
    {"zeros", "all zeros", Reals::Normal, 0, 0, Integers::Ordinary, Use::Search},
}};

std::vector<double> find_thresholds(const Side& source) {
  constexpr double kLargest = 1e6;
  std::set<double> numbers = {0};
  collect_constants(source, Part::whole(source), numbers);
  std::erase_if(numbers, [](double number) { return std::abs(number) > kLargest; });
  return {numbers.begin(), numbers.end()};
}

// The mean and the standard deviation of the finite elements.
std::pair<double, double> spread_of(const Tensor& sample) {
  std::vector<double> values = sample.defined() ? sample.to_reals() : std::vector<double>();
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  double mean = 0;
  double squares = 0;
  for (const double value : values) mean += value / static_cast<double>(values.size());
  for (const double value : values) squares += (value - mean) * (value - mean) / static_cast<double>(values.size());
  return {mean, squares > 0 ? std::sqrt(squares) : 1};
}

std::optional<IndexRange> range_of(const Tensor& sample) {
  if (sample.size() == 0) return std::nullopt;
  const std::vector<std::int64_t> values = sample.to_integers();
  const auto [lowest, highest] = std::minmax_element(values.begin(), values.end());
  return IndexRange{*lowest, *highest};
}

}  // namespace

std::span<const Recipe> recipes() { return kRecipes; }

struct Generator::Input {
  ValueId id;
  const Value& value;
  Shape shape;
  Tensor sample;
  std::optional<Interval> bounds;  // the user's
};

Generator::Generator(const Side& source, std::vector<InputSizes> sizes, const Settings& settings)
    : source_(source), sizes_(std::move(sizes)), settings_(settings), thresholds_(find_thresholds(source)) {
  const auto inputs = std::span(source.graph().inputs).first(source.model().user_input_count());
  for (const auto& range : settings.ranges) {
    const auto is_named = [&](ValueId id) {
      return bare_name(source.graph().value(id).name) == bare_name(range.first);
    };
    require(std::any_of(inputs.begin(), inputs.end(), is_named), "--range: the source has no input '{}'", range.first);
  }
}

std::vector<Tensor> Generator::make(const Recipe& recipe, std::size_t ordinal, std::size_t call, int attempt,
                                    std::size_t size) const {
  const Model& model = source_.model();
  const InputSizes& sizes = sizes_[size];
  Random random(Random(settings_.seed, ordinal).next(), call);
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < model.user_input_count(); ++i) {
    const ValueId id = source_.graph().inputs[i];
    Input input{id, source_.graph().value(id), sizes.shapes[i],
                i < model.sample_inputs.size() ? model.sample_inputs[i] : Tensor()};
    for (const auto& [name, bounds] : settings_.ranges) {
      if (bare_name(name) == bare_name(input.value.name)) input.bounds = bounds;
    }
    if (is_floating(input.value.type.dtype) || is_quantized(input.value)) {
      inputs.push_back(source_.stored(id, make_reals(recipe, input, random)).narrowed());
    } else if (attempt + 1 == kAttempts && input.sample.defined() && input.sample.shape() == input.shape) {
      inputs.push_back(input.sample);
    } else {
      inputs.push_back(make_integers(recipe, input, sizes, attempt, random));
    }
    if (must_be_sorted(source_, id)) inputs.back() = sorted_rows(inputs.back());
  }
  return inputs;
}

Tensor Generator::make_reals(const Recipe& recipe, const Input& input, Random& random) const {
  const auto [shift, scale] =
      recipe.reals == Reals::LikeSamples ? spread_of(input.sample) : std::pair(recipe.shift, recipe.scale);
  Tensor tensor = Tensor::wide_uninitialized(DType::Float32, input.shape);
  for (double& element : tensor.mutable_values<double>()) {
    if (recipe.reals == Reals::Ties) {
      element = random.below(2) == 0 ? thresholds_[random.below(thresholds_.size())]
                                     : scale * std::round(3 * random.normal());
    } else {
      element = shift + scale * (recipe.reals == Reals::Positive ? random.uniform() : random.normal());
    }
    if (!input.bounds || (element >= input.bounds->lowest && element <= input.bounds->highest)) continue;
    // Outside the user's bounds: now and then the end itself, otherwise anywhere between them.
    const auto [lowest, highest] = *input.bounds;
    const double end = std::clamp(element, lowest, highest);
    const double inside =
        std::isfinite(highest - lowest) ? lowest + (highest - lowest) * random.uniform() : 2 * end - element;
    element = random.below(4) == 0 ? end : inside;
  }
  return tensor;
}

Tensor Generator::make_integers(const Recipe& recipe, const Input& input, const InputSizes& sizes, int attempt,
                                Random& random) const {
  constexpr std::int64_t kOrdinary = 9;
  constexpr std::int64_t kWide = 1000;
  const DType dtype = input.value.type.dtype;
  const std::optional<IndexRange> sampled = range_of(input.sample);
  const auto key = std::pair(input.id, sizes.shapes);
  if (!index_ranges_.contains(key) && dtype != DType::Bool)
    index_ranges_[key] = infer_index_range(source_, input.id, sizes.symbols);
  const std::optional<IndexRange> indices = index_ranges_[key];
  const std::int64_t reach = recipe.integers == Integers::Wide ? kWide : kOrdinary;
  const bool is_mask = sampled && sampled->lowest >= 0 && sampled->highest <= 1 && recipe.integers != Integers::Wide &&
                       input.sample.size() > 1;

  IndexRange range{std::min(-reach, sampled.value_or(IndexRange()).lowest),
                   std::max(reach, sampled.value_or(IndexRange()).highest)};
  if (is_mask) range = {0, 1};
  if (indices)
    range = {std::max(indices->lowest, indices->is_limited ? -indices->highest - 1 : -reach),
             indices->is_limited ? indices->highest : std::max(range.highest, indices->lowest)};
  // The first probe pairs the tensors, so it keeps to the indices that every converter handles.
  if (indices && recipe.integers == Integers::Ordinary)
    range.lowest = std::clamp<std::int64_t>(0, range.lowest, range.highest);
  if (attempt > 0) range = sampled.value_or(attempt == 1 ? IndexRange{1, kOrdinary} : IndexRange{0, 0});
  if (input.bounds) {
    range = {Scalar::real(std::ceil(std::max(input.bounds->lowest, -0x1p62))).as_integer(),
             Scalar::real(std::floor(std::min(input.bounds->highest, 0x1p62))).as_integer()};
  }
  range = {std::max(range.lowest, lowest_integer(dtype)), std::min(range.highest, highest_integer(dtype))};
  require(range.lowest <= range.highest, "--range: no {} lies within the bounds of '{}'", dtype_name(dtype),
          input.value.name);

  Tensor tensor = Tensor::uninitialized(DType::Int64, input.shape);
  std::vector<std::int64_t> values(static_cast<std::size_t>(tensor.size()));
  const std::array<std::int64_t, 4> ends = {range.highest, range.lowest, -1, 0};
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::int64_t value = random.between(range.lowest, range.highest);
    if (recipe.integers == Integers::Ends && i % 3 != 2)
      value = ends[(i - i / 3 + (recipe.scale > 1 ? 0 : 1)) % ends.size()];
    if (recipe.integers == Integers::Ties && !indices && !is_mask && dtype != DType::Bool && random.below(2) == 0) {
      value = std::llround(thresholds_[random.below(thresholds_.size())]);
    }
    values[i] = std::clamp(value, range.lowest, range.highest);
  }
  if (indices && indices->distinct && !input.bounds) make_distinct(values, input.shape, *indices);
  std::copy(values.begin(), values.end(), tensor.mutable_values<std::int64_t>().begin());
  return tensor.cast(dtype);
}

}  // namespace circlet::verify
