#include "verify/segments/curve.h"

#include <algorithm>

namespace circlet::verify {

void CurveTracer::add(const Tensor& entry, const Outcome& outcome) {
  constexpr std::size_t kMostKept = 1024;
  if (!outcome.actual.defined() || entry.shape() != outcome.expected.shape()) return;
  for (std::int64_t i = 0; i < entry.size() && all_.size() < kMostKept; ++i)
    all_.push_back({entry.real(i), outcome.expected.real(i), outcome.actual.real(i)});
  double nearest = HUGE_VAL;
  for (const std::int64_t i : outcome.judgement.failing) nearest = std::min(nearest, std::abs(entry.real(i)));
  if (std::isfinite(nearest)) width_ = std::max(width_, 2 * nearest);
}

std::vector<CurvePoint> CurveTracer::points() const {
  constexpr double kBins = 48;
  std::map<long, CurvePoint> bins;
  const auto apart = [](const CurvePoint& point) { return std::abs(point.expected - point.actual); };
  for (const CurvePoint& point : all_) {
    if (!(std::abs(point.at) <= width_) || !std::isfinite(point.expected) || !std::isfinite(point.actual)) continue;
    const auto [bin, is_new] = bins.emplace(std::lround(point.at / width_ * kBins / 2), point);
    if (!is_new && apart(point) > apart(bin->second)) bin->second = point;
  }
  std::vector<CurvePoint> points;
  for (const auto& bin : bins) points.push_back(bin.second);
  return points;
}

}  // namespace circlet::verify
