#include "kernels/fast/integer_elementwise.h"

#include <algorithm>
#include <cmath>

#include "kernels/fast/loops.h"
#include "kernels/fast/split.h"

namespace circlet::fast {
namespace {

const void* after(const void* start, Index bytes) { return static_cast<const char*>(start) + bytes; }
void* after(void* start, Index bytes) { return static_cast<char*>(start) + bytes; }

template <typename Key, typename Entry>
void look_up_as(const void* in, const void* table, void* out, Index first, Index end) {
  const auto* keys = static_cast<const Key*>(in);
#pragma GCC unroll 8
  for (Index i = first; i < end; ++i) static_cast<Entry*>(out)[i] = static_cast<const Entry*>(table)[keys[i]];
}

template <typename Key>
auto look_up_for(Index entry_width) {
  return entry_width == 1   ? look_up_as<Key, std::uint8_t>
         : entry_width == 2 ? look_up_as<Key, std::uint16_t>
                            : look_up_as<Key, std::uint32_t>;
}

}  // namespace

FixedPoint to_fixed_point(double factor) {
  int exponent = 0;
  double mantissa = std::round(std::ldexp(std::frexp(factor, &exponent), 31));
  if (mantissa == 0x1p31) mantissa = 0x1p30, ++exponent;
  if (exponent < -31) return {};
  return {static_cast<std::int32_t>(mantissa), std::max(exponent, 0), std::max(-exponent, 0)};
}

void Rescaling::run(const std::int16_t* in, void* out, Index count, Parallel& parallel) const {
  const auto write = [&, self = *this]<typename T>(T* to) {
    for_each_run(parallel, count, 2, [=](Index first, Index end) {
      const std::int64_t half = std::int64_t{1} << self.factor.right >> 1;
      for (Index i = first; i < end; ++i) {
        const std::int64_t raised = std::int64_t{in[i] - self.from_zero} << self.factor.left;
        const std::int64_t product = (raised * self.factor.mantissa + (1 << 30)) >> 31;
        const std::int64_t size = (std::abs(product) + half) >> self.factor.right;
        to[i] = static_cast<T>(std::clamp(self.to_zero + (product < 0 ? -size : size), self.low, self.high));
      }
    });
  };
  if (width == 1) return write(static_cast<std::uint8_t*>(out));
  if (width == 2) return write(static_cast<std::int16_t*>(out));
  write(static_cast<std::int32_t*>(out));
}

void combine_integers(const IntegerBinary& binary, const void* left, const void* right, void* out, Index count,
                      Parallel& parallel) {
  for_each_run(parallel, count, 2, [&](Index first, Index end) {
    const Index skipped = first * width_of(binary.out.type);
    loops().integer.combine(binary, after(left, skipped), after(right, skipped), after(out, skipped), end - first);
  });
}

void quantize(const float* in, float scale, Stored stored, void* out, Index count, Parallel& parallel) {
  for_each_run(parallel, count, 1, [&](Index first, Index end) {
    loops().integer.quantize(in + first, scale, stored, after(out, first * width_of(stored.type)), end - first);
  });
}

void take_byte(const void* in, Stored stored, int place, float* out, Index count) {
  const auto apply = [=]<typename T>(T, auto byte) {
    for (Index i = 0; i < count; ++i) out[i] = static_cast<float>(byte(static_cast<const T*>(in)[i]));
  };
  const auto centred = [=](int element) { return element - stored.zero_point; };
  if (stored.type == IntegerType::kInt8) return apply(std::int8_t{}, centred);
  if (stored.type == IntegerType::kUInt8) return apply(std::uint8_t{}, centred);
  apply(std::int16_t{}, [=](int element) { return place == 0 ? element & 255 : element >> 8; });
}

template <typename Sum>
void add_whole(const float* terms, int place, bool adds, Sum* sums, Index count) {
  if (!adds) std::fill_n(sums, count, 0);
  for (Index i = 0; i < count; ++i) sums[i] += Sum{static_cast<std::int32_t>(terms[i])} << (8 * place);
}

template void add_whole(const float*, int, bool, std::int32_t*, Index);
template void add_whole(const float*, int, bool, std::int64_t*, Index);

void look_up(const void* in, Index in_width, const void* table, Index entry_width, void* out, Index count,
             Parallel& parallel) {
  const auto loop = in_width == 1 ? look_up_for<std::uint8_t>(entry_width) : look_up_for<std::uint16_t>(entry_width);
  for_each_run(parallel, count, 2, [&](Index first, Index end) { loop(in, table, out, first, end); });
}

void sum_integers(const void* in, Stored from, Index outer, Index count, Index inner, FixedPoint factor, Stored to,
                  void* out, Parallel& parallel) {
  const Index row_bytes = inner * width_of(from.type);
  for_each_run(parallel, outer, count * inner, [&](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      loops().integer.sum_columns(after(in, i * count * row_bytes), from, count, inner, factor, to,
                                  after(out, i * row_bytes));
    }
  });
}

void pool_integers(const Window& window, bool averages, const void* in, Stored stored, void* out, Parallel& parallel) {
  const Index pixel = window.channels * width_of(stored.type);
  const Index image_bytes = window.rows.input * window.columns.input * pixel;
  const Index line_bytes = window.columns.output * pixel;
  for_each_run(parallel, window.batches * window.rows.output, line_bytes * window.rows.size,
               [&](Index first, Index end) {
                 for (Index line = first; line < end; ++line) {
                   loops().integer.pool_row(window, line % window.rows.output, averages,
                                            after(in, line / window.rows.output * image_bytes), stored,
                                            after(out, line * line_bytes));
                 }
               });
}

}  // namespace circlet::fast
