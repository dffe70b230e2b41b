#pragma once

namespace circlet::fast {

// F(4, 3) interpolates at 0, +-kInnerPoint, +-kOuterPoint and infinity; F(2, 3) at 0, +-1 and infinity.
// These two have exact powers in float32, and round a third as much as the usual 1 and 2.
inline constexpr float kInnerPoint = 0.625F;
inline constexpr float kOuterPoint = 1.5F;

}  // namespace circlet::fast
