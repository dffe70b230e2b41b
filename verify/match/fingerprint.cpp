#include "verify/match/fingerprint.h"

#include <algorithm>
#include <cfloat>

#include "verify/random.h"
#include "verify/thresholds.h"

namespace circlet::verify {
namespace {

// Infinities and a mask's sentinels would swamp everything else, so they count as modest numbers: all alike, but equal
// only where they are.
double tamed(double element) {
  if (std::abs(element) < kSentinel) return element;
  const double size = std::log(std::fmin(std::abs(element), FLT_MAX)) / 100 + 3;
  return element < 0 ? -size : size;
}

std::vector<std::size_t> sample_positions(std::span<const double> elements) {
  constexpr std::size_t kSamples = 64;
  constexpr std::size_t kLongestSearch = 1024;
  std::vector<std::size_t> positions;
  Random random(elements.size());
  for (std::size_t i = 0; i < std::min(kSamples, elements.size()); ++i) {
    std::size_t position = elements.size() <= kSamples ? i : random.below(elements.size());
    // In a sparse tensor, random places would all hold the same value.
    for (std::size_t tries = 0; elements.size() > kSamples && i > 0 && tries < kLongestSearch &&
                                elements[position] == elements[positions.back()];
         ++tries) {
      position = (position + 1) % elements.size();
    }
    positions.push_back(position);
  }
  return positions;
}

}  // namespace

Moments Moments::of(std::span<const double> elements) {
  if (elements.empty()) return {};
  double sum = 0;
  double squares = 0;
  for (const double element : elements) {
    const double value = tamed(element);
    sum += value;
    squares += value * value;
  }
  const auto count = static_cast<double>(elements.size());
  const auto is_first = [first = tamed(elements[0])](double element) { return tamed(element) == first; };
  return {sum / count, std::sqrt(squares / count), std::all_of(elements.begin(), elements.end(), is_first)};
}

double Moments::distance_to(const Moments& other) const {
  const double apart = std::max(std::abs(mean - other.mean), std::abs(magnitude - other.magnitude));
  return apart == 0 ? 0 : apart / std::max(magnitude, other.magnitude);
}

Fingerprint::Fingerprint(const Tensor& source) : shape_(source.shape()), dtype_(source.dtype()) {
  const Tensor plain = source.cast(DType::Float64);
  const auto elements = plain.values<double>();
  moments_ = Moments::of(elements);
  const Shape strides = row_major_strides(shape_);
  for (const std::size_t position : sample_positions(elements)) {
    samples_.push_back(tamed(elements[position]));
    sample_squares_ += samples_.back() * samples_.back();
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      indices_.push_back(static_cast<std::int64_t>(position) / strides[axis] % shape_[axis]);
    }
  }
}

std::optional<Resemblance> Fingerprint::compare(std::span<const double> candidate, const Moments& moments,
                                                const std::vector<Layout>& layouts, double furthest) const {
  // A candidate may hold in float32 what the source has rounded to a half type.
  const bool is_half = is_floating(dtype_) && byte_width(dtype_) == 2;
  const double least = std::max(0.0, moments_.distance_to(moments) - (is_half ? unit_roundoff(dtype_) : 0));
  const double typical = moments_.magnitude * moments_.magnitude * static_cast<double>(samples_.size());
  const double energy = std::max({sample_squares_, typical, 1e-300});
  std::optional<Resemblance> best;
  for (const Layout& layout : layouts) {
    if (least >= furthest) break;
    const Shape strides = layout.strides_in_candidate(shape_);
    const double most = furthest * furthest * energy;
    double squares = 0;
    for (std::size_t i = 0; i < samples_.size() && squares <= most; ++i) {
      std::int64_t position = 0;
      for (std::size_t axis = 0; axis < strides.size(); ++axis)
        position += indices_[i * strides.size() + axis] * strides[axis];
      const double element = candidate[static_cast<std::size_t>(position)];
      const double difference = samples_[i] - tamed(is_half ? round_to(dtype_, element) : element);
      squares += difference * difference;
    }
    if (squares > most) continue;
    best = {std::max(least, std::sqrt(squares / energy)), layout};
    furthest = best->distance / 2;  // a later, less likely layout must do clearly better
  }
  return best;
}

}  // namespace circlet::verify
