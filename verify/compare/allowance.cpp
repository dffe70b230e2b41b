#include "verify/compare/allowance.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace circlet::verify {
namespace {

// Within a tenth, from a number's bits.
double rough_log(double magnitude) {
  return static_cast<double>(std::bit_cast<std::int64_t>(magnitude)) * 0x1p-52 - 1022.94;
}

// The size that an element's position leads one to expect: a factor for each index along each axis, from geometric
// means. One huge channel or token therefore raises no other's.
class Level {
 public:
  Level(std::span<const double> elements, const Shape& shape) : shape_(shape), factors_(shape.size()) {
    constexpr double kFewest = 4;  // in a slice, for it to have a size of its own
    if (shape_.empty()) shape_ = {1}, factors_.resize(1);
    std::vector<std::vector<Mean>> slices;
    for (const std::int64_t size : shape_) slices.emplace_back(size);
    const auto width = static_cast<std::size_t>(shape_.back());
    Mean all;
    for (std::size_t first = 0; first < elements.size(); first += width) {
      Mean row;
      for (std::size_t i = 0; i < width; ++i) {
        const double magnitude = std::abs(elements[first + i]);
        if (!(magnitude > 0 && magnitude < kSentinel)) continue;
        const Mean one{rough_log(magnitude), 1};
        row += one;
        slices.back()[i] += one;
      }
      all += row;
      for (std::size_t axis = shape_.size() - 1, rest = first / width; axis-- > 0; rest /= slices[axis].size())
        slices[axis][rest % slices[axis].size()] += row;
    }
    overall_ = all.count > 0 ? std::exp2(all.value()) : 0;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      for (const Mean& slice : slices[axis])
        factors_[axis].push_back(slice.count >= kFewest ? std::exp2(slice.value() - all.value()) : 1);
    }
  }

  double overall() const { return overall_; }
  // Raises each of `sizes` to its level times `factor`.
  void raise(std::span<double> sizes, double factor) const {
    const std::vector<double>& last = factors_.back();
    for (std::size_t first = 0; first < sizes.size(); first += last.size()) {
      double row = overall_ * factor;
      for (std::size_t axis = shape_.size() - 1, rest = first / last.size(); axis-- > 0; rest /= factors_[axis].size())
        row *= factors_[axis][rest % factors_[axis].size()];
      for (std::size_t i = 0; i < last.size(); ++i) sizes[first + i] = std::max(sizes[first + i], row * last[i]);
    }
  }

 private:
  struct Mean {
    double sum = 0, count = 0;

    void operator+=(const Mean& other) { sum += other.sum, count += other.count; }
    double value() const { return sum / count; }
  };

  Shape shape_;
  double overall_ = 0;
  std::vector<std::vector<double>> factors_;
};

// Raises each element's allowance to what the sizes around it call for.
void pool(std::span<const double> sizes, const Shape& shape, Noise noise, double factor, std::span<double> allowed) {
  constexpr double kOrdinary = 1000;  // times the geometric mean, beyond which a move is a flip
  if (noise == Noise::Own) return;
  const Level level(sizes, shape);
  level.raise(allowed, factor * kPooledMargin / kRerunMargin);
  if (noise == Noise::Neighbours) return;
  double largest = 0;
  for (const double size : sizes) {
    if (std::abs(size) <= kOrdinary * level.overall()) largest = std::max(largest, std::abs(size));
  }
  for (double& one : allowed) one = std::max(one, factor * largest);
}

class Judge {
 public:
  Judge(const Tensor& expected, const Tensor& actual, const Standard& standard)
      : standard_(standard),
        dtype_(expected.dtype()),
        is_real_(is_floating(dtype_)),
        expected_(expected),
        actual_(actual),
        wide_expected_(expected.cast(DType::Float64)),
        wide_actual_(actual.cast(DType::Float64)),
        wanted_(wide_expected_.values<double>()),
        got_(wide_actual_.values<double>()),
        share_(is_real_ ? standard.allowance * standard.roundings * rounding_of(dtype_) : 0),
        least_(standard.slack + (is_real_ ? share_ * 4 / highest_real(dtype_) : 0)) {}

  Judgement judge(const Reruns& reruns) {
    find_suspects();
    if (failing_.empty()) return conclude();
    allowed_ = Tensor::uninitialized(DType::Float64, expected_.shape());
    const auto allowed = allowed_.mutable_values<double>();
    for (std::size_t i = 0; i < allowed.size(); ++i) allowed[i] = own_allowance(i);
    if (is_real_) pool(wanted_, expected_.shape(), standard_.noise, share_, allowed);
    if (is_real_ && standard_.noise == Noise::Tensor) {
      const double least = share_ * scale_of(expected_).largest[0];
      for (double& one : allowed) one = std::max(one, least);
    }
    sift();
    widen(reruns);
    return conclude();
  }

 private:
  double own_allowance(std::size_t i) const {
    return least_ + (std::isfinite(wanted_[i]) ? share_ * std::abs(wanted_[i]) : 0);
  }
  double allowance(std::size_t i) const { return allowed_.defined() ? allowed_.values<double>()[i] : own_allowance(i); }

  double distance(double first, double second, Nans nans) const {
    return first == second ? 0 : element_difference(first, second, is_real_ ? dtype_ : DType::Float64, nans);
  }
  double error(std::size_t i) const {
    const double found = distance(wanted_[i], got_[i], standard_.nans);
    const auto at = static_cast<std::int64_t>(i);
    const bool is_blurred = !is_real_ && std::abs(wanted_[i]) > 0x1p52 && !is_floating(actual_.dtype());
    return is_blurred && expected_.integer(at) != actual_.integer(at) ? std::max(found, 1.0) : found;
  }

  void find_suspects() {
    for (std::size_t i = 0; i < wanted_.size(); ++i) {
      const double apart = std::abs(wanted_[i] - got_[i]), room = share_ * std::abs(wanted_[i]) + least_;
      if (is_real_ && apart <= worst_ * room) [[likely]]
        continue;
      const double found = error(i);
      if (found > own_allowance(i)) {
        failing_.push_back(static_cast<std::int64_t>(i));
      } else if (found > 0) {
        note(i, found);
      }
    }
  }

  void note(std::size_t i, double found) {
    if (found / allowance(i) <= worst_) return;
    worst_ = found / allowance(i);
    where_ = i;
  }

  void sift() {
    constexpr double kGross = 1e-3;
    const auto allowed = allowed_.values<double>();
    std::erase_if(failing_, [&](std::int64_t at) {
      const auto i = static_cast<std::size_t>(at);
      const double found = error(i);
      if (found > allowed[i]) return false;
      if (std::isfinite(found)) note(i, found);
      flipped_ = flipped_ || (was_rerun_ &&
                              (!is_real_ || found > std::max(kGross, 10 * share_) * (std::abs(wanted_[i]) + typical_)));
      return true;
    });
  }

  // A rerun may leave an element in place by chance, so they go on while they still excuse some. A few elements get
  // them all, since a step flips only in some.
  void widen(const Reruns& reruns) {
    constexpr std::uint64_t kMostRounds = 24, kIdleRounds = 2;
    constexpr std::size_t kFew = 32;
    typical_ = reruns && !failing_.empty() ? typical_size(wide_expected_) : 1;
    for (std::uint64_t round = 0, idle = 0; reruns && !failing_.empty() && round < kMostRounds; ++round) {
      const std::vector<Rerun> results = reruns(round);
      if (results.empty()) return;
      was_rerun_ = true;
      for (const Rerun& rerun : results) allow(rerun);
      const std::size_t before = failing_.size();
      sift();
      idle = 16 * (before - failing_.size()) > before ? 0 : idle + 1;
      if (idle >= kIdleRounds && failing_.size() > kFew) return;
    }
  }

  void allow(const Rerun& rerun) {
    if (!rerun.moved.defined() || rerun.moved.size() != expected_.size() || rerun.plain.size() != expected_.size())
      return;
    const Tensor plain = rerun.plain.cast(DType::Float64), moved = rerun.moved.cast(DType::Float64);
    const auto first = plain.values<double>(), second = moved.values<double>();
    const auto allowed = allowed_.mutable_values<double>();
    std::vector<double> moves(allowed.size());
    for (std::size_t i = 0; i < moves.size(); ++i) {
      moves[i] = std::abs(first[i] - second[i]);
      if (!std::isfinite(moves[i])) moves[i] = distance(first[i], second[i], Nans::MustMatch);
      // A flipped argmax may land on any of its near ties.
      const double reach = is_real_ || moves[i] == 0 ? kRerunMargin * moves[i] + standard_.slack : kInfinity;
      allowed[i] = std::max(allowed[i], reach);
    }
    if (is_real_) pool(moves, expected_.shape(), standard_.noise, kRerunMargin, allowed);
  }

  Judgement conclude() {
    double furthest = -1;
    for (const std::int64_t at : failing_) {
      const auto i = static_cast<std::size_t>(at);
      const double found = error(i);
      // Of the elements that are clearly wrong, the one that is furthest off tells the most.
      const double rank = found > 10 * allowance(i) ? 1e300 * std::min(found, 1e7) : found / allowance(i);
      if (rank <= furthest) continue;
      furthest = rank;
      where_ = i;
    }
    Judgement judgement{
        .failing = std::move(failing_), .allowed = was_rerun_ ? allowed_ : Tensor(), .flipped = flipped_};
    if (wanted_.empty()) return judgement;
    const double found = error(where_), noise = allowance(where_) / standard_.allowance;
    const double times = found == 0 || std::isinf(noise) ? 0 : noise > 0 ? found / noise : kInfinity;
    judgement.score = {times, found, noise, static_cast<std::int64_t>(where_)};
    return judgement;
  }

  const Standard& standard_;
  DType dtype_;
  bool is_real_;
  const Tensor &expected_, &actual_;
  Tensor wide_expected_, wide_actual_, allowed_;
  std::span<const double> wanted_, got_;
  double share_, least_, typical_ = 1;
  std::vector<std::int64_t> failing_;
  double worst_ = 0;  // of the elements that pass, the largest share of an allowance
  std::size_t where_ = 0;
  bool was_rerun_ = false, flipped_ = false;
};

}  // namespace

Judgement judge(const Tensor& expected, const Tensor& actual, const Standard& standard, const Reruns& reruns) {
  return Judge(expected, actual, standard).judge(reruns);
}

double typical_size(const Tensor& tensor) {
  constexpr std::size_t kSamples = 4093;
  const Tensor plain = tensor.cast(DType::Float64);
  const auto elements = plain.values<double>();
  const double limit = is_floating(tensor.dtype()) ? kSentinel : kInfinity;
  // A sample serves, unless the tensor is so sparse that it finds nothing.
  for (const std::size_t stride : {(elements.size() / kSamples) | 1U, std::size_t{1}}) {
    double squares = 0, count = 0;
    for (std::size_t i = 0; i < elements.size(); i += stride) {
      if (!(std::abs(elements[i]) < limit) || elements[i] == 0) continue;
      squares += elements[i] * elements[i];
      ++count;
    }
    if (squares > 0) return std::sqrt(squares / count);
  }
  return 1;
}

}  // namespace circlet::verify
