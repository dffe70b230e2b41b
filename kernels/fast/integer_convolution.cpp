#include "kernels/fast/integer_convolution.h"

#include <numeric>

#include "kernels/fast/staging.h"

namespace circlet::fast {
namespace {

constexpr Index kTileStride = kMostTileVectors * kCacheLine / sizeof(float);
constexpr Index kBandRows = 256;
// A word of int16 data times two parts of at most 128 adds at most 2^23.
constexpr Index kLongestSplitSum = 255;

std::vector<Segment> cut(const std::vector<Segment>& segments, Index longest) {
  std::vector<Segment> pieces;
  for (const Segment& segment : segments) {
    for (Index done = 0; done < segment.depth; done += longest)
      pieces.push_back({segment.offset + done, std::min(longest, segment.depth - done)});
  }
  return pieces;
}

}  // namespace

IntegerConvolution::Method IntegerConvolution::method_for(const IntegerLayer& layer) {
  if (layer.in.type == IntegerType::kInt16) return Method::kSplit;
  int outside = 0;
  for (const std::int16_t weight : layer.weights) outside |= (weight + 128) >> 8;
  return outside == 0 && loops().integer.multiply_quads[0][0] != nullptr ? Method::kQuads : Method::kPairs;
}

// Bytes keep their zero point, so the bias takes it away.
std::vector<std::int64_t> IntegerConvolution::bias_for(const IntegerLayer& layer, Method method) {
  std::vector<std::int64_t> bias = layer.bias;
  const Index depth = std::ssize(layer.weights) / std::ssize(bias);
  auto weights = layer.weights.begin();
  for (std::size_t o = 0; method == Method::kQuads && o < bias.size(); ++o, weights += depth) {
    bias[o] -=
        (layer.in.zero_point + lift_of(loops(), layer.in)) * std::accumulate(weights, weights + depth, std::int64_t{0});
  }
  return bias;
}

IntegerConvolution::IntegerConvolution(const IntegerLayer& layer, WeightStore& store, Parallel& parallel)
    : table_(&loops()),
      method_(method_for(layer)),
      in_(layer.in),
      channels_(layer.window.channels),
      outputs_(std::ssize(layer.bias)),
      pixel_words_(divide_up(channels_, terms_per_word())),
      patches_(layer.window, pixel_words_),
      segments_(cut(patches_.segments(pixel_words_), method_ == Method::kSplit ? kLongestSplitSum : Index{1} << 40)),
      layout_(segments_, outputs_),
      packed_(store.take<float>((method_ == Method::kSplit ? 2 : 1) * layout_.packed_size())),
      requantizer_(layer.rounding, bias_for(layer, method_), layer.factors, layer.out) {
  pack(layer, parallel);
}

void IntegerConvolution::pack(const IntegerLayer& layer, Parallel& parallel) {
  const Index pixels = std::ssize(layer.weights) / channels_;
  const Index pixel_size = pixel_words_ * terms_per_word();
  const auto pack_as = [&]<typename T>(float* packed, T (*part)(int)) {
    std::vector<T> words(static_cast<std::size_t>(pixels * pixel_size));
    for (Index i = 0; i < pixels; ++i) {
      std::transform(&layer.weights[static_cast<std::size_t>(i * channels_)],
                     layer.weights.data() + (i + 1) * channels_, words.data() + i * pixel_size, part);
    }
    layout_.pack({reinterpret_cast<const float*>(words.data()), 1, pixels / outputs_ * pixel_words_}, packed, parallel);
  };
  if (method_ == Method::kQuads)
    return pack_as(
        packed_.get(), +[](int w) { return static_cast<std::int8_t>(w); });
  if (method_ == Method::kPairs)
    return pack_as(
        packed_.get(), +[](int w) { return static_cast<std::int16_t>(w); });
  pack_as(
      packed_.get(), +[](int w) -> std::int16_t { return static_cast<std::int8_t>(w); });
  pack_as(
      packed_.get() + layout_.packed_size(), +[](int w) { return static_cast<std::int16_t>((w + 128) >> 8); });
}

void IntegerConvolution::run(const void* in, void* out, Scratch& scratch, Parallel& parallel) const {
  float* staged = scratch.take<float>(patches_.padded_size());
  const Index pixel_size = pixel_words_ * terms_per_word();
  if (method_ == Method::kQuads) {
    const auto zero = static_cast<std::uint8_t>(in_.zero_point + lift_of(*table_, in_));
    stage_image(*table_, patches_, channels_, pixel_size, in, in_, zero, reinterpret_cast<std::uint8_t*>(staged),
                parallel);
  } else {
    stage_image(*table_, patches_, channels_, pixel_size, in, in_, std::int16_t{0},
                reinterpret_cast<std::int16_t*>(staged), parallel);
  }
  const Index rows = patches_.count();
  const Index bands = divide_up(rows, kBandRows);
  const Index panels = layout_.panel_count();
  for_each_run(parallel, bands * panels, rows / bands * layout_.packed_size() / panels / 8 + 1,
               [&](Index first, Index end) {
                 const float* starts[kBandRows];
                 for (Index task = first; task < end; ++task) {
                   const Index row = share_start(rows, bands, task / panels);
                   const Index count = share_start(rows, bands, task / panels + 1) - row;
                   if (task == first || task % panels == 0) patches_.rows<float>(staged).list(row, count, starts);
                   const Product::Panel panel = layout_.panel(task % panels);
                   run_panel(starts, count, panel,
                             static_cast<char*>(out) + (row * outputs_ + panel.column) * width_of(in_.type));
                 }
               });
}

void IntegerConvolution::run_panel(const float* const* starts, Index rows, Product::Panel panel, char* out) const {
  const Index depth = layout_.depth();
  const Index tiles = divide_up(rows, table_->tile_rows);
  const Index vectors = panel.width / table_->lanes, least_height = rows / tiles, taller = rows % tiles;
  const auto& loop = method_ == Method::kQuads ? table_->integer.multiply_quads : table_->integer.multiply_pairs;
  // The sums of several tiles are finished together, which spreads the cost of loading the factors.
  constexpr Index kHeldRows = 8 * kMostTileRows;
  alignas(kCacheLine) std::int32_t sums[kHeldRows * kTileStride];
  Index finished = 0;
  Tile tile{};
  tile.segments = segments_.data();
  tile.segment_count = std::ssize(segments_);
  tile.panel = packed_.get() + panel.column * depth;
  tile.prefetch = reinterpret_cast<const char*>(tile.panel + panel.width * depth);
  tile.prefetch_step = std::min(kCacheLine, divide_up(4 * panel.width, tiles));
  tile.out_stride = kTileStride;
  for (Index t = 0; t < tiles; ++t, tile.prefetch += tile.prefetch_step * depth) {
    const Index first = t * least_height + std::min(t, taller), height = least_height + (t < taller ? 1 : 0);
    tile.left = starts + first;
    if (method_ == Method::kSplit) {
      run_split_tile(tile, height, panel, out + first * outputs_ * width_of(in_.type));
      continue;
    }
    tile.out = reinterpret_cast<float*>(sums + (first - finished) * kTileStride);
    loop[height - 1][vectors - 1](tile);
    const Index held = first + height - finished;
    if (held + kMostTileRows <= kHeldRows && t + 1 < tiles) continue;
    requantizer_.run(sums, kTileStride, held, panel.column, std::min(panel.width, outputs_ - panel.column),
                     out + finished * outputs_, outputs_);
    finished += held;
  }
}

void IntegerConvolution::run_split_tile(Tile tile, Index rows, Product::Panel panel, char* out) const {
  alignas(kCacheLine) std::int32_t parts[2][kMostTileRows * kTileStride];
  std::int64_t totals[kMostTileRows * kTileStride] = {};
  const float* weights = tile.panel;
  for (const Segment* end = segments_.data() + segments_.size(); tile.segments != end;
       tile.segments += tile.segment_count) {
    Index depth = 0;
    for (tile.segment_count = 0; tile.segments + tile.segment_count != end; ++tile.segment_count) {
      if (depth + tile.segments[tile.segment_count].depth > kLongestSplitSum) break;
      depth += tile.segments[tile.segment_count].depth;
    }
    for (const Index part : {0, 1}) {
      tile.panel = weights + part * layout_.packed_size();
      tile.out = reinterpret_cast<float*>(parts[part]);
      table_->integer.multiply_pairs[rows - 1][panel.width / table_->lanes - 1](tile);
    }
    for (Index row = 0; row < rows; ++row) {
      for (Index i = row * kTileStride; i < row * kTileStride + panel.width; ++i)
        totals[i] += parts[0][i] + std::int64_t{256} * parts[1][i];
    }
    weights += depth * panel.width;
  }
  requantizer_.run(totals, kTileStride, rows, panel.column, std::min(panel.width, outputs_ - panel.column), out,
                   outputs_);
}

}  // namespace circlet::fast
