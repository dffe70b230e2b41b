#include "verify/compare/jitter.h"

#include <algorithm>
#include <bit>

#include "runtime/ir/quantization.h"
#include "verify/compare/allowance.h"

namespace circlet::verify {
namespace {

// A prime, so that no stride of a tensor meets the same factors again and again.
constexpr std::size_t kFactors = 4093;

// Between a half and one in size, so that a tensor of one element cannot escape being moved.
const std::vector<double>& factors() {
  static const std::vector<double> table = [] {
    Random random(kFactors);
    std::vector<double> values(2 * kFactors);
    for (double& value : values) value = (random.below(2) == 0 ? 0.5 : -0.5) * (1 + random.uniform());
    return values;
  }();
  return table;
}

// Calls move(position, factor) for each position below `count`.
template <typename Move>
void with_factors(std::size_t count, Random& random, Move move) {
  for (std::size_t first = 0; first < count; first += kFactors) {
    const double* factor = factors().data() + random.below(kFactors);
    for (std::size_t i = first; i < std::min(count, first + kFactors); ++i) move(i, factor[i - first]);
  }
}

bool rounds(Numerics numerics) {
  return numerics == Numerics::Rounds || numerics == Numerics::Sums || numerics == Numerics::RoundsThenSteps;
}

// The bits of a double that are zero where it needs at most half of this type's digits.
std::uint64_t trailing_bits(DType dtype) {
  const int digits = -std::ilogb(unit_roundoff(dtype)) / 2;
  return (std::uint64_t{1} << static_cast<unsigned>(53 - digits)) - 1;
}

// A resize rounds each coordinate, whose error grows along the axis, and is then off by that much of an element.
Tensor resampling_error(const Tensor& operand, const Tensor& result) {
  std::int64_t longest = 0;
  for (std::size_t axis = 0; axis < std::min(operand.rank(), result.rank()); ++axis) {
    if (operand.shape()[axis] != result.shape()[axis]) longest = std::max(longest, operand.shape()[axis]);
  }
  return Tensor::full(DType::Float64, result.shape(),
                      Scalar::real(static_cast<double>(longest) * typical_size(operand)));
}

}  // namespace

Tensor Jitter::moved(const Tensor& tensor, double roundings, double least, bool spares_short) {
  // A mask's lowest number swamps whatever is added to it, in every precision.
  constexpr double kSwamps = 1e30;
  const Tensor wide = tensor.widened();
  Tensor result = Tensor::wide_uninitialized(tensor.dtype(), tensor.shape());
  const auto from = wide.values<double>();
  const auto to = result.mutable_values<double>();
  const double size = settings_.gain * roundings * std::min(rounding_of(tensor.dtype()), settings_.coarsest);
  const std::uint64_t trailing = trailing_bits(tensor.dtype());
  // A float32 sum rounds on the way, however few digits its terms have.
  spares_short = spares_short && !settings_.sums_in_float32;
  least = std::max(least, 4 / highest_real(tensor.dtype()));
  with_factors(to.size(), random_, [&](std::size_t i, double factor) {
    const double magnitude = std::abs(from[i]);
    const bool stays =
        (spares_short && (std::bit_cast<std::uint64_t>(magnitude) & trailing) == 0) || !(magnitude < kSwamps);
    to[i] = stays ? from[i] : from[i] + size * factor * std::max(magnitude, least);
  });
  return result;
}

Tensor Jitter::moved_by(const Tensor& tensor, const Tensor& distances, double share) {
  Tensor result = tensor.widened().clone();
  const Tensor plain = distances.cast(DType::Float64);
  const auto to = result.mutable_values<double>();
  const auto far = plain.values<double>();
  with_factors(to.size(), random_, [&](std::size_t i, double factor) { to[i] += share * factor * far[i]; });
  return result;
}

// An integer kernel may round to either neighbour.
Tensor Jitter::stepped(const Tensor& integers) {
  Tensor result = integers.cast(DType::Int64).clone();
  const auto to = result.mutable_values<std::int64_t>();
  const std::int64_t lowest = lowest_integer(integers.dtype()), highest = highest_integer(integers.dtype());
  with_factors(to.size(), random_, [&](std::size_t i, double factor) {
    to[i] = std::clamp(to[i] + (factor * settings_.gain > 0 ? 1 : -1), lowest, highest);
  });
  return result.cast(integers.dtype());
}

void Jitter::move_operands(const Graph& graph, const Node& node, const Traits& traits, std::vector<Tensor>& inputs) {
  // Each term of a product has a weight and an activation in it. Moving the activation alone gives the same noise but
  // for a factor of the square root of two, and a large weight then stays where it is mapped.
  constexpr std::int64_t kLargeWeight = 1 << 14;
  const auto is_real = [&](std::size_t slot) {
    return inputs[slot].defined() && is_floating(inputs[slot].dtype()) && node.aliases != slot &&
           !graph.value(node.inputs[slot]).aten.is_number &&
           std::count(node.writes.begin(), node.writes.end(), slot) == 0;
  };
  if (traits.open == Open::TieOrder && is_real(0)) inputs[0] = moved(inputs[0], 1, 0, false);
  if (!rounds(traits.numerics)) return;
  std::vector<std::size_t> movable;
  bool spares_weight = false;
  for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
    if (!is_real(slot)) continue;
    const bool is_large_weight = traits.numerics == Numerics::Sums && inputs[slot].size() > kLargeWeight &&
                                 graph.value(node.inputs[slot]).is_constant();
    spares_weight = spares_weight || is_large_weight;
    if (!is_large_weight) movable.push_back(slot);
  }
  // An operator that samples at coordinates measures them from an edge, so their error does not shrink near 0.
  const bool samples = traits.numerics == Numerics::RoundsThenSteps && traits.form == Form::Other;
  for (const std::size_t slot : movable) {
    const bool is_place = samples && slot == 1;
    const Tensor plain = inputs[slot];
    inputs[slot] = moved(plain, spares_weight ? std::numbers::sqrt2 : 1, is_place ? 1 : 0, !is_place);
    for (std::int64_t i = 0; is_place && traits.numbers_its_places && plain.rank() == 2 && i < plain.size();
         i += plain.shape()[1])
      inputs[slot].set_real(i, plain.real(i));
  }
}

void Jitter::move_results(const Call& call, const Traits& traits, bool is_constant, std::vector<Tensor>& results) {
  if (!rounds(traits.numerics)) return;
  const bool grows = settings_.sums_in_float32 || is_constant;
  const double growth = grows ? std::max(1.0, std::sqrt(static_cast<double>(call.terms())) / 2) : 1;
  for (std::size_t slot = 0; slot < std::min(results.size(), call.node().outputs.size()); ++slot) {
    Tensor& result = results[slot];
    if (is_quantized(call.output_value(slot)) && !is_floating(result.dtype())) result = stepped(result);
    if (!is_floating(result.dtype())) continue;
    // Half precision is summed in float32 and rounded once.
    double roundings = byte_width(result.dtype()) > 2 ? growth : 1;
    // A norm's root has a rounded exponent, which moves it by as many roundings as its logarithm.
    if (const double largest = traits.lowest == 0 && traits.form == Form::Other ? scale_of(result).largest[0] : 0;
        largest > 0)
      roundings = std::max(roundings, std::abs(std::log(largest)));
    Tensor changed = moved(result, roundings);
    if (traits.cancellation > 0 && call.input(0).size() > 0 &&
        (settings_.sums_in_float32 || !is_elementwise(traits.form))) {
      const double share =
          settings_.gain * traits.cancellation * std::min(rounding_of(result.dtype()), rounding_of(DType::Float32));
      changed = moved_by(changed, is_elementwise(traits.form) ? call.input(0) : resampling_error(call.input(0), result),
                         share);
    }
    if (!call.node().writes.empty() && result.is_writable()) {
      result.assign(changed);
    } else if (!call.node().aliases) {
      result = changed;
    }
  }
}

}  // namespace circlet::verify
