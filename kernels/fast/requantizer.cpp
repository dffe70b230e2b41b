#include "kernels/fast/requantizer.h"

#include <algorithm>
#include <cmath>

#include "kernels/fast/integer_elementwise.h"

namespace circlet::fast {

Requantizer::Requantizer(Rounding rounding, std::vector<std::int64_t> bias, std::vector<double> factors, Stored out)
    : table_(&loops()), rounding_(rounding), out_(out), bias_(std::move(bias)), factors_(std::move(factors)) {
  const std::size_t room = factors_.size() + static_cast<std::size_t>(2 * table_->lanes);
  bias_.resize(room);
  factors_.resize(room, 0x1p-8);
  for (std::size_t c = 0; c < room; ++c) {
    const FixedPoint factor = to_fixed_point(factors_[c]);
    const auto shortened =
        static_cast<std::int32_t>(std::min<std::int64_t>((std::int64_t{factor.mantissa} + 0x8000) >> 16, INT16_MAX));
    wrapped_bias_.push_back(static_cast<std::int32_t>(bias_[c]));
    mantissas_.push_back(rounding == Rounding::kOnce ? shortened : factor.mantissa);
    lefts_.push_back(factor.left);
    // A mantissa of 0 gives 0 with any shift.
    rights_.push_back(factor.mantissa == 0 ? 2 : factor.right);
    all_shift_down_ = all_shift_down_ && rights_.back() >= 2;
  }
}

void Requantizer::run(const std::int32_t* sums, Index sums_stride, Index rows, Index channel, Index count, void* out,
                      Index out_stride) const {
  table_->integer.requantize(sums, sums_stride, rows, count, factors_from(channel), out_, out, out_stride);
}

ChannelFactors Requantizer::factors_from(Index channel) const {
  return {wrapped_bias_.data() + channel,
          mantissas_.data() + channel,
          lefts_.data() + channel,
          rights_.data() + channel,
          rounding_ == Rounding::kFloat64 ? factors_.data() + channel : nullptr,
          all_shift_down_};
}

void Requantizer::run(const std::int64_t* sums, Index sums_stride, Index rows, Index channel, Index count, void* out,
                      Index out_stride) const {
  constexpr std::int64_t kLargestSum = std::int64_t{1} << 47;
  for (Index row = 0; row < rows; ++row) {
    for (Index i = 0; i < count; ++i) {
      const auto c = static_cast<std::size_t>(channel + i);
      const int shift = 15 + rights_[c] - lefts_[c];
      const std::int64_t sum = sums[row * sums_stride + i] + bias_[c];
      const std::int64_t steps =
          rounding_ == Rounding::kFloat64
              ? std::llround(std::clamp(static_cast<double>(sum) * factors_[c], -0x1p20, 0x1p20))
              : (std::clamp(sum, -kLargestSum, kLargestSum) * mantissas_[c] + (std::int64_t{1} << (shift - 1))) >>
                    shift;
      static_cast<std::int16_t*>(out)[row * out_stride + i] =
          static_cast<std::int16_t>(std::clamp<std::int64_t>(steps + out_.zero_point, out_.low, out_.high));
    }
  }
}

}  // namespace circlet::fast
