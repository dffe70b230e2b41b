#include "converter/expression/small_weights.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/encoding.h"

namespace circlet::converter {
namespace {

// Fewer elements save less than the operator that widens them costs.
constexpr std::int64_t kFewestElements = 1024;

// How many neighbouring weights meet each element of `factor`, if it varies along one stretch of their axes.
std::optional<std::int64_t> run_of(const Shape& weights, Shape factor) {
  if (factor.size() > weights.size()) return std::nullopt;
  factor.insert(factor.begin(), weights.size() - factor.size(), 1);
  std::int64_t run = 1;
  std::size_t axis = weights.size();
  for (; axis > 0 && factor[axis - 1] == 1; --axis) run *= weights[axis - 1];
  while (axis > 0 && factor[axis - 1] == weights[axis - 1]) --axis;
  while (axis > 0 && factor[axis - 1] == 1) --axis;
  return axis == 0 && run > 1 ? std::optional(run) : std::nullopt;
}

template <typename Test>
bool all_elements(const Tensor& tensor, Test test) {
  const std::vector<double> elements = tensor.to_reals();
  return std::all_of(elements.begin(), elements.end(), test);
}

bool take_zero_points(Encoding& encoding, const Tensor& zero_points, std::int64_t run) {
  const DType dtype = dtype_of(encoding.codes);
  const auto is_code = [&](double zero) {
    return zero == std::floor(zero) && zero >= static_cast<double>(lowest_integer(dtype)) &&
           zero <= static_cast<double>(highest_integer(dtype));
  };
  if (encoding.scales.defined() || !all_elements(zero_points, is_code)) return false;
  encoding.scales = Tensor::full(DType::Float32, {zero_points.size()}, Scalar::real(1));
  encoding.zero_points = zero_points.cast(dtype);
  encoding.run = run;
  return true;
}

bool take_scales(Encoding& encoding, const Tensor& scales, std::int64_t run) {
  if (!all_elements(scales, [](double scale) { return scale > 0 && std::isnormal(static_cast<float>(scale)); }))
    return false;
  if (encoding.scales.defined()) {
    if (!all_elements(encoding.scales, [](double scale) { return scale == 1; })) return false;
    if (encoding.zero_points.defined() && encoding.zero_points.size() == 1) {
      encoding.zero_points = Tensor::full(encoding.zero_points.dtype(), {scales.size()}, encoding.zero_points.at(0));
    } else if (encoding.run != run || encoding.scales.size() != scales.size()) {
      return false;
    }
  }
  encoding.scales = scales.narrowed();
  encoding.run = run;
  return true;
}

}  // namespace

std::optional<Tensor> fold_into_encoding(std::string_view op, const std::vector<Tensor>& operands,
                                         const TensorType& result) {
  if (operands.empty() || result.dtype != DType::Float32) return std::nullopt;
  const Tensor& weights = operands[0];
  if (weights.rank() < 2 || weights.size() < kFewestElements || weights.shape() != result.shape) return std::nullopt;
  if (op == "CAST") return codes_of(weights.dtype()) ? std::optional(as_float32(weights)) : std::nullopt;

  const Encoding* given = whole_encoding(weights);
  if ((op != "SUB" && op != "MUL") || given == nullptr || is_half(given->codes) || is_ggml(given->codes))
    return std::nullopt;
  const std::optional<std::int64_t> run = run_of(weights.shape(), operands.at(1).shape());
  Encoding encoding = *given;
  if (!run || !(op == "SUB" ? take_zero_points : take_scales)(encoding, operands[1], *run)) return std::nullopt;
  return Tensor::encoded(DType::Float32, weights.shape(), std::move(encoding));
}

}  // namespace circlet::converter
