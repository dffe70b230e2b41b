#include "kernels/fast/convolution.h"

#include "kernels/fast/split.h"

namespace circlet::fast {

DirectConvolution::DirectConvolution(const Window& window, Index outputs, Index groups, const float* filter,
                                     WeightStore& store, Parallel& parallel)
    : channels_(window.channels),
      outputs_(outputs),
      groups_(groups),
      patches_(window, window.channels),
      product_(patches_.segments(window.channels / groups), outputs / groups),
      packed_(store.take<float>(groups * product_.packed_size())) {
  const Index depth = window.rows.size * window.columns.size * (channels_ / groups);
  for (Index group = 0; group < groups; ++group) {
    product_.pack({filter + group * (outputs / groups) * depth, 1, depth},
                  packed_.get() + group * product_.packed_size(), parallel);
  }
}

void DirectConvolution::run(const float* in, const float* bias, const Epilogue& epilogue, float* out, Scratch& scratch,
                            Parallel& parallel) const {
  if (patches_.needs_padding()) {
    float* padded = scratch.take<float>(patches_.padded_size());
    for_each_run(parallel, patches_.line_count(), patches_.line_size(), [&](Index first, Index end) {
      float* to = padded + first * patches_.line_size();
      for (Index i = first; i < end; ++i) {
        const Patches::Line line = patches_.line(i);
        to = std::fill_n(to, line.before * channels_, 0.0F);
        to = std::copy_n(in + line.source * channels_, line.inside * channels_, to);
        to = std::fill_n(to, line.after * channels_, 0.0F);
      }
    });
    in = padded;
  }
  const auto run_group = [&](Index group, Parallel& pool) {
    const Index column = group * (outputs_ / groups_);
    const auto shifted = [&](const float* values) { return values != nullptr ? values + column : nullptr; };
    product_.run(patches_.rows(in + group * (channels_ / groups_)), patches_.count(),
                 packed_.get() + group * product_.packed_size(), shifted(bias),
                 {shifted(epilogue.addend), epilogue.clamp, epilogue.function, shifted(epilogue.factor)}, out + column,
                 outputs_, pool);
  };
  for (Index group = 0; group < groups_; ++group) run_group(group, parallel);
}

void depthwise_convolution(const Window& window, const float* in, const float* filter, const float* bias,
                           const Epilogue& epilogue, float* out, Parallel& parallel) {
  const Loops& table = loops();
  const Index image_size = window.rows.input * window.columns.input * window.channels;
  const Index line_size = window.columns.output * window.channels;
  for_each_run(parallel, window.batches * window.rows.output, line_size * window.rows.size,
               [&](Index first, Index end) {
                 for (Index line = first; line < end; ++line) {
                   float* to = out + line * line_size;
                   table.depthwise_row(window, line % window.rows.output, in + line / window.rows.output * image_size,
                                       filter, bias, epilogue.addend != nullptr ? Clamp{} : epilogue.clamp, to);
                   if (epilogue.addend != nullptr) {
                     table.combine(Binary::kAdd, {to, 0, 1}, {epilogue.addend + line * line_size, 0, 1}, epilogue.clamp,
                                   to, 0, 1, line_size);
                   }
                   finish_epilogue(table, epilogue, out, line * line_size, 0, 1, line_size);
                 }
               });
}

}  // namespace circlet::fast
