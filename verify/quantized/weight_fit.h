#pragma once

#include <optional>
#include <vector>

#include "runtime/core/parallel.h"
#include "verify/quantized/weights.h"

// Holds one layer's stored weights against one constant of the source, with a factor for each channel.
namespace circlet::verify {

inline constexpr std::int64_t kFewestInChannel = 16;  // fewer say too little about the channel's factor

// A layer's weights, as [channel, element].
struct Weights {
  const Value& stored;
  Tensor values;
  bool channels_last;
  std::int64_t channels, length;

  std::int64_t position(std::int64_t channel, std::int64_t i) const {
    return channels_last ? i * channels + channel : channel * length + i;
  }
  // A few channels of a contiguous tensor that is laid out like the weights, each in one piece.
  Tensor rows(const Tensor& tensor, std::int64_t first, std::int64_t count) const {
    const Shape strides{position(1, 0), position(0, 1)};
    return tensor.view({count, length}, strides, tensor.offset() + position(first, 0)).cast(DType::Float32);
  }
  Tensor steps(std::int64_t first, std::int64_t count) const {
    return channels_last ? rows(weight_steps(stored), first, count)
                         : weight_steps(stored, position(first, 0), count * length);
  }
};

struct Stray {
  std::int64_t channel, element;
  double held, expected, distance;
};

// A channel that is the source's times a factor, and the weight in which that shows most.
struct Rescaled {
  double factor;
  Stray furthest;
};

struct Fit {
  double squares = 0;  // of the distances of all but the strays
  std::vector<Stray> strays;
  std::vector<Rescaled> channels;
  bool has_too_many = false, has_rescaled_inputs = false;
  bool is_plain = true;  // every weight lies within a step of the source's, without any factor
};

// By a few elements, whether a fit is worth trying.
bool resembles(const Weights& weights, const Tensor& source);
// Nothing unless all the weights but its strays are the source's nearest steps.
std::optional<Fit> find_strays(const Weights& weights, const Tensor& arranged, Parallel& parallel);

}  // namespace circlet::verify
