// Integer kernels that scale each row of the last axis by a statistic of it.

#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/reference/circle/fixed_point_functions.h"
#include "kernels/reference/circle/integer_functions.h"
#include "kernels/reference/circle/integer_operands.h"

namespace circlet::circle {
namespace {

using Row = std::span<Long>;

// `change` turns distances from the operand's zero point into distances from the result's.
Tensor map_rows(const Definition& definition, Call& call, const std::function<void(Row)>& change) {
  const auto length = static_cast<std::size_t>(checked_shape(definition, call).back());
  Tensor steps = centred(call, 0);
  const Row all = steps.mutable_values<Long>();
  for (std::size_t first = 0; first < all.size(); first += length) change(all.subspan(first, length));
  return finish(call, steps);
}

// Replaces each element by how far it lies below the largest.
void measure_from_peak(Row row) {
  const Long peak = *std::max_element(row.begin(), row.end());
  for (Long& x : row) x = peak - x;
}

// For each depth below the peak of an 8-bit row: the exponent with 5 whole bits, and its exponential.
class Exponentials {
 public:
  explicit Exponentials(double step) {
    const Multiplier to_exponent(std::min(step * 0x1p26, 0x1p30 - 1));
    const Long deepest = std::min<Long>((Long{31} << 26) >> std::max(to_exponent.exponent, 0), UINT8_MAX);
    for (Long depth = 0; depth <= deepest; ++depth) {
      exponents_.push_back(to_exponent.times(-depth));
      powers_.push_back(fixed_exp(exponents_.back()));
    }
  }

  bool counts(Long depth) const { return depth < std::ssize(powers_); }
  Long exponent(Long depth) const { return exponents_[static_cast<std::size_t>(depth)]; }
  Long power(Long depth) const { return counts(depth) ? powers_[static_cast<std::size_t>(depth)] : 0; }
  // With 12 whole bits.
  Long sum(Row depths) const {
    return std::accumulate(depths.begin(), depths.end(), Long{0},
                           [&](Long total, Long depth) { return total + shift_down(power(depth), 12); });
  }

 private:
  std::vector<Long> exponents_, powers_;
};

Tensor softmax_by_series(const Definition& definition, Call& call, double step, int result_bits) {
  const Exponentials exponentials(step);
  return map_rows(definition, call, [&](Row row) {
    measure_from_peak(row);
    const Fraction share = fixed_reciprocal(exponentials.sum(row));
    for (Long& x : row)
      x = shift_down(high_product(share.mantissa, exponentials.power(x)), share.shift + 12 - result_bits);
  });
}

// The kernel of luci-interpreter and onert, which honours any grid of the result.
Tensor softmax_by_float_table(const Definition& definition, Call& call, float step) {
  std::array<float, UINT8_MAX + 1> powers{};
  for (std::size_t depth = 0; depth < powers.size(); ++depth)
    powers[depth] = std::exp(-step * static_cast<float>(depth));
  const float scale = output_scale(call), bump = call.output_value(0).type.dtype == DType::UInt8 ? 0.5F : 0;
  return map_rows(definition, call, [&](Row row) {
    measure_from_peak(row);
    float sum = 0;
    for (const Long depth : row) sum += powers.at(static_cast<std::size_t>(depth));
    const float share = 1 / (sum * scale);
    for (Long& x : row) {
      const float steps = std::fmin(powers.at(static_cast<std::size_t>(x)) * share, 0x1p30F);
      x = static_cast<Long>(bump > 0 ? steps + bump : std::round(steps));
    }
  });
}

// One table has exp from -10 to 0, and another 1 / (1 + x) from 0 to 1.
Tensor softmax_by_polylines(const Definition& definition, Call& call, double step) {
  constexpr double kSteps = UINT16_MAX;
  static const Polyline power(std::function([](double x) { return std::exp(x); }), 10 / kSteps, INT16_MAX, 2 / kSteps);
  static const Polyline inverse(std::function([](double x) { return 1 / (1 + x); }), 1 / kSteps, INT16_MIN, 2 / kSteps);
  const Multiplier to_table(step / (10 / kSteps));
  return map_rows(definition, call, [&](Row row) {
    measure_from_peak(row);
    for (Long& x : row) x = power(to_table.times(-x) + INT16_MAX);
    const Long sum = std::accumulate(row.begin(), row.end(), Long{0});
    const int bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(sum)));
    const Long share = inverse(shift_down(sum << 17, bits) - 65536 + INT16_MIN);
    for (Long& x : row) x = shift_down(x * share, bits - 1);
  });
}

}  // namespace

Tensor integer_softmax(const Definition& definition, Call& call) {
  const Grid out(call.output_value(0));
  const auto beta = static_cast<float>(real_option(call.node(), "beta"));
  const float in = input_scale(call, 0);
  if (call.input(0).dtype() == DType::Int16) return softmax_by_polylines(definition, call, double{in} * beta);
  const int bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(out.highest - out.lowest)));
  const bool fills_its_type = out.zero_point == out.lowest && std::fabs(std::ldexp(out.scale, bits) - 1) <= 1e-3F;
  return fills_its_type ? softmax_by_series(definition, call, double{in} * beta, bits)
                        : softmax_by_float_table(definition, call, in * beta);
}

// The result counts sixteenths.
Tensor integer_log_softmax(const Definition& definition, Call& call) {
  const Exponentials exponentials(input_scale(call, 0));
  return map_rows(definition, call, [&](Row row) {
    measure_from_peak(row);
    const Long logarithm = fixed_log(std::min<Long>(exponentials.sum(row), INT32_MAX));
    for (Long& x : row) x = exponentials.counts(x) ? shift_down(exponentials.exponent(x) - logarithm, 22) : INT32_MIN;
  });
}

// The result counts 128ths. uint8 multiplies the element by 128, and int8 the factor.
Tensor integer_l2_normalization(const Definition& definition, Call& call) {
  const int early = call.input(0).dtype() == DType::UInt8 ? 7 : 0;
  return map_rows(definition, call, [&](Row row) {
    const Fraction root = fixed_inverse_root(std::inner_product(row.begin(), row.end(), row.begin(), Long{0}));
    const Multiplier factor(root.mantissa, 7 - early - root.shift);
    for (Long& x : row) x = factor.times(x * (1 << early));
  });
}

}  // namespace circlet::circle
