#include "verify/compare/jitter.h"

#include <algorithm>

#include "runtime/ir/quantization.h"
#include "verify/compare/deviation.h"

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

constexpr double kGeluSaturates = 16;

bool is_gelu(const Node& node) { return node.op == "GELU" || node.op.starts_with("aten.gelu"); }

// A p-norm's exponent 1/p is rounded, which moves the result by as many roundings as its logarithm.
bool takes_odd_root(const Node& node) {
  const Attribute order = node.attributes.get_or("ord", node.attributes.get_or("p", {}));
  if (!order.is<double>() && !order.is<std::int64_t>()) return false;
  return std::isfinite(order.real()) && order.real() != 0 && std::abs(order.real()) != 1 && std::abs(order.real()) != 2;
}

bool rounds(Numerics numerics) {
  return numerics == Numerics::Rounds || numerics == Numerics::Sums || numerics == Numerics::RoundsThenSteps;
}

}  // namespace

Tensor Jitter::moved(const Tensor& tensor, double roundings) {
  const Tensor wide = tensor.widened();
  Tensor result = wide.shares_storage_with(tensor) ? Tensor::wide_uninitialized(tensor.dtype(), tensor.shape()) : wide;
  const auto from = wide.values<double>();
  const auto to = result.mutable_values<double>();
  // Among many elements some meet the worst case anyway, so there the moves need be no larger than real roundings are.
  const double share = imitation_ == Imitation::Conversion && tensor.size() >= 16 ? 0.6 : 1;
  const double size = gain_ * roundings * share * rounding_of(tensor.dtype());
  const double smallest_normal = 4 / highest_real(tensor.dtype());
  for (std::size_t first = 0; first < to.size(); first += kFactors) {
    const double* factor = factors().data() + random_.below(kFactors);
    const std::size_t count = std::min(kFactors, to.size() - first);
    for (std::size_t i = 0; i < count; ++i) to[first + i] = from[first + i] * (1 + size * factor[i]);
    if (tensor.dtype() != DType::Float16) continue;
    for (std::size_t i = 0; i < count; ++i) {
      double& element = to[first + i];
      if (element != 0 && std::abs(element) < smallest_normal) element += size * smallest_normal * factor[i];
    }
  }
  return result;
}

Tensor Jitter::moved_within(const Tensor& tensor, const Tensor& steps) {
  Tensor result = Tensor::wide_uninitialized(tensor.dtype(), tensor.shape());
  result.assign(tensor);
  const float* step = steps.values<float>().data();
  for (double& element : result.mutable_values<double>()) element += gain_ * (random_.uniform() - 0.5) * *step++;
  return result;
}

std::optional<std::vector<Tensor>> Jitter::before_node(const Graph& graph, const Node& node, const Kernel& kernel,
                                                       std::vector<Tensor>& inputs) {
  // Each term of a product has a weight and an activation in it. Moving the activation alone gives the same noise but
  // for a factor of the square root of two, and a large weight then stays where it is mapped.
  constexpr std::int64_t kLargeWeight = 1 << 14;
  if (!rounds(kernel.traits.numerics)) return std::nullopt;
  const auto is_large_weight = [&](std::size_t slot) {
    return kernel.traits.numerics == Numerics::Sums && inputs[slot].size() > kLargeWeight &&
           graph.value(node.inputs[slot]).is_constant();
  };
  // A function of one integer tensor takes it as reals, and is as sensitive as for any other reals.
  if (kernel.traits.numerics == Numerics::Rounds && inputs.size() == 1 && inputs[0].defined() &&
      is_integer(inputs[0].dtype()) && node.op.starts_with("aten.") && node.outputs.size() == 1 &&
      graph.value(node.outputs[0]).type.dtype == DType::Float32) {
    inputs[0] = inputs[0].cast(DType::Float32);
  }
  std::vector<std::size_t> movable;
  bool spares_weight = false;
  for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
    if (!inputs[slot].defined() || !is_floating(inputs[slot].dtype()) || node.aliases == slot) continue;
    if (graph.value(node.inputs[slot]).aten.is_number || std::count(node.writes.begin(), node.writes.end(), slot) > 0)
      continue;
    spares_weight = spares_weight || is_large_weight(slot);
    if (!is_large_weight(slot)) movable.push_back(slot);
  }
  for (const std::size_t slot : movable) inputs[slot] = moved(inputs[slot], spares_weight ? std::numbers::sqrt2 : 1);
  if (node.op.starts_with("aten.grid_sampler") && std::count(movable.begin(), movable.end(), 1) > 0) {
    // A coordinate is measured from -1 before it is used, so its error does not shrink near 0.
    for (double& coordinate : inputs[1].mutable_values<double>()) coordinate += 1;
    inputs[1] = moved(inputs[1]);
    for (double& coordinate : inputs[1].mutable_values<double>()) coordinate -= 1;
  }
  return std::nullopt;
}

void Jitter::after_node(const Call& call, const Kernel& kernel, std::vector<Tensor>& results) {
  if (!rounds(kernel.traits.numerics)) return;
  const bool sums_in_float32 = imitation_ == Imitation::Float32 || constant_;
  const double growth = sums_in_float32 ? std::max(1.0, std::sqrt(static_cast<double>(call.terms())) / 2) : 1;
  for (Tensor& result : results) {
    if (!result.defined() || !is_floating(result.dtype())) continue;
    // Half precision is summed in float32 and rounded once.
    double roundings = byte_width(result.dtype()) > 2 ? growth : 1;
    if (const double largest = takes_odd_root(call.node()) ? scale_of(result).largest[0] : 0; largest > 0) {
      roundings = std::max(roundings, std::abs(std::log(largest)));
    }
    Tensor changed = moved(result, roundings);
    if (imitation_ == Imitation::Float32 && is_gelu(call.node()) && call.input(0).shape() == result.shape()) {
      // Its usual formula adds erf to 1, so the error follows the operand, however small the result is.
      const std::vector<double> operand = call.input(0).to_reals();
      const std::vector<double> shifted = moved(call.input(0)).to_reals();
      const auto elements = changed.mutable_values<double>();
      for (std::size_t i = 0; i < elements.size(); ++i) {
        if (std::abs(operand[i]) < kGeluSaturates) elements[i] += shifted[i] - operand[i];
      }
    }
    if (!call.node().writes.empty() && result.is_writable()) {
      result.assign(changed);
    } else if (!call.node().aliases) {
      result = changed;
    }
  }
}

}  // namespace circlet::verify
