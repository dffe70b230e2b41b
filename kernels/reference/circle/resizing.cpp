// Resizing of [batch, height, width, channels].

#include <algorithm>
#include <cmath>

#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/layout.h"

namespace circlet::circle {
namespace {

using Long = std::int64_t;

TensorType resize_rule(const Operands& operands) {
  const Shape &x = operands.shape(0, 4), size = operands.sizes(1);
  require(size.size() == 2, "the new size must have 2 entries, not {}", size.size());
  require(x[1] != 0 && x[2] != 0, "the image is empty");
  return {operands.dtype(0), {x[0], size[0], size[1], x[3]}};
}

TensorType bilinear_rule(const Operands& operands) {
  operands.require_floating(0);
  require(!flag_option(operands.node(), "align_corners") || !flag_option(operands.node(), "half_pixel_centers"),
          "align_corners and half_pixel_centers exclude each other");
  return resize_rule(operands);
}

template <typename Real>
Real ratio(const Node& node, Long input, Long output) {
  const Long corner = flag_option(node, "align_corners") && output > 1 ? 1 : 0;
  return static_cast<Real>(input - corner) / static_cast<Real>(output - corner);
}

// The runtimes find the position in float32, and it decides which element is read.
Tensor nearest(Call& call, const TensorType& type) {
  const Shape& shape = call.input(0).shape();
  const bool rounds = flag_option(call.node(), "align_corners");
  const float shift = flag_option(call.node(), "half_pixel_centers") ? 0.5F : 0.0F;
  Offsets offsets = identity_offsets(shape);
  for (const std::size_t axis : {1, 2}) {
    const auto scale = ratio<float>(call.node(), shape[axis], type.shape[axis]);
    Integers chosen = progression(type.shape[axis], 0, 1);
    for (Long& position : chosen) {
      const float exact = (static_cast<float>(position) + shift) * scale;
      const auto source = static_cast<std::size_t>(rounds ? std::round(exact) : std::floor(exact));
      position = offsets[axis][std::min(source, offsets[axis].size() - 1)];
    }
    offsets[axis] = std::move(chosen);
  }
  return pick(call.input(0), offsets);
}

struct Neighbours {
  Long low, high;
  double share_of_high;
};

std::vector<Neighbours> neighbours(const Node& node, Long input, Long output) {
  const double scale = ratio<double>(node, input, output), shift = flag_option(node, "half_pixel_centers") ? 0.5 : 0;
  std::vector<Neighbours> all;
  for (Long i = 0; i < output; ++i) {
    const double exact =
        std::clamp((static_cast<double>(i) + shift) * scale - shift, 0.0, static_cast<double>(input - 1));
    all.push_back({static_cast<Long>(exact), static_cast<Long>(std::ceil(exact)), exact - std::floor(exact)});
  }
  return all;
}

// As in the runtimes, an infinity with a share of zero gives NaN.
double blend(double low, double high, double share) { return low * (1 - share) + high * share; }

Tensor bilinear(Call& call, const TensorType& type) {
  const Shape& in = call.input(0).shape();
  const Reals x(call.input(0));
  Result<double> y(type);
  const auto rows = neighbours(call.node(), in[1], type.shape[1]),
             columns = neighbours(call.node(), in[2], type.shape[2]);
  double* to = y.data();
  for (Long batch = 0; batch < in[0]; ++batch) {
    const auto pixel = [&](Long row, Long column) {
      return x.data() + ((batch * in[1] + row) * in[2] + column) * in[3];
    };
    for (const Neighbours& h : rows) {
      for (const Neighbours& w : columns) {
        const double *a = pixel(h.low, w.low), *b = pixel(h.low, w.high), *c = pixel(h.high, w.low),
                     *d = pixel(h.high, w.high);
        for (Long i = 0; i < in[3]; ++i) {
          *to++ = blend(blend(a[i], b[i], w.share_of_high), blend(c[i], d[i], w.share_of_high), h.share_of_high);
        }
      }
    }
  }
  call.note_terms(4);
  return y.finish();
}

}  // namespace

void define_resizing(Definitions& d) {
  d.add("RESIZE_NEAREST_NEIGHBOR", resize_rule, nearest);
  d.add("RESIZE_BILINEAR", bilinear_rule, bilinear);
}

}  // namespace circlet::circle
