#include "verify/segments/draws.h"

#include <algorithm>
#include <numeric>

#include "verify/thresholds.h"

namespace circlet::verify {
namespace {

template <typename Item>
void shuffle(std::vector<Item>& items, Random& random) {
  for (std::size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[random.below(i)]);
}

std::size_t rounds_for(std::size_t values, const Shape& shape) {
  const auto size = static_cast<std::size_t>(std::max<std::int64_t>(element_count(shape), 1));
  return (values + size - 1) / size;
}

double either_sign(double magnitude, Random& random) { return random.below(2) == 0 ? magnitude : -magnitude; }

}  // namespace

Draws::Draws(Slot slot, const std::set<double>& constants, std::uint64_t seed) : slot_(std::move(slot)), random_(seed) {
  // Further out, a constant is a mask's fill or a type's limit, and no threshold.
  constexpr double kLargestThreshold = 1e12;
  const bool is_real = is_floating(slot_.type.dtype);
  for (const double constant : constants) {
    if (!is_real || std::abs(constant) <= kLargestThreshold * std::max(slot_.typical, 1.0))
      constants_.push_back(constant);
  }
  if (!constants.contains(0)) constants_.insert(constants_.begin(), 0);
  if (is_real) list_reals();
  if (is_integer(slot_.type.dtype)) list_integers();
}

void Draws::list_reals() {
  const double typical = slot_.typical, reach = kRealReach * std::max(typical, 1.0);
  const double unit = unit_roundoff(slot_.type.dtype);
  for (double magnitude = std::min(typical, 1.0) * 0x1p-24; magnitude < reach; magnitude *= 2) {
    for (const double sign : {1, -1}) points_.push_back(sign * std::min(reach, magnitude * (1 + random_.uniform())));
  }
  for (int quarter = -32; quarter <= 32; ++quarter) points_.push_back(quarter / 4.0);
  for (const auto& [width, count] : {std::pair(8.0, 64), std::pair(4 * typical, 48), std::pair(128.0, 24)}) {
    for (int i = 0; i < count; ++i) points_.push_back(width * (2 * (i + random_.uniform()) / count - 1));
  }
  shuffle(points_, random_);
  // The constants come first, so that a sampled segment's one sweep has them.
  for (const double constant : constants_) {
    for (const double factor : {1.0, -1.0, 0.5, 2.0, 1 + 2 * unit, 1 - 2 * unit, 1.01, 0.99})
      points_.insert(points_.begin(), constant * factor);
  }
}

void Draws::list_integers() {
  const auto [lowest, highest] = std::pair(slot_.domain.lowest, slot_.domain.highest);
  points_ = {static_cast<double>(lowest), static_cast<double>(highest)};
  const double reach = std::max(-points_[0], points_[1]);
  for (double magnitude = 1; magnitude <= reach; magnitude *= 2) {
    for (const double near : {magnitude - 1, magnitude, magnitude + 1, std::floor(magnitude * (1 + random_.uniform()))})
      points_.insert(points_.end(), {near, -near});
  }
  for (const double constant : constants_) {
    for (const double multiple : {constant, -constant, 2 * constant})
      points_.insert(points_.end(), {std::round(multiple) - 1, std::round(multiple), std::round(multiple) + 1});
  }
  std::erase_if(points_,
                [&, low = points_[0], high = points_[1]](double point) { return point < low || point > high; });
  for (std::int64_t value = std::max(lowest, -slot_.listed); value <= std::min(highest, slot_.listed); ++value)
    listing_.push_back(value);
  shuffle(points_, random_);
  shuffle(listing_, random_);
}

std::size_t Draws::sweep_rounds(std::int64_t places) const {
  return rounds_for(points_.size() * static_cast<std::size_t>(places), slot_.type.shape);
}

std::size_t Draws::listing_rounds() const { return rounds_for(listing_.size(), slot_.type.shape); }

void Draws::fill_reals(const Pattern& pattern, std::span<double> elements) {
  const double size = pattern.scale * slot_.typical, centre = pattern.shift * slot_.typical;
  std::size_t next = pattern.round * elements.size();
  for (double& element : elements) {
    if (pattern.reals == Pattern::Reals::Sweep) {
      // Once each point has been used, they come in any order, and half of them a little moved.
      const bool is_first = next < points_.size();
      element = points_[is_first ? next++ : random_.below(points_.size())];
      if (!is_first && random_.below(2) == 0) element *= 0.7 + 0.3 * random_.uniform();
    } else if (pattern.reals == Pattern::Reals::Ends) {
      element = pattern.shift * kRealReach * std::max(slot_.typical, 1.0);
    } else if (pattern.reals == Pattern::Reals::Ties) {
      element =
          random_.below(2) == 0 ? constants_[random_.below(constants_.size())] : std::round(3 * random_.bell()) / 4;
    } else {
      element = centre + size * random_.bell();
    }
    if (element == 0) element = 0;  // no negative zero
  }
  if (pattern.reals == Pattern::Reals::Rows) mark_rows(elements, size);
}

void Draws::mark_rows(std::span<double> elements, double size) {
  constexpr std::size_t kKinds = 12;  // of which the last few leave a row as it is
  constexpr double kFar = 200;
  const auto width = static_cast<std::size_t>(slot_.type.shape.empty() ? 1 : slot_.type.shape.back());
  std::size_t kind = random_.below(kKinds);
  for (std::size_t first = 0; first < elements.size(); first += width, kind = (kind + 5) % kKinds) {
    const std::span<double> row = elements.subspan(first, width);
    const double one = row[0];
    for (double& element : row) {
      const std::array<double, 8> changed = {
          0, one, 0, element, element + kFar * size, element - kFar * size, element / 1000, element * 30};
      if (kind < changed.size()) element = changed[kind];
    }
    if (kind == 2 || kind == 3) row[random_.below(width)] = either_sign(kFar * size, random_);
  }
}

void Draws::fill_integers(const Pattern& pattern, std::span<std::int64_t> elements) {
  constexpr double kNear = 9;
  const auto reach = static_cast<std::int64_t>(std::clamp(2 * slot_.typical, kNear, 0x1p61));
  const std::int64_t lowest = std::clamp(-reach, slot_.domain.lowest, slot_.domain.highest);
  const std::int64_t highest = std::clamp(reach, slot_.domain.lowest, slot_.domain.highest);
  std::size_t next = pattern.round * elements.size();
  for (std::int64_t& element : elements) {
    if (pattern.integers == Pattern::Integers::Every && !listing_.empty()) {
      element = listing_[next++ % listing_.size()];
    } else if (pattern.integers == Pattern::Integers::Sweep) {
      element = static_cast<std::int64_t>(points_[next < points_.size() ? next++ : random_.below(points_.size())]);
    } else {
      element = random_.between(lowest, highest);
    }
  }
}

// By turns: even odds, none, all, and a prefix or a suffix of each row, which may be empty.
void Draws::fill_truths(const Pattern& pattern, std::size_t trial, std::span<std::int64_t> elements) {
  const auto width = static_cast<std::size_t>(slot_.type.shape.empty() ? 1 : slot_.type.shape.back());
  const std::size_t kind = pattern.shift != 0 ? 0
                           : trial < 4        ? std::array<std::size_t, 4>{0, 3, 1, 2}[trial]
                                              : random_.below(6);
  for (std::size_t first = 0; first < elements.size(); first += width) {
    const std::size_t length = random_.below(3) == 0 ? random_.below(2) * width : random_.below(width + 1);
    for (std::size_t i = 0; i < width; ++i) {
      const std::array<bool, 6> truths = {random_.below(2) == 0,        false, true, i < length, width - i <= length,
                                          random_.below(width) < length};
      elements[first + i] = truths[kind] ? 1 : 0;
    }
  }
}

double Draws::within_bounds(const Pattern& pattern, double element, std::int64_t position) {
  const Interval whole = slot_.bounds->at(position);
  if (element >= whole.lowest && element <= whole.highest) return element;
  const double end = std::clamp(element, whole.lowest, whole.highest);
  const Interval near = slot_.bounds->at(position, 4 * std::max(std::abs(end), std::abs(element)));
  if (pattern.reals == Pattern::Reals::Ends || random_.below(2) == 0 || near.lowest == near.highest) return end;
  // What was shifted far out stays near its end, so that a whole row can lie there.
  const double width = near.highest - near.lowest;
  const bool stays =
      is_floating(slot_.type.dtype) && pattern.reals != Pattern::Reals::Sweep && std::abs(element - end) > width / 4;
  return stays ? end + std::copysign(width / 50, end - element) * random_.uniform()
               : near.lowest + width * random_.uniform();
}

Tensor Draws::draw(const Pattern& pattern, std::size_t trial, const Tensor& other) {
  const DType dtype = slot_.type.dtype;
  Tensor drawn = is_floating(dtype) ? Tensor::wide_uninitialized(dtype, slot_.type.shape)
                                    : Tensor::uninitialized(DType::Int64, slot_.type.shape);
  if (drawn.size() == 0) return drawn.cast(dtype);
  if (is_floating(dtype)) {
    fill_reals(pattern, drawn.mutable_values<double>());
  } else if (dtype == DType::Bool) {
    fill_truths(pattern, trial, drawn.mutable_values<std::int64_t>());
  } else {
    fill_integers(pattern, drawn.mutable_values<std::int64_t>());
  }
  const bool meets = pattern.reals == Pattern::Reals::Sweep && pattern.integers != Pattern::Integers::Every &&
                     other.defined() && other.type() == slot_.type &&
                     (is_floating(dtype) || slot_.domain.lowest < -1000);
  for (std::int64_t i = 0; meets && i < drawn.size(); i += 1 + random_.between(0, 6)) drawn.set(i, other.at(i));

  if (is_floating(dtype)) {
    const double highest = highest_real(dtype);
    const Tensor natural = trial % 2 == 0 && slot_.natural.defined() ? slot_.natural.widened() : Tensor();
    const double* held = natural.defined() ? natural.values<double>().data() : nullptr;
    std::int64_t position = 0;
    for (double& element : drawn.mutable_values<double>()) {
      element = std::clamp(element, -highest, highest);
      // Every other trial keeps the places that the probe has masked.
      if (held != nullptr && std::abs(held[position]) >= kSentinel) element = held[position];
      if (slot_.bounds) element = within_bounds(pattern, element, position);
      ++position;
    }
    drawn.round_to_declared();
  } else {
    const auto elements = drawn.mutable_values<std::int64_t>();
    for (std::size_t i = 0; slot_.bounds && i < elements.size(); ++i) {
      const auto element = static_cast<double>(elements[i]),
                 inside = within_bounds(pattern, element, static_cast<std::int64_t>(i));
      if (inside != element) elements[i] = std::llround(inside);
    }
    if (slot_.domain.distinct) make_distinct(elements, slot_.type.shape, slot_.domain);
    drawn = drawn.cast(dtype);
  }
  return slot_.is_sorted ? sorted_rows(drawn) : drawn;
}

}  // namespace circlet::verify
