#include "kernels/fast/convolution.h"
#include "kernels/fast/split.h"

namespace circlet::fast {

TransposedConvolution::TransposedConvolution(const Window& window, Index depth, const float* filter, WeightStore& store,
                                             Parallel& parallel)
    : window_(window),
      depth_(depth),
      product_(depth, window.columns.size * window.channels),
      packed_(store.take<float>(window.rows.size * product_.packed_size())) {
  const Index width = window.columns.size;
  std::vector<float> row(static_cast<std::size_t>(width * window.channels * depth));
  for (Index y = 0; y < window.rows.size; ++y) {
    for (Index i = 0; i < width * window.channels; ++i) {
      const Index tap = (i % window.channels * window.rows.size + y) * width + i / window.channels;
      std::copy_n(filter + tap * depth, depth, row.data() + i * depth);
    }
    product_.pack({row.data(), 1, depth}, packed_.get() + y * product_.packed_size(), parallel);
  }
}

// Each line of the result adds up the shares of the operand's lines whose windows cover it.
void TransposedConvolution::run(const float* in, const float* bias, Clamp clamp, float* out, Scratch& scratch,
                                Parallel& parallel) const {
  const Loops& table = loops();
  const WindowAxis& rows = window_.rows;
  const WindowAxis& columns = window_.columns;
  const Index channels = window_.channels;
  const Index share = columns.size * channels;
  const Index line_size = columns.input * channels;
  const Index lines = window_.batches * rows.input;
  const Index room = round_up(columns.output * share, kCacheLine);
  float* memory = scratch.take<float>(workers_of(parallel) * room);
  const auto make_line = [&](Index line, float* shares) {
    float* to = out + line * line_size;
    for (Index i = 0; i < line_size; i += channels)
      bias != nullptr ? std::copy_n(bias, channels, to + i) : std::fill_n(to + i, channels, 0.0F);
    const Index place = line % rows.input + rows.before;
    for (Index tap = place % rows.stride; tap < rows.size && tap <= place; tap += rows.stride) {
      const Index source = (place - tap) / rows.stride;
      if (source >= rows.output) continue;
      product_.run({in + (line / rows.input * rows.output + source) * columns.output * depth_, depth_}, columns.output,
                   packed_.get() + tap * product_.packed_size(), nullptr, {}, shares, share);
      for (Index x = 0; x < columns.output; ++x) {
        const Index start = (x * columns.stride - columns.before) * channels;
        const Index first = std::max<Index>(0, start);
        const Index count = std::min(line_size, start + share) - first;
        if (count <= 0) continue;
        table.combine(Binary::kAdd, {to + first, 0, 1}, {shares + x * share + first - start, 0, 1}, {}, to + first, 0,
                      1, count);
      }
    }
    table.clamp(clamp, to, to, line_size);
  };
  const Index tasks = std::min(lines, tasks_for(parallel, lines * line_size * rows.size));
  for_each_task(parallel, tasks, [&](Index task, Index worker) {
    for (Index line = share_start(lines, tasks, task); line < share_start(lines, tasks, task + 1); ++line)
      make_line(line, memory + worker * room);
  });
}

}  // namespace circlet::fast
