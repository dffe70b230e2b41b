#include "kernels/fast/product.h"

#include <cmath>

#include "kernels/fast/split.h"

namespace circlet::fast {
namespace {

constexpr Index kWord = sizeof(float);
// A block of the left operand and two of a panel stay in the second cache.
constexpr Index kBlockDepth = 512;
constexpr Index kBlockElements = 80 * 1024;
constexpr Index kMostBlockRows = 256;
constexpr Index kRowsPerThread = 48;
// Multiply-adds that take as long as one element of a simple loop.
constexpr Index kProductsPerElement = 8;

}  // namespace

struct Product::Job {
  const LeftRows& left;
  const float* packed;
  const float* bias;
  const Epilogue& epilogue;
  float* out;
  Index out_stride;
  Index depth;
};

Product::Product(const std::vector<Segment>& segments, Index columns)
    : table_(&loops()),
      columns_(columns),
      vectors_(divide_up(columns, table_->lanes)),
      panels_(divide_up(vectors_, table_->tile_vectors)) {
  for (Index i = 0; i < panels_; ++i) {
    const Index first = share_start(vectors_, panels_, i);
    strips_.push_back({first * table_->lanes, (share_start(vectors_, panels_, i + 1) - first) * table_->lanes});
  }
  for (const Segment& segment : segments) depth_ += segment.depth;
  const Index block_depth = divide_up(depth_, divide_up(depth_, kBlockDepth));
  Index start = 0;
  for (Segment rest : segments) {
    while (rest.depth > 0) {
      if (start % block_depth == 0) blocks_.push_back({static_cast<Index>(segments_.size()), 0, start, 0});
      Block& block = blocks_.back();
      const Index taken = std::min(rest.depth, block_depth - block.depth);
      segments_.push_back({rest.offset, taken});
      ++block.segment_count;
      block.depth += taken;
      start += taken;
      rest = {rest.offset + taken, rest.depth - taken};
    }
  }
}

double Product::error_factor(Index depth) {
  return std::max(1.0, static_cast<double>(std::min(depth, kBlockDepth)) / std::sqrt(static_cast<double>(depth)) / 12);
}

void Product::pack(MatrixView right, float* packed, Parallel& parallel) const {
  for_each_run(parallel, panels_, packed_size() / panels_, [&](Index first, Index end) {
    for (Index i = first; i < end; ++i) pack_panel(panel(i), depth_, right, packed);
  });
}

void Product::pack_panel(Panel strip, Index depth, MatrixView right, float* packed) const {
  const Index width = strip.width, columns = std::min(width, columns_ - strip.column);
  const float* from = right.data + strip.column * right.column_stride;
  float* to = packed + strip.column * depth_;
  if (columns < width) std::fill_n(to, width * depth, 0.0F);
  if (right.column_stride == 1) {
    table_->copy_rows(reinterpret_cast<const char*>(from), right.row_stride * kWord, reinterpret_cast<char*>(to),
                      width * kWord, depth, columns * kWord);
  } else if (right.row_stride == 1) {
    table_->transpose_words(from, right.column_stride, to, width, columns, depth);
  } else {
    for (Index k = 0; k < depth; ++k) {
      for (Index j = 0; j < columns; ++j) to[k * width + j] = from[k * right.row_stride + j * right.column_stride];
    }
  }
}

Index Product::panels_over(Index columns) const {
  return std::partition_point(strips_.begin(), strips_.end(), [=](Panel strip) { return strip.column < columns; }) -
         strips_.begin();
}

void Product::pack_corner(Corner corner, MatrixView right, float* packed) const {
  for (Index i = 0, end = panels_over(corner.columns); i < end; ++i) pack_panel(panel(i), corner.depth, right, packed);
}

void Product::run_corner(Corner corner, const LeftRows& left, Index rows, const float* packed, float* out,
                         Index out_stride) const {
  for (Index first = 0; first < rows; first += kMostBlockRows) {
    run_part({left, packed, nullptr, {}, out, out_stride, corner.depth}, first, std::min(kMostBlockRows, rows - first),
             0, panels_over(corner.columns));
  }
}

void Product::run(const LeftRows& left, Index rows, const float* packed, const float* bias, const Epilogue& epilogue,
                  float* out, Index out_stride, Parallel& parallel) const {
  if (rows == 0) return;
  const Index tile_rows = table_->tile_rows;
  const Index tiles = divide_up(rows, tile_rows);
  const Index block_tiles = std::min(kMostBlockRows, kBlockElements / blocks_.front().depth) / tile_rows;
  Index bands = divide_up(tiles, block_tiles);
  Index strips = 1;
  // Threads part by rows where each gets enough of them, as the kernels before and after do, so that the data stays in
  // their own caches. Otherwise they part by columns, and each reads only its share of the weights.
  const Index workers = workers_of(parallel);
  if (tasks_for(parallel, std::max(rows, tile_rows) * packed_size() / kProductsPerElement) > 1) {
    if (rows >= kRowsPerThread * workers || panels_ < workers) {
      bands = std::min(tiles, round_up(bands, workers));
    } else {
      strips = std::min(panels_, panels_ > 16 * workers ? 4 * workers : workers);
    }
  }
  const Job job{left, packed, bias, epilogue, out, out_stride, depth_};
  for_each_task(parallel, bands * strips, [&](Index task, Index) {
    const Index band = task % bands;
    const Index strip = task / bands;
    const Index first_row = share_start(tiles, bands, band) * tile_rows;
    const Index end_row = std::min(rows, share_start(tiles, bands, band + 1) * tile_rows);
    run_part(job, first_row, end_row - first_row, share_start(panels_, strips, strip),
             share_start(panels_, strips, strip + 1));
  });
}

void Product::run_part(const Job& job, Index first_row, Index rows, Index first_panel, Index end_panel) const {
  const float* starts[kMostBlockRows];
  job.left.list(first_row, rows, starts);
  const Index tiles = divide_up(rows, table_->tile_rows);
  const Index short_tile = rows / tiles;
  const Index tall_tiles = rows % tiles;
  const bool finishes = job.epilogue.function != Unary::kIdentity || job.epilogue.factor != nullptr;
  const auto weights_of = [&](Panel strip, const Block& block) {
    return job.packed + strip.column * depth_ + block.start * strip.width;
  };

  Tile tile{};
  tile.out_stride = job.out_stride;
  tile.prefetch_step = std::min(kCacheLine, divide_up(table_->tile_vectors * table_->lanes * kWord, tiles));
  for (const Block& block : blocks_) {
    if (block.start >= job.depth) break;
    const bool last = block.start + block.depth >= job.depth;
    const Segment clipped{block.start, job.depth - block.start};
    tile.segments = clipped.depth < block.depth ? &clipped : segments_.data() + block.first_segment;
    tile.segment_count = block.segment_count;
    tile.accumulate = block.start != 0;
    tile.clamp = last ? job.epilogue.clamp : Clamp{};
    for (Index i = first_panel; i < end_panel; ++i) {
      const Panel strip = panel(i);
      const Index vectors = strip.width / table_->lanes;
      tile.panel = weights_of(strip, block);
      tile.columns = std::min(strip.width, columns_ - strip.column);
      tile.bias = last && job.bias != nullptr ? job.bias + strip.column : nullptr;
      // The tiles share the job of fetching the weights that come next.
      const float* next = i + 1 < end_panel ? weights_of(panel(i + 1), block)
                          : last            ? job.packed + packed_size()
                                            : weights_of(panel(first_panel), *(&block + 1));
      tile.prefetch = reinterpret_cast<const char*>(next);

      for (Index t = 0, row = 0; t < tiles; ++t) {
        const Index height = short_tile + (t < tall_tiles ? 1 : 0);
        const Index offset = (first_row + row) * job.out_stride + strip.column;
        tile.left = starts + row;
        tile.out = job.out + offset;
        tile.addend = last && job.epilogue.addend != nullptr ? job.epilogue.addend + offset : nullptr;
        table_->multiply_tile[height - 1][vectors - 1](tile);
        if (last && finishes)
          finish_epilogue(*table_, job.epilogue, job.out, offset, job.out_stride, height, tile.columns);
        tile.prefetch += tile.prefetch_step * block.depth;
        row += height;
      }
    }
  }
}

void finish_epilogue(const Loops& table, const Epilogue& epilogue, float* out, Index offset, Index stride, Index rows,
                     Index columns) {
  out += offset;
  if (epilogue.function != Unary::kIdentity) table.map(epilogue.function, out, out, stride, rows, columns);
  if (epilogue.factor == nullptr) return;
  table.combine(Binary::kMultiply, {out, stride, 1}, {epilogue.factor + offset, stride, 1}, {}, out, stride, rows,
                columns);
}

}  // namespace circlet::fast
