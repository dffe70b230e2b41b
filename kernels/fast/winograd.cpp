#include <array>
#include <atomic>

#include "kernels/fast/convolution.h"
#include "kernels/fast/split.h"
#include "kernels/fast/winograd_points.h"

namespace circlet::fast {
namespace {

constexpr Index kLineFloats = kCacheLine / sizeof(float);
constexpr Index kMostSpan = 6;

using FilterTransform = std::array<std::array<float, 3>, kMostSpan>;

// Row i evaluates a filter at point i, over the product of that point's distances from the others.
FilterTransform filter_transform(Index tile) {
  const std::vector<double> points = tile == 2
                                         ? std::vector<double>{0, 1, -1}
                                         : std::vector<double>{0, kInnerPoint, -kInnerPoint, kOuterPoint, -kOuterPoint};
  FilterTransform rows{};
  for (std::size_t i = 0; i < points.size(); ++i) {
    double weight = 1;
    for (std::size_t j = 0; j < points.size(); ++j) weight /= i == j ? 1 : points[i] - points[j];
    for (float& entry : rows[i]) {
      entry = static_cast<float>(weight);
      weight *= points[i];
    }
  }
  rows[points.size()] = {0, 0, 1};
  return rows;
}

// An odd number of cache lines, so that the points of a tile fall in different cache sets.
Index point_stride(Index tiles, Index channels) { return (tiles * divide_up(channels, kLineFloats) | 1) * kLineFloats; }

}  // namespace

struct WinogradConvolution::Job {
  const float* in;
  const float* bias;
  const Epilogue& epilogue;
  float* out;
};

Index WinogradConvolution::best_tile(const Window& window, Index outputs, Index groups) {
  const auto fits = [](const WindowAxis& axis) { return axis.size == 3 && axis.stride == 1 && axis.dilation == 1; };
  if (groups != 1 || !fits(window.rows) || !fits(window.columns) || window.channels < 8) return 0;
  // Costs count multiply-adds. Reading a weight from memory takes as long as several, and so does a transform.
  constexpr double kWeightCost = 12;
  constexpr double kTransformCost = 14;
  const auto columns = static_cast<double>(round_up(outputs, loops().lanes));
  const auto channels = static_cast<double>(window.channels);
  const auto tiles_of = [&](Index tile) {
    return static_cast<double>(window.batches * divide_up(window.rows.output, tile) *
                               divide_up(window.columns.output, tile));
  };
  Index best = 0;
  double least = 0.85 * 9 * channels * columns * std::max(tiles_of(1), kWeightCost);
  for (const Index tile : {2, 4}) {
    const double cost =
        static_cast<double>((tile + 2) * (tile + 2)) * (channels * columns * std::max(tiles_of(tile), kWeightCost) +
                                                        kTransformCost * tiles_of(tile) * (channels + columns));
    if (cost < least) least = cost, best = tile;
  }
  return best;
}

WinogradConvolution::WinogradConvolution(const Window& window, Index outputs, Index tile, const float* filter,
                                         WeightStore& store, Parallel& parallel)
    : table_(&loops()),
      window_(window),
      outputs_(outputs),
      tile_(tile),
      tiles_down_(divide_up(window.rows.output, tile)),
      tiles_across_(divide_up(window.columns.output, tile)),
      filter_(filter),
      product_(window.channels, outputs),
      packed_(store.take<float>(points() * product_.packed_size())) {
  for_each_run(parallel, product_.panel_count(), points() * window.channels * table_->lanes,
               [&](Index first, Index end) {
                 for (Index i = first; i < end; ++i) pack_panel(product_.panel(i));
               });
}

void WinogradConvolution::pack_panel(Product::Panel panel) {
  const FilterTransform transform = filter_transform(tile_);
  const Index size = window_.channels * panel.width;
  const Index depth = 9 * window_.channels;
  const Index span = tile_ + 2;
  // The nine taps, each laid out as the panel is, and then three of them mixed down a column.
  std::vector<float> taps(static_cast<std::size_t>(12 * size));
  float* mixed = taps.data() + 9 * size;
  table_->transpose_words(filter_ + panel.column * depth, depth, taps.data(), panel.width,
                          std::min(panel.width, outputs_ - panel.column), depth);
  const auto mix = [](std::array<float, 3> weights, const float* __restrict in, Index count, float* __restrict out) {
    constexpr Index kStep = 4;  // Divides every panel's width, and lets the compiler use vectors.
    for (Index i = 0; i < count; i += kStep) {
      for (Index j = i; j < i + kStep; ++j) {
        out[j] = weights[0] * in[j] + weights[1] * in[count + j] + weights[2] * in[2 * count + j];
      }
    }
  };
  for (Index y = 0; y < span; ++y) {
    mix(transform[static_cast<std::size_t>(y)], taps.data(), 3 * size, mixed);
    for (Index x = 0; x < span; ++x) {
      mix(transform[static_cast<std::size_t>(x)], mixed, size,
          packed_.get() + (y * span + x) * product_.packed_size() + panel.column * window_.channels);
    }
  }
}

void WinogradConvolution::run(const float* in, const float* bias, const Epilogue& epilogue, float* out,
                              Scratch& scratch, Parallel& parallel) const {
  // A batch of transformed tiles should stay in the second cache, yet use each weight often enough.
  constexpr Index kBatchFloats = 96 * 1024;
  constexpr Index kFewestTiles = 32;
  const Index tiles = window_.batches * tiles_down_ * tiles_across_;
  const Index fitting = kBatchFloats / (points() * (window_.channels + outputs_));
  const bool large_weights = points() * product_.packed_size() > 2 * kBatchFloats;
  const Index wanted = large_weights ? 2 * kFewestTiles : std::max(fitting, kFewestTiles);
  const Index unit = table_->tile_rows;
  const Index units = divide_up(tiles, unit);
  const Index workers = workers_of(parallel);
  Index batches = divide_up(units, wanted / unit);
  // With enough tiles each thread takes whole batches. Otherwise the threads share each stage of a batch.
  const bool whole_batches = batches >= workers || units >= 3 * workers;
  if (whole_batches) batches = std::min(units, round_up(batches, workers));

  const Index most = divide_up(units, batches) * unit;
  const Index floats = points() * (point_stride(most, window_.channels) + point_stride(most, outputs_));
  float* memory = scratch.take<float>(floats * (whole_batches ? workers : 1));
  const Job job{in, bias, epilogue, out};
  std::atomic<bool> finite = true;
  for_each_task(whole_batches ? parallel : Parallel::serial(), batches, [&](Index batch, Index worker) {
    const Index first = share_start(units, batches, batch) * unit;
    const Index end = std::min(tiles, share_start(units, batches, batch + 1) * unit);
    if (!run_tiles(job, first, end - first, memory + worker * floats, whole_batches ? Parallel::serial() : parallel)) {
      finite = false;
    }
  });
  if (finite) return;
  WeightStore store;
  DirectConvolution(window_, outputs_, 1, filter_, store, parallel).run(in, bias, epilogue, out, scratch, parallel);
}

bool WinogradConvolution::run_tiles(const Job& job, Index first, Index count, float* memory, Parallel& parallel) const {
  const Index channels = window_.channels;
  const Index in_row = round_up(channels, kLineFloats);
  const Index out_row = round_up(outputs_, kLineFloats);
  const Index in_stride = point_stride(count, channels);
  const Index out_stride = point_stride(count, outputs_);
  float* const spread = memory;
  float* const products = memory + points() * in_stride;
  // The part of a square of `span` pixels, at a tile's place less the padding, that lies in images of the given size.
  const auto patch_of = [&](Index tile, Index span, Index top, Index left, Index height, Index width, Index depth) {
    const Index y = tile / tiles_across_ % tiles_down_ * tile_ - top;
    const Index x = tile % tiles_across_ * tile_ - left;
    const Index image = tile / tiles_across_ / tiles_down_;
    return WinogradPatch{((image * height + y) * width + x) * depth,
                         width * depth,
                         depth,
                         std::max<Index>(0, -y),
                         std::min(span, height - y),
                         std::max<Index>(0, -x),
                         std::min(span, width - x)};
  };

  for_each_run(parallel, count, 2 * points() * channels, [&](Index begin, Index end) {
    for (Index t = begin; t < end; ++t) {
      const WinogradPatch patch = patch_of(first + t, tile_ + 2, window_.rows.before, window_.columns.before,
                                           window_.rows.input, window_.columns.input, channels);
      table_->winograd_input[tile_ / 2 - 1](job.in, patch, spread + t * in_row, in_stride);
    }
  });
  for_each_run(parallel, points(), count * product_.packed_size(), [&](Index begin, Index end) {
    for (Index point = begin; point < end; ++point) {
      product_.run({spread + point * in_stride, in_row}, count, packed_.get() + point * product_.packed_size(), nullptr,
                   {}, products + point * out_stride, out_row);
    }
  });
  std::atomic<bool> finite = true;
  for_each_run(parallel, count, 2 * points() * outputs_, [&](Index begin, Index end) {
    for (Index t = begin; t < end; ++t) {
      const WinogradPatch patch =
          patch_of(first + t, tile_, 0, 0, window_.rows.output, window_.columns.output, outputs_);
      if (!table_->winograd_output[tile_ / 2 - 1](products + t * out_row, out_stride, patch, job.bias,
                                                  job.epilogue.addend, job.epilogue.clamp, job.out)) {
        finite = false;
      }
      finish_epilogue(*table_, job.epilogue, job.out, patch.origin, patch.row_stride, patch.end_row,
                      patch.end_column * outputs_);
    }
  });
  return finite;
}

}  // namespace circlet::fast
