#include "kernels/fast/integer_convolution.h"
#include "kernels/fast/staging.h"

namespace circlet::fast {
namespace {

constexpr Index kPoints = 16;
constexpr Index kMostTiles = 48;
// Four times a sum of 9 * channels products of 255 by 255 must fit in 32 bits.
constexpr Index kMostChannels = 896;
// Twice the filter transform, in which every entry is whole.
constexpr int kFilterTransform[4][3] = {{-2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}};

Window tiles_over(Window window) {
  for (WindowAxis* axis : {&window.rows, &window.columns})
    *axis = {axis->input, divide_up(axis->output, 2), 4, 2, 1, axis->before};
  return window;
}

}  // namespace

bool IntegerWinogradConvolution::suits(const IntegerLayer& layer) {
  const Window& window = layer.window;
  const auto fits = [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1 && axis.output >= 4;
  };
  if (!fits(window.rows) || !fits(window.columns) || window.channels < 32 || window.channels > kMostChannels ||
      layer.in.type == IntegerType::kInt16 || IntegerConvolution::has_quads(layer)) {
    return false;
  }
  return std::all_of(layer.weights.begin(), layer.weights.end(),
                     [](int weight) { return weight >= -255 && weight <= 255; });
}

IntegerWinogradConvolution::IntegerWinogradConvolution(const IntegerLayer& layer, WeightStore& store,
                                                       Parallel& parallel)
    : table_(&loops()),
      window_(layer.window),
      in_(layer.in),
      outputs_(std::ssize(layer.bias)),
      pixel_words_(round_up(divide_up(window_.channels, 2), table_->lanes)),
      row_words_(round_up(outputs_, table_->lanes)),
      tiles_(tiles_over(window_), pixel_words_),
      layout_(pixel_words_, outputs_),
      packed_(store.take<float>(kPoints * layout_.packed_size())),
      requantizer_(layer.rounding, layer.bias, layer.factors, layer.out) {
  const Index channels = window_.channels;
  for_each_task(parallel, kPoints, [&](Index point, Index) {
    std::vector<std::int16_t> matrix(static_cast<std::size_t>(outputs_ * 2 * pixel_words_));
    for (Index i = 0; i < outputs_ * 9; ++i) {
      const int share = kFilterTransform[point / 4][i % 9 / 3] * kFilterTransform[point % 4][i % 3];
      std::int16_t* row = matrix.data() + i / 9 * 2 * pixel_words_;
      const std::int16_t* tap = layer.weights.data() + i * channels;
      for (Index c = 0; share != 0 && c < channels; ++c) row[c] = static_cast<std::int16_t>(row[c] + share * tap[c]);
    }
    layout_.pack({reinterpret_cast<const float*>(matrix.data()), 1, pixel_words_},
                 packed_.get() + point * layout_.packed_size());
  });
}

void IntegerWinogradConvolution::multiply(const float* spread, Index tiles, const float* packed,
                                          std::int32_t* products) const {
  const float* starts[kMostTiles];
  LeftRows{spread, pixel_words_}.list(0, tiles, starts);
  const Index bands = divide_up(tiles, table_->tile_rows);
  const Segment whole{0, pixel_words_};
  Tile tile{.segments = &whole, .segment_count = 1, .out_stride = row_words_};
  tile.prefetch_step = std::min(kCacheLine, divide_up(4 * table_->tile_vectors * table_->lanes, bands));
  for (Index i = 0; i < layout_.panel_count(); ++i) {
    const Product::Panel panel = layout_.panel(i);
    tile.panel = packed + panel.column * pixel_words_;
    tile.prefetch = reinterpret_cast<const char*>(tile.panel + panel.width * pixel_words_);
    for (Index row = 0; row < tiles; row += table_->tile_rows, tile.prefetch += tile.prefetch_step * pixel_words_) {
      tile.left = starts + row;
      tile.out = reinterpret_cast<float*>(products + row * row_words_ + panel.column);
      table_->integer.multiply_pairs[std::min(table_->tile_rows, tiles - row) - 1][panel.width / table_->lanes - 1](
          tile);
    }
  }
}

void IntegerWinogradConvolution::run(const void* in, void* out, Scratch& scratch, Parallel& parallel) const {
  // The extra cache line keeps the points of a tile in different cache sets.
  const Index in_stride = kMostTiles * pixel_words_ + kCacheLine / 4;
  const Index out_stride = kMostTiles * row_words_ + kCacheLine / 4;
  const Index room = kPoints * (in_stride + out_stride) + 4 * row_words_;
  const Index workers = workers_of(parallel);
  float* memory = scratch.take<float>(workers * room + tiles_.padded_size());
  float* staged = memory + workers * room;
  stage_image(*table_, tiles_, window_.channels, 2 * pixel_words_, in, in_, std::int16_t{0},
              reinterpret_cast<std::int16_t*>(staged), parallel);

  const LeftRows patches = tiles_.rows<float>(staged);
  const Index height = window_.rows.output;
  const Index width = window_.columns.output;
  const Index batches = std::min(tiles_.count(), round_up(divide_up(tiles_.count(), kMostTiles), workers));
  for_each_task(parallel, batches, [&](Index batch, Index worker) {
    const Index first = share_start(tiles_.count(), batches, batch);
    const Index count = share_start(tiles_.count(), batches, batch + 1) - first;
    float* spread = memory + worker * room;
    auto* products = reinterpret_cast<std::int32_t*>(spread + kPoints * in_stride);
    std::int32_t* sums = products + kPoints * out_stride;
    const float* corners[kMostTiles];
    patches.list(first, count, corners);
    for (Index t = 0; t < count; ++t) {
      table_->integer.winograd_input(corners[t], tiles_.line_size(), pixel_words_, spread + t * pixel_words_,
                                     in_stride);
    }
    for (Index point = 0; point < kPoints; ++point) {
      multiply(spread + point * in_stride, count, packed_.get() + point * layout_.packed_size(),
               products + point * out_stride);
    }
    for (Index t = 0; t < count; ++t) {
      table_->integer.winograd_output(products + t * row_words_, out_stride, row_words_, sums);
      const Index x = (first + t) % patches.width * 2;
      const Index y = (first + t) / patches.width % patches.height * 2;
      const Index image = (first + t) / patches.width / patches.height;
      for (Index dy = 0; dy < std::min<Index>(2, height - y); ++dy) {
        requantizer_.run(sums + 2 * dy * row_words_, row_words_, std::min<Index>(2, width - x), 0, outputs_,
                         static_cast<char*>(out) + ((image * height + y + dy) * width + x) * outputs_, outputs_);
      }
    }
  });
}

}  // namespace circlet::fast
