#include "kernels/fast/integer_convolution.h"
#include "kernels/fast/staging.h"

namespace circlet::fast {

IntegerDepthwiseConvolution::IntegerDepthwiseConvolution(const IntegerLayer& layer, WeightStore& store)
    : table_(&loops()),
      window_(layer.window),
      in_(layer.in),
      pixel_size_(in_.type == IntegerType::kInt16 ? window_.channels
                                                  : round_up(window_.channels, 2 * table_->lanes) / 2),
      patches_(window_, pixel_size_),
      requantizer_(layer.rounding, layer.bias, layer.factors, layer.out) {
  for (const Segment& run : patches_.segments(pixel_size_)) {
    for (Index done = 0; done < run.depth; done += pixel_size_) taps_.push_back(run.offset + done);
  }
  const Index pair = 2 * table_->lanes, taps = std::ssize(taps_), words = taps * round_up(window_.channels, pair);
  filter_ = store.take<std::int32_t>(words);
  std::fill_n(filter_.get(), words, 0);
  if (in_.type == IntegerType::kInt16) {
    std::copy(layer.weights.begin(), layer.weights.end(), filter_.get());
    return;
  }
  for (Index i = 0; i < std::ssize(layer.weights); ++i) {
    const Index tap = i / window_.channels, c = i % window_.channels;
    const std::uint32_t bits = static_cast<std::uint16_t>(layer.weights.data()[i]);
    filter_.get()[(c / pair * taps + tap) * pair + c % pair] =
        static_cast<std::int32_t>(c % pair < table_->lanes ? bits : bits << 16U);
  }
}

void IntegerDepthwiseConvolution::run(const void* in, void* out, Scratch& scratch, Parallel& parallel) const {
  if (in_.type == IntegerType::kInt16) return run_on_int16(in, static_cast<std::int16_t*>(out), scratch, parallel);
  // Each worker stages only the lines of one band, so that they stay in its cache.
  constexpr Index kBandWords = 32768;
  const WindowAxis& rows = window_.rows;
  const Index line_size = patches_.line_size(), reach = (rows.size - 1) * rows.dilation + 1;
  const Index fitting = std::max<Index>((kBandWords / line_size - reach) / rows.stride + 1, 4);
  const Index tasks = tasks_for(parallel, 4 * patches_.count() * window_.channels);
  const Index bands =
      std::min(rows.output, std::max(divide_up(rows.output, fitting), divide_up(tasks, window_.batches)));
  const Index room = ((divide_up(rows.output, bands) - 1) * rows.stride + reach) * line_size;
  std::int32_t* memory = scratch.take<std::int32_t>(workers_of(parallel) * room);
  const Index all = window_.batches * bands, shares = std::min(tasks, all);
  for_each_task(parallel, shares, [&](Index share, Index worker) {
    for (Index band = share_start(all, shares, share); band < share_start(all, shares, share + 1); ++band) {
      run_band(static_cast<const char*>(in), band / bands, share_start(rows.output, bands, band % bands),
               share_start(rows.output, bands, band % bands + 1), memory + worker * room, static_cast<char*>(out));
    }
  });
}

void IntegerDepthwiseConvolution::run_band(const char* in, Index image, Index first, Index end, std::int32_t* staged,
                                           char* out) const {
  const WindowAxis &rows = window_.rows, &columns = window_.columns;
  const Index channels = window_.channels, line_size = patches_.line_size();
  const Index top = image * (patches_.line_count() / window_.batches) + first * rows.stride;
  const ChannelFactors factors = requantizer_.factors_from(0);
  Index ready = 0;
  for (Index y = first; y < end; ++y) {
    const Index start = (y - first) * rows.stride;
    for (; ready <= start + (rows.size - 1) * rows.dilation; ++ready) {
      const Patches::Line line = patches_.line(top + ready);
      std::int32_t* to = std::fill_n(staged + ready * line_size, line.before * pixel_size_, 0);
      table_->integer.pair_channels(in + line.source * channels, in_, line.inside, channels, to);
      std::fill_n(to + line.inside * pixel_size_, line.after * pixel_size_, 0);
    }
    table_->integer.depthwise_line({staged + start * line_size, columns.stride * pixel_size_, columns.output, channels,
                                    taps_.data(), std::ssize(taps_), filter_.get()},
                                   factors, requantizer_.result(),
                                   out + (image * rows.output + y) * columns.output * channels);
  }
}

void IntegerDepthwiseConvolution::run_on_int16(const void* in, std::int16_t* out, Scratch& scratch,
                                               Parallel& parallel) const {
  constexpr Index kPixelsAtOnce = 16;
  const Index channels = window_.channels, pixels = patches_.count(), room = kPixelsAtOnce * channels;
  std::int64_t* memory = scratch.take<std::int64_t>(workers_of(parallel) * room + divide_up(patches_.padded_size(), 4));
  auto* staged = reinterpret_cast<std::int16_t*>(memory + workers_of(parallel) * room);
  stage_image(*table_, patches_, channels, channels, in, in_, std::int16_t{0}, staged, parallel);
  const Index tasks = std::min(pixels, tasks_for(parallel, 4 * pixels * channels));
  for_each_task(parallel, tasks, [&](Index task, Index worker) {
    std::int64_t* sums = memory + worker * room;
    const Index end = share_start(pixels, tasks, task + 1);
    for (Index first = share_start(pixels, tasks, task); first < end; first += kPixelsAtOnce) {
      const Index count = std::min(kPixelsAtOnce, end - first);
      const std::int16_t* windows[kPixelsAtOnce];
      patches_.rows<std::int16_t>(staged).list(first, count, windows);
      std::fill_n(sums, count * channels, 0);
      for (Index pixel = 0; pixel < count; ++pixel) {
        for (Index tap = 0; tap < std::ssize(taps_); ++tap) {
          const std::int16_t* from = windows[pixel] + taps_.data()[tap];
          const std::int32_t* weights = filter_.get() + tap * channels;
          for (Index c = 0; c < channels; ++c)
            sums[pixel * channels + c] += from[c] * static_cast<std::int16_t>(weights[c]);
        }
      }
      requantizer_.run(sums, channels, count, 0, channels, out + first * channels, channels);
    }
  });
}

}  // namespace circlet::fast
