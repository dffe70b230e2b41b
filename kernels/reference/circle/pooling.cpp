// Pools over [batch, height, width, channels]. Padding takes no part, not even in an average's divisor.

#include <algorithm>
#include <cmath>

#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/layout.h"
#include "kernels/reference/circle/window.h"

namespace circlet::circle {
namespace {

using Long = std::int64_t;

struct Pool {
  Pool(const Node& node, const Shape& x)
      : height(node, 'h', x[1], integer_option(node, "filter_height")),
        width(node, 'w', x[2], integer_option(node, "filter_width")) {
    require(height.filter > 0 && width.filter > 0, "the filter is {} by {}", height.filter, width.filter);
  }

  Window height, width;
};

TensorType pool_rule(const Operands& operands) {
  operands.require_floating(0);
  const Shape& x = operands.shape(0, 4);
  const Pool pool(operands.node(), x);
  return {operands.dtype(0), {x[0], pool.height.output, pool.width.output, x[3]}};
}

// The input positions [first, end) under a window.
std::pair<Long, Long> covered(const Window& window, Long position) {
  return {std::max<Long>(0, window.position(position, 0)),
          std::min(window.input, window.position(position, window.filter))};
}

// Folds each window from `start`, and then calls finish(folded, number of elements).
template <typename Fold, typename Finish>
Tensor pool(Call& call, const TensorType& type, double start, Fold fold, Finish finish) {
  const Pool p(call.node(), call.input(0).shape());
  const Long channels = type.shape[3];
  const Long area = std::min(p.height.filter, p.height.input) * std::min(p.width.filter, p.width.input);
  const Reals x(call.input(0));
  Result<double> y(type);
  for_each_piece(y.size() / channels, channels * area, call.parallel(), [&](Long begin, Long end) {
    for (Long position = begin; position < end; ++position) {
      const auto [left, right] = covered(p.width, position % p.width.output);
      const auto [top, bottom] = covered(p.height, position / p.width.output % p.height.output);
      const Long batch = position / p.width.output / p.height.output;
      double* folded = y.data() + position * channels;
      std::fill_n(folded, channels, start);
      for (Long h = top; h < bottom; ++h) {
        for (Long w = left; w < right; ++w) {
          const double* pixel = x.data() + ((batch * p.height.input + h) * p.width.input + w) * channels;
          for (Long c = 0; c < channels; ++c) folded[c] = fold(folded[c], pixel[c]);
        }
      }
      const auto count = static_cast<double>((bottom - top) * (right - left));
      for (Long c = 0; c < channels; ++c) folded[c] = finish(folded[c], count);
    }
  });
  call.note_terms(area);
  return y.finish();
}

Tensor max_pool(Call& call, const TensorType& type) {
  const auto larger = [](double a, double b) { return b > a || b != b ? b : a; };
  return pool(call, type, -HUGE_VAL, larger, [](double largest, double) { return largest; });
}

Tensor average_pool(Call& call, const TensorType& type) { return pool(call, type, 0, std::plus<>(), std::divides<>()); }

Tensor l2_pool(Call& call, const TensorType& type) {
  const auto add_square = [](double sum, double x) { return sum + x * x; };
  return pool(call, type, 0, add_square, [](double sum, double count) { return std::sqrt(sum / count); });
}

}  // namespace

void define_pooling(Definitions& d) {
  d.add("MAX_POOL_2D", pool_rule, max_pool);
  d.add("AVERAGE_POOL_2D", pool_rule, average_pool);
  d.add("L2_POOL_2D", pool_rule, l2_pool);
}

}  // namespace circlet::circle
