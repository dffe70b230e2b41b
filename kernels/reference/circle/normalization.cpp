// Operators that scale elements by a statistic of their neighbours.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/layout.h"

namespace circlet::circle {
namespace {

using Row = std::span<const double>;

TensorType rows_rule(const Operands& operands) {
  require(!operands.shape(0).empty(), "a scalar has no axis");
  return like_floating_input(operands);
}

// Calls map(row, result) along the last axis.
Tensor map_rows(Call& call, const TensorType& type, const std::function<void(Row, double*)>& map) {
  const Reals x(call.input(0));
  Result<double> y(type);
  const std::int64_t length = type.shape.back();
  for_each_piece(y.size() / length, length, call.parallel(), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      map({x.data() + row * length, static_cast<std::size_t>(length)}, y.data() + row * length);
    }
  });
  call.note_terms(length);
  return y.finish();
}

double sum_of_squares(Row row) { return std::inner_product(row.begin(), row.end(), row.begin(), 0.0); }

Tensor softmax(Call& call, const TensorType& type) {
  const double beta = real_option(call.node(), "beta");
  return map_rows(call, type, [=](Row x, double* y) {
    const double peak = beta < 0 ? *std::min_element(x.begin(), x.end()) : *std::max_element(x.begin(), x.end());
    double total = 0;
    for (std::size_t i = 0; i < x.size(); ++i) total += y[i] = std::exp((x[i] - peak) * beta);
    for (std::size_t i = 0; i < x.size(); ++i) y[i] /= total;
  });
}

Tensor log_softmax(Call& call, const TensorType& type) {
  return map_rows(call, type, [](Row x, double* y) {
    const double peak = *std::max_element(x.begin(), x.end());
    double total = 0;
    for (const double value : x) total += std::exp(value - peak);
    const double logarithm = std::log(total);
    for (std::size_t i = 0; i < x.size(); ++i) y[i] = x[i] - peak - logarithm;
  });
}

Tensor l2_normalization(Call& call, const TensorType& type) {
  return map_rows(call, type, [](Row x, double* y) {
    const double norm = std::max(std::sqrt(sum_of_squares(x)), double{1e-6F});
    for (std::size_t i = 0; i < x.size(); ++i) y[i] = x[i] / norm;
  });
}

Tensor local_response_normalization(Call& call, const TensorType& type) {
  const std::int64_t radius = integer_option(call.node(), "radius");
  require(radius >= 0, "the radius is {}", radius);
  const double bias = real_option(call.node(), "bias"), alpha = real_option(call.node(), "alpha");
  const double beta = real_option(call.node(), "beta");
  const auto reach = static_cast<std::size_t>(radius);
  return map_rows(call, type, [=](Row x, double* y) {
    for (std::size_t i = 0; i < x.size(); ++i) {
      const std::size_t first = i - std::min(i, reach), end = std::min(x.size(), i + reach + 1);
      y[i] = x[i] * std::pow(bias + alpha * sum_of_squares(x.subspan(first, end - first)), -beta);
    }
  });
}

// Each operand after the first holds one value for all channels, or one for each.
TensorType per_channel_rule(const Operands& operands, std::size_t channel_axis, std::size_t required) {
  for (std::size_t slot = 1; slot < std::max(required, operands.count()); ++slot) {
    operands.require_floating(slot);
    const std::int64_t count = size_product(operands.shape(slot), 0, operands.shape(slot).size());
    if (count != 1) same_size(count, operands.shape(0)[channel_axis], "the numbers of factors and of channels");
  }
  return like_floating_input(operands);
}

Reals per_channel(const Tensor& values, std::int64_t channels) {
  return Reals(broadcast(values.reshaped({values.size()}), {channels}));
}

TensorType rms_norm_rule(const Operands& operands) {
  return per_channel_rule(operands, rows_rule(operands).shape.size() - 1, 2);
}

Tensor rms_norm(Call& call, const TensorType& type) {
  const double epsilon = real_option(call.node(), "epsilon");
  const Reals gamma = per_channel(call.input(1), type.shape.back());
  // An early revision of the operator took a third operand.
  const Reals beta =
      per_channel(call.has_input(2) ? call.input(2) : Tensor::zeros(DType::Float64, {}), type.shape.back());
  return map_rows(call, type, [&](Row x, double* y) {
    const double scale = 1 / std::sqrt(sum_of_squares(x) / static_cast<double>(x.size()) + epsilon);
    for (std::size_t i = 0; i < x.size(); ++i) y[i] = x[i] * scale * gamma.data()[i] + beta.data()[i];
  });
}

// Rank 4 is [batch, height, width, channels]. Rank 3 is [batch, channels, length], as in luci-interpreter.
TensorType instance_norm_rule(const Operands& operands) {
  const std::size_t rank = operands.shape(0).size();
  require(rank == 3 || rank == 4, "the operand must have rank 3 or 4, not {}", rank);
  return per_channel_rule(operands, rank == 3 ? 1 : 3, 3);
}

Tensor instance_norm(Call& call, const TensorType& type) {
  const Shape& shape = type.shape;
  const bool channels_last = shape.size() == 4;
  const Lanes lanes(channels_last ? Shape{shape[0], shape[1] * shape[2], shape[3]} : shape, channels_last ? 1 : 2);
  const std::int64_t channels = shape[channels_last ? 3 : 1], width = lanes.inner;
  const double epsilon = real_option(call.node(), "epsilon"), count = static_cast<double>(lanes.length);
  const Reals x(call.input(0)), gamma = per_channel(call.input(1), channels),
                                beta = per_channel(call.input(2), channels);
  Result<double> y(type);
  for_each_piece(lanes.outer, lanes.length * width, call.parallel(), [&](std::int64_t begin, std::int64_t end) {
    std::vector<double> statistics(static_cast<std::size_t>(2 * width));
    double *mean = statistics.data(), *scale = mean + width;
    for (std::int64_t instance = begin; instance < end; ++instance) {
      const std::int64_t first = instance * lanes.length * width, first_channel = instance * width % channels;
      const auto for_each_element = [&](auto visit) {
        for (std::int64_t at = first; at < first + lanes.length * width; at += width) {
          for (std::int64_t c = 0; c < width; ++c) visit(at + c, c);
        }
      };
      std::fill(statistics.begin(), statistics.end(), 0.0);
      for_each_element([&](std::int64_t at, std::int64_t c) { mean[c] += x[at]; });
      for (std::int64_t c = 0; c < width; ++c) mean[c] /= count;
      for_each_element([&](std::int64_t at, std::int64_t c) { scale[c] += (x[at] - mean[c]) * (x[at] - mean[c]); });
      for (std::int64_t c = 0; c < width; ++c)
        scale[c] = gamma[first_channel + c] / std::sqrt(scale[c] / count + epsilon);
      for_each_element(
          [&](std::int64_t at, std::int64_t c) { y[at] = (x[at] - mean[c]) * scale[c] + beta[first_channel + c]; });
    }
  });
  call.note_terms(lanes.length);
  return y.finish();
}

}  // namespace

void define_normalization(Definitions& d) {
  d.add("SOFTMAX", rows_rule, softmax);
  d.add("LOG_SOFTMAX", rows_rule, log_softmax);
  d.add("L2_NORMALIZATION", rows_rule, l2_normalization);
  d.add("LOCAL_RESPONSE_NORMALIZATION", rows_rule, local_response_normalization);
  d.add("RMS_NORM", rms_norm_rule, rms_norm);
  d.add("INSTANCE_NORM", instance_norm_rule, instance_norm);
}

}  // namespace circlet::circle
