#include "verify/quantized/weight_fit.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/ir/small_weights.h"
#include "verify/thresholds.h"

namespace circlet::verify {
namespace {

// Q4_0 has one step fewer on one side, and a scale that is rounded itself.
constexpr float kPlainSteps = 1.01F;

// Sums over two runs of numbers, which tell whether one is a multiple of the other.
struct Proportion {
  double product = 0, held_squares = 0, source_squares = 0;
  std::int64_t count = 0;

  void add(double held, double source) {
    product += held * source;
    held_squares += held * held;
    source_squares += source * source;
    ++count;
  }
  bool holds() const { return product * product > 0.9 * held_squares * source_squares; }
};

struct Channel {
  std::span<const float> held, steps, source;

  // In steps, of which a pruned channel has none.
  double distance(std::size_t i, double factor) const {
    return std::abs(held[i] - factor * source[i]) / std::max(steps[i], std::numeric_limits<float>::min());
  }

  // The sum of the squared distances, if none is over a step. Most layers have no factor, and need no more than this.
  std::optional<double> plain_squares() const {
    float squares = 0;
    bool is_near = true;
    for (std::size_t i = 0; i < held.size(); ++i) {
      const float apart = std::abs(held[i] - source[i]) / std::max(steps[i], std::numeric_limits<float>::min());
      is_near &= apart <= kPlainSteps;
      squares += apart * apart;
    }
    return is_near ? std::optional<double>(squares) : std::nullopt;
  }

  // Least squares, and then again without the elements that fit worst.
  double fit_factor() const {
    std::size_t nearest = 0;
    for (std::size_t i = 0; i < held.size(); ++i) nearest += std::abs(held[i] - source[i]) <= 0.501F * steps[i] ? 1 : 0;
    double factor = 1, bound = 4 * nearest > 3 * held.size() ? 1 : HUGE_VAL;
    for (int round = 0; round < 4; ++round) {
      Proportion inliers;
      for (std::size_t i = 0; i < held.size(); ++i) {
        if (distance(i, factor) <= bound) inliers.add(held[i], source[i]);
      }
      const double earlier =
          std::exchange(factor, inliers.source_squares > 0 ? inliers.product / inliers.source_squares : factor);
      double worst = 0;
      for (std::size_t i = 0; i < held.size(); ++i) {
        if (distance(i, earlier) <= bound) worst = std::max(worst, distance(i, factor));
      }
      if (worst < 1) break;
      bound = std::max(1.0, worst / 2);
    }
    return factor;
  }

  // A quantizer may clip the largest weights of those that share a scale.
  bool is_clipped(std::size_t i, double expected, std::size_t run) const {
    const auto group = held.subspan(i / run * run, std::min(run, held.size() - i / run * run));
    const auto [lowest, highest] = std::minmax_element(group.begin(), group.end());
    const double reach = std::max(-*lowest, *highest);
    const bool is_end = held[i] != 0 && (held[i] == *lowest || held[i] == *highest) && 4 * std::abs(held[i]) > reach;
    return is_end && expected / held[i] > 1;
  }
};

std::optional<Stray> furthest_unscaled(const Channel& channel, std::int64_t number, std::size_t run) {
  std::optional<Stray> furthest;
  for (std::size_t i = 0; i < channel.held.size(); ++i) {
    const double distance = channel.distance(i, 1);
    if (distance > (furthest ? furthest->distance : kStraySteps) && !channel.is_clipped(i, channel.source[i], run))
      furthest = {number, static_cast<std::int64_t>(i), channel.held[i], channel.source[i], distance};
  }
  return furthest;
}

void fit_channels(const Weights& weights, const Tensor& source, std::int64_t first, std::int64_t count, Fit& fit) {
  const Tensor held = weights.rows(weights.values, first, count), steps = weights.steps(first, count);
  const Tensor wanted = weights.rows(source, first, count);
  const auto length = static_cast<std::size_t>(weights.length);
  const Encoding* blocks = block_encoding(weights.stored);
  const auto run = static_cast<std::size_t>(blocks == nullptr        ? weights.length
                                            : is_ggml(blocks->codes) ? kGgmlBlock
                                                                     : blocks->run);
  for (std::int64_t number = 0; number < count && !fit.has_too_many; ++number) {
    const auto row = [&](const Tensor& rows) {
      return rows.values<float>().subspan(static_cast<std::size_t>(number) * length, length);
    };
    const Channel channel{row(held), row(steps), row(wanted)};
    if (const std::optional<double> squares = channel.plain_squares()) {
      fit.squares += *squares;
      continue;
    }
    fit.is_plain = false;
    const double factor = channel.fit_factor();
    if (const auto furthest = factor == 1 ? std::nullopt : furthest_unscaled(channel, first + number, run))
      fit.channels.push_back({factor, *furthest});
    double squares = 0;
    for (std::size_t i = 0; i < length; ++i) {
      const double distance = channel.distance(i, factor), expected = factor * channel.source[i];
      if (distance > 0.6 && channel.is_clipped(i, expected, run)) continue;
      if (distance <= kStraySteps) {
        squares += distance * distance;
      } else {
        fit.strays.push_back({first + number, static_cast<std::int64_t>(i), channel.held[i], expected, distance});
      }
    }
    fit.squares += squares;
    fit.has_too_many = static_cast<double>(fit.strays.size()) > kMostStrayShare * static_cast<double>(source.size());
  }
}

}  // namespace

bool resembles(const Weights& weights, const Tensor& source) {
  constexpr std::int64_t kChannelsTried = 5;
  std::int64_t alike = 0;
  for (std::int64_t tried = 0; tried < kChannelsTried; ++tried) {
    const std::int64_t channel = tried * (weights.channels - 1) / (kChannelsTried - 1);
    Proportion proportion;
    for (std::int64_t i = 0; i < kFewestInChannel; ++i) {
      const std::int64_t at = weights.position(channel, i * (weights.length - 1) / (kFewestInChannel - 1));
      proportion.add(weights.values.real(at), source.real(at));
    }
    alike += proportion.holds() ? 1 : 0;
  }
  return alike >= 2;
}

std::optional<Fit> find_strays(const Weights& weights, const Tensor& arranged, Parallel& parallel) {
  constexpr std::int64_t kElementsAtOnce = 1 << 16;
  const Tensor source = arranged.reshaped({arranged.size()});
  const std::int64_t at_once =
      weights.channels_last ? weights.channels : std::max<std::int64_t>(kElementsAtOnce / weights.length, 1);
  std::vector<Fit> fits(parallel.workers());
  parallel.for_each(static_cast<std::size_t>((weights.channels + at_once - 1) / at_once),
                    [&](std::size_t task, std::size_t worker) {
                      const std::int64_t first = static_cast<std::int64_t>(task) * at_once;
                      if (!fits[worker].has_too_many)
                        fit_channels(weights, source, first, std::min(at_once, weights.channels - first), fits[worker]);
                    });
  Fit all;
  for (const Fit& fit : fits) {
    all.squares += fit.squares;
    all.is_plain = all.is_plain && fit.is_plain;
    all.strays.insert(all.strays.end(), fit.strays.begin(), fit.strays.end());
    all.channels.insert(all.channels.end(), fit.channels.begin(), fit.channels.end());
  }
  const auto count = static_cast<double>(source.size());
  if (all.squares > kRoundingSquare * count || static_cast<double>(all.strays.size()) > kMostStrayShare * count)
    return std::nullopt;

  // An input channel that was rescaled throughout may be made up for elsewhere, which the segments decide.
  std::map<std::int64_t, Proportion> columns;
  for (const Stray& stray : all.strays) columns[stray.element].add(stray.held, stray.expected);
  all.has_rescaled_inputs =
      0 < std::erase_if(all.strays, [&](const Stray& stray) {
        const Proportion& column = columns.at(stray.element);
        return column.count >= std::max<std::int64_t>(4, weights.channels / 8) && column.product > 0 && column.holds();
      });
  return all;
}

}  // namespace circlet::verify
