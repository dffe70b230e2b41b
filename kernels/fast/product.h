#pragma once

#include <limits>
#include <vector>

#include "kernels/fast/loops.h"
#include "kernels/fast/memory.h"

namespace circlet::fast {

// Where each row of a product's left operand starts. A convolution's rows are the pixels of its images.
template <typename T>
struct RowStarts {
  const T* data = nullptr;
  Index stride = 0;
  Index width = std::numeric_limits<Index>::max();  // Rows in a line.
  Index line_stride = 0;
  Index height = 1;  // Lines in an image.
  Index image_stride = 0;

  void list(Index first, Index count, const T** starts) const {
    if (width == std::numeric_limits<Index>::max()) {
      for (Index i = 0; i < count; ++i) starts[i] = data + (first + i) * stride;
      return;
    }
    Index x = first % width;
    Index y = first / width % height;
    Index image = first / width / height;
    for (Index done = 0; done < count; x = 0) {
      const Index run = count - done < width - x ? count - done : width - x, step = stride;
      const T* start = data + image * image_stride + y * line_stride + x * step;
      for (Index i = 0; i < run; ++i) starts[done + i] = start + i * step;
      done += run;
      if (++y == height) y = 0, ++image;
    }
  }
};

using LeftRows = RowStarts<float>;

// out[rows, columns] = epilogue(left[rows, depth] * right[depth, columns] + bias), with `right` packed beforehand.
// Terms are summed in order, in blocks of a few hundred, so the error is at most that of the plain float32 sum:
// (depth + 2) u of the sum of magnitudes, and typically the square root of that.
class Product {
 public:
  // Depth and columns are at least 1.
  Product(Index depth, Index columns) : Product({{0, depth}}, columns) {}
  // For a left operand whose rows lie in several pieces.
  Product(const std::vector<Segment>& segments, Index columns);

  // Equal terms all round the same way, so their error grows with the length of a block, not with its square root.
  // This is how many times the typical error of the plain sum that can come to.
  static double error_factor(Index depth);

  Index depth() const { return depth_; }
  Index packed_size() const { return depth_ * vectors_ * table_->lanes; }
  void pack(MatrixView right, float* packed, Parallel& parallel = Parallel::serial()) const;

  // `bias` is optional. `out` must not overlap an operand.
  void run(const LeftRows& left, Index rows, const float* packed, const float* bias, const Epilogue& epilogue,
           float* out, Index out_stride, Parallel& parallel = Parallel::serial()) const;

  // The same for only the first rows and columns of `right`, where the left rows are in one piece. Columns are taken
  // in whole panels, so more of them may be written.
  struct Corner {
    Index depth, columns;
  };
  void pack_corner(Corner corner, MatrixView right, float* packed) const;
  void run_corner(Corner corner, const LeftRows& left, Index rows, const float* packed, float* out,
                  Index out_stride) const;

  // A strip of columns, packed as [depth, width] from packed + column * depth, with zeros past the last column.
  struct Panel {
    Index column;
    Index width;
  };
  Index panel_count() const { return panels_; }
  Panel panel(Index i) const { return strips_[static_cast<std::size_t>(i)]; }

 private:
  // Segments that are summed in one go.
  struct Block {
    Index first_segment;
    Index segment_count;
    Index start;
    Index depth;
  };
  struct Job;

  void pack_panel(Panel strip, Index depth, MatrixView right, float* packed) const;
  Index panels_over(Index columns) const;
  void run_part(const Job& job, Index first_row, Index rows, Index first_panel, Index end_panel) const;

  const Loops* table_;
  Index depth_ = 0;
  Index columns_;
  Index vectors_;
  Index panels_;
  std::vector<Panel> strips_;
  std::vector<Segment> segments_;
  std::vector<Block> blocks_;
};

// The function and the factor of an epilogue, on results that lie `offset` elements into the output.
void finish_epilogue(const Loops& table, const Epilogue& epilogue, float* out, Index offset, Index stride, Index rows,
                     Index columns);

}  // namespace circlet::fast
