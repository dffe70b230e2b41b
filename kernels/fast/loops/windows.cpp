#include "kernels/fast/loops/install.h"
#include "kernels/fast/loops/taps.h"

namespace circlet::fast::CIRCLET_ISA {
namespace {

struct DepthwiseRow {
  Window window;
  Taps rows;
  const float* image;
  const float* filter;
  const float* bias;
  Clamp clamp;
  float* out;
};

void depthwise_any(const DepthwiseRow job) {
  const Index channels = job.window.channels;
  for (Index x = 0; x < job.window.columns.output; ++x) {
    const Taps columns = taps_at(job.window.columns, x);
    for_each_vector(channels, [&](Index c, auto lanes) CIRCLET_LAMBDA {
      Vec sum = job.bias != nullptr ? load(job.bias + c, lanes) : Vec{};
      for_each_tap(job.window, job.rows, columns, [&](Index tap, Index pixel) CIRCLET_LAMBDA {
        sum = multiply_add(load(job.image + pixel + c, lanes), load(job.filter + tap * channels + c, lanes), sum);
      });
      store(job.out + x * channels + c, clamped(sum, splat(job.clamp.low), splat(job.clamp.high)), lanes);
    });
  }
}

// Seven divides the widths of the usual image networks.
constexpr int kPixels = 7;

// kPixels neighbours at once, so that each input is loaded once for all the windows that hold it.
template <int kSize, int kStride, bool kClipped>
CIRCLET_INLINE void depthwise_pixels(const DepthwiseRow& job, Index first) {
  constexpr int kInputs = (kPixels - 1) * kStride + kSize;
  const Index channels = job.window.channels;
  const Index width = job.window.columns.input;
  const Index origin = first * kStride - job.window.columns.before;
  for_each_vector(channels, [&](Index c, auto lanes) CIRCLET_LAMBDA {
    Vec sums[kPixels];
    CIRCLET_UNROLL for (Vec& sum : sums) sum = job.bias != nullptr ? load(job.bias + c, lanes) : Vec{};
    for (Index y = job.rows.first; y < job.rows.end; ++y) {
      Vec weights[kSize];
      CIRCLET_UNROLL for (int x = 0; x < kSize; ++x) weights[x] =
          load(job.filter + (y * kSize + x) * channels + c, lanes);
      Index at = ((job.rows.origin + y * job.window.rows.dilation) * width + origin) * channels + c;
      CIRCLET_UNROLL for (int i = 0; i < kInputs; ++i, at += channels) {
        if (kClipped && static_cast<std::size_t>(origin + i) >= static_cast<std::size_t>(width)) continue;
        const Vec input = load(job.image + at, lanes);
        CIRCLET_UNROLL for (int p = 0; p < kPixels; ++p) {
          const int x = i - p * kStride;
          if (x >= 0 && x < kSize) sums[p] = multiply_add(input, weights[x], sums[p]);
        }
      }
    }
    CIRCLET_UNROLL for (int p = 0; p < kPixels; ++p) {
      if (kClipped && first + p >= job.window.columns.output) continue;
      store(job.out + (first + p) * channels + c, clamped(sums[p], splat(job.clamp.low), splat(job.clamp.high)), lanes);
    }
  });
}

template <int kSize, int kStride>
void depthwise_sliding(const DepthwiseRow job) {
  const WindowAxis& axis = job.window.columns;
  for (Index first = 0; first < axis.output; first += kPixels) {
    const Index origin = first * kStride - axis.before;
    if (origin >= 0 && origin + (kPixels - 1) * kStride + kSize <= axis.input && first + kPixels <= axis.output) {
      depthwise_pixels<kSize, kStride, false>(job, first);
    } else {
      depthwise_pixels<kSize, kStride, true>(job, first);
    }
  }
}

void depthwise_row(const Window& window, Index row, const float* image, const float* filter, const float* bias,
                   Clamp clamp, float* out) {
  const DepthwiseRow job{window, taps_at(window.rows, row), image, filter, bias, clamp, out};
  const auto is = [&](Index size, Index stride) {
    return window.columns.size == size && window.columns.stride == stride && window.columns.dilation == 1;
  };
  if (is(3, 1)) return depthwise_sliding<3, 1>(job);
  if (is(3, 2)) return depthwise_sliding<3, 2>(job);
  if (is(5, 1)) return depthwise_sliding<5, 1>(job);
  if (is(5, 2)) return depthwise_sliding<5, 2>(job);
  if (is(7, 1)) return depthwise_sliding<7, 1>(job);
  depthwise_any(job);
}

// kMean divides by the taps inside the image, and kSum by all the taps of the window.
void pool_row(const Window& given, Index row, Reduction reduction, const float* image, Clamp clamp, float* out) {
  const Window window = given;
  const Taps rows = taps_at(window.rows, row);
  for (Index x = 0; x < window.columns.output; ++x, out += window.channels) {
    const Taps columns = taps_at(window.columns, x);
    for_each_vector(window.channels, [&](Index c, auto lanes) CIRCLET_LAMBDA {
      Vec result{};
      if (reduction == Reduction::kMaximum) {
        Vec nans{};
        result = splat(-kInfinity);
        for_each_tap(window, rows, columns, [&](Index, Index pixel) CIRCLET_LAMBDA {
          const Vec input = load(image + pixel + c, lanes);
          result = larger(result, input);
          nans = input != input ? input : nans;
        });
        result += nans;
      } else {
        // Row by row, which keeps the rounding of a large window small.
        for (Index y = rows.first; y < rows.end; ++y) {
          Vec sum{};
          for_each_tap(window, {rows.origin, y, y + 1}, columns,
                       [&](Index, Index pixel) CIRCLET_LAMBDA { sum += load(image + pixel + c, lanes); });
          result += sum;
        }
        const Index taps = reduction == Reduction::kMean ? (rows.end - rows.first) * (columns.end - columns.first)
                                                         : window.rows.size * window.columns.size;
        result /= static_cast<float>(taps);
      }
      store(out + c, clamped(result, splat(clamp.low), splat(clamp.high)), lanes);
    });
  }
}

void blend_pixels(const float* const corners[4], const float weights[4], float* out, Index channels) {
  for_each_vector(channels, [=](Index c, auto lanes) CIRCLET_LAMBDA {
    Vec sum = load(corners[0] + c, lanes) * weights[0];
    CIRCLET_UNROLL for (int i = 1; i < 4; ++i) sum = multiply_add(load(corners[i] + c, lanes), splat(weights[i]), sum);
    store(out + c, sum, lanes);
  });
}

}  // namespace

void install_windows(Loops& table) {
  table.depthwise_row = depthwise_row;
  table.pool_row = pool_row;
  table.blend_pixels = blend_pixels;
}

}  // namespace circlet::fast::CIRCLET_ISA
