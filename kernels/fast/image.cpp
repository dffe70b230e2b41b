#include "kernels/fast/image.h"

#include "kernels/fast/loops.h"
#include "kernels/fast/split.h"

namespace circlet::fast {

void pool(Pooling pooling, const Window& window, const float* in, Clamp clamp, float* out, Parallel& parallel) {
  const Loops& table = loops();
  const Reduction reduction = pooling == Pooling::kMaximum        ? Reduction::kMaximum
                              : pooling == Pooling::kMeanOfInside ? Reduction::kMean
                                                                  : Reduction::kSum;
  const Index image_size = window.rows.input * window.columns.input * window.channels;
  const Index line_size = window.columns.output * window.channels;
  for_each_run(parallel, window.batches * window.rows.output, line_size * window.rows.size,
               [&](Index first, Index end) {
                 for (Index line = first; line < end; ++line) {
                   table.pool_row(window, line % window.rows.output, reduction,
                                  in + line / window.rows.output * image_size, clamp, out + line * line_size);
                 }
               });
}

void resize_bilinear(const float* in, Index batches, Index height, Index width, Index channels,
                     std::span<const Between> rows, std::span<const Between> columns, float* out, Parallel& parallel) {
  const Loops& table = loops();
  const Index lines = std::ssize(rows);
  const Index line_size = std::ssize(columns) * channels;
  for_each_run(parallel, batches * lines, 2 * line_size, [&](Index first, Index end) {
    float* to = out + first * line_size;
    for (Index line = first; line < end; ++line) {
      const Between& y = rows[static_cast<std::size_t>(line % lines)];
      const float* upper = in + (line / lines * height + y.low) * width * channels;
      const float* lower = in + (line / lines * height + y.high) * width * channels;
      for (const Between& x : columns) {
        const float* const corners[] = {upper + x.low * channels, upper + x.high * channels, lower + x.low * channels,
                                        lower + x.high * channels};
        const float weights[] = {static_cast<float>((1 - y.high_weight) * (1 - x.high_weight)),
                                 static_cast<float>((1 - y.high_weight) * x.high_weight),
                                 static_cast<float>(y.high_weight * (1 - x.high_weight)),
                                 static_cast<float>(y.high_weight * x.high_weight)};
        table.blend_pixels(corners, weights, to, channels);
        to += channels;
      }
    }
  });
}

}  // namespace circlet::fast
