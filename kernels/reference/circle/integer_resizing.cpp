// RESIZE_BILINEAR on stored integers. uint8 is blended in float32; the signed types count positions in 1024ths.

#include <cmath>

#include "kernels/reference/circle/integer_functions.h"
#include "kernels/reference/circle/integer_operands.h"

namespace circlet::circle {
namespace {

constexpr Long kPixel = 1024;

template <typename Share>
struct Neighbours {
  Long low, high;
  Share of_low, of_high;
};

template <typename Share>
std::vector<Neighbours<Share>> neighbours(const Node& node, Long input, Long output) {
  const Long corner = flag_option(node, "align_corners") && output > 1 ? 1 : 0;
  const Long from = input - corner, to = output - corner;
  const bool centres = flag_option(node, "half_pixel_centers");
  const auto inside = [&](auto position) { return std::clamp<Long>(static_cast<Long>(position), 0, input - 1); };
  std::vector<Neighbours<Share>> all;
  for (Long i = 0; i < output; ++i) {
    if constexpr (std::is_floating_point_v<Share>) {
      const float shift = centres ? 0.5F : 0;
      const float at = (static_cast<float>(i) + shift) * (static_cast<float>(from) / static_cast<float>(to)) - shift;
      const float past = at - static_cast<float>(inside(at));
      all.push_back({inside(at), inside(std::ceil(at)), 1 - past, past});
    } else {
      const Long stride = (kPixel * from + to / 2) / to, at = i * stride + (centres ? stride / 2 - kPixel / 2 : 0);
      const Long past = at - inside(at / kPixel) * kPixel;
      all.push_back({inside(at / kPixel), inside((at + kPixel - 1) / kPixel), kPixel - past, past});
    }
  }
  return all;
}

template <typename Share, typename Round>
Tensor blend(const Call& call, const Shape& shape, Round round) {
  const Shape& in = call.input(0).shape();
  const Longs x(call.input(0));
  Result<Long> y({call.output_value(0).type.dtype, shape});
  if (y.size() == 0) return y.finish();
  const auto rows = neighbours<Share>(call.node(), in[1], shape[1]);
  const auto columns = neighbours<Share>(call.node(), in[2], shape[2]);
  Long* to = y.data();
  for (Long batch = 0; batch < in[0]; ++batch) {
    for (const Neighbours<Share>& h : rows) {
      for (const Neighbours<Share>& w : columns) {
        for (Long c = 0; c < in[3]; ++c) {
          const auto at = [&](Long row, Long column) {
            return static_cast<Share>(x[((batch * in[1] + row) * in[2] + column) * in[3] + c]);
          };
          *to++ = round(at(h.low, w.low) * h.of_low * w.of_low + at(h.high, w.low) * h.of_high * w.of_low +
                        at(h.low, w.high) * h.of_low * w.of_high + at(h.high, w.high) * h.of_high * w.of_high);
        }
      }
    }
  }
  return y.finish();
}

}  // namespace

Tensor integer_bilinear(const Definition& definition, Call& call) {
  const Shape shape = checked_shape(definition, call);
  if (call.input(0).dtype() != DType::UInt8) return blend<Long>(call, shape, [](Long x) { return shift_down(x, 20); });
  return blend<float>(call, shape, [](float x) { return static_cast<Long>(std::floor(x + 0.5F)); });
}

}  // namespace circlet::circle
