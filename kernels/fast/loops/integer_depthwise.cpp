// A word of the staged image holds two channels, one vector apart, so that one load serves two vectors of sums.

#include "kernels/fast/loops/install.h"
#include "kernels/fast/loops/rescale.h"

namespace circlet::fast::CIRCLET_ISA {
namespace {

// Calls body(channel, lanes of the first vector, lanes of the second) for each two vectors of channels.
template <typename Body>
CIRCLET_INLINE void for_each_pair(Index channels, Body body) {
  Index c = 0;
  for (; c + 2 * kLanes <= channels; c += 2 * kLanes) body(c, Whole{}, Whole{});
  if (c < channels) body(c, Part(least(channels - c, kLanes)), Part(most(channels - c - kLanes, 0)));
}

void pair_channels(const void* in, Stored stored, Index pixels, Index channels, std::int32_t* out) {
  with_type(stored.type, [=]<typename T>(T) CIRCLET_LAMBDA {
    const T* from = static_cast<const T*>(in);
    std::int32_t* to = out;
    for (Index pixel = 0; pixel < pixels; ++pixel, from += channels) {
      for_each_pair(channels, [&](Index c, auto first, auto second) CIRCLET_LAMBDA {
        const Words low = as_words(load_widened(from + c, first) - stored.zero_point);
        const Words high = as_words(load_widened(from + least(c + kLanes, channels), second) - stored.zero_point);
        store(to, as_ints((low & 0xFFFF) | high << 16));
        to += kLanes;
      });
    }
  });
}

constexpr int kAtOnce = 4;

// Two vectors of sums for each pixel of [first, end), and up to the next multiple of kAtOnce. It stays a function of
// its own, since beside the finishing GCC spills its registers.
__attribute__((noinline)) void sum_windows(const DepthwiseLine& given, Index c, Index first, Index end,
                                           const std::int32_t* bias, Ints* sums) {
  const DepthwiseLine line = given;
  const Ints low_bias = load(bias + c), high_bias = load(bias + c + kLanes);
  for (Index pixel = first; pixel < end; pixel += kAtOnce) {
    const std::int32_t* windows[kAtOnce];
    Ints low[kAtOnce], high[kAtOnce];
    CIRCLET_UNROLL for (int i = 0; i < kAtOnce; ++i) {
      windows[i] = line.image + least(pixel + i, end - 1) * line.step + c / 2;
      low[i] = low_bias;
      high[i] = high_bias;
    }
    const std::int32_t* filter = line.filter + c * line.tap_count;
    const Index* tap = line.taps;
    do {
      const Ints of_low = load(filter), of_high = load(filter + kLanes);
      filter += 2 * kLanes;
      CIRCLET_UNROLL for (int i = 0; i < kAtOnce; ++i) {
        const Ints words = load(windows[i] + *tap);
        low[i] = add_pair_products(words, of_low, low[i]);
        high[i] = add_pair_products(words, of_high, high[i]);
      }
    } while (++tap != line.taps + line.tap_count);
    CIRCLET_UNROLL for (int i = 0; i < kAtOnce; ++i) {
      *sums++ = low[i];
      *sums++ = high[i];
    }
  }
}

void depthwise_line(const DepthwiseLine& line, const ChannelFactors& given, Stored stored, void* out) {
  constexpr Index kHeldPixels = 8 * kAtOnce;
  const ChannelFactors factors = given;
  const Index channels = line.channels;
  Ints sums[2 * kHeldPixels];
  with_finisher(factors, stored, [&]<typename T, typename Finisher>(T, Finisher*) CIRCLET_LAMBDA {
    for (Index first = 0; first < line.pixels; first += kHeldPixels) {
      const Index count = least(kHeldPixels, line.pixels - first);
      for_each_pair(channels, [&](Index c, auto low_lanes, auto high_lanes) CIRCLET_LAMBDA {
        sum_windows(line, c, first, first + count, factors.bias, sums);
        const Finisher finish_low(factors, c, stored), finish_high(factors, c + kLanes, stored);
        const Index to_high = least(kLanes, channels - c);
        T* to = static_cast<T*>(out) + first * channels + c;
        for (Index i = 0; i < count; ++i) {
          store_narrowed(to + i * channels, finish_low(sums[2 * i]), low_lanes);
          store_narrowed(to + i * channels + to_high, finish_high(sums[2 * i + 1]), high_lanes);
        }
      });
    }
  });
}

}  // namespace

void install_integer_depthwise(IntegerLoops& table) {
  table.pair_channels = pair_channels;
  table.depthwise_line = depthwise_line;
}

}  // namespace circlet::fast::CIRCLET_ISA
