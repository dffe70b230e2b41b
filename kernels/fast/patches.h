#pragma once

#include <vector>

#include "kernels/fast/product.h"

namespace circlet::fast {

// The windows of a convolution as rows of a matrix, read in place from an image with its padding written out.
class Patches {
 public:
  // A padded pixel holds `pixel_size` elements, which may be more than the window's channels.
  Patches(const Window& window, Index pixel_size);

  // False if the input serves as it is.
  bool needs_padding() const { return needs_padding_; }
  Index padded_size() const { return window_.batches * height_ * width_ * pixel_size_; }
  Index count() const { return window_.batches * window_.rows.output * window_.columns.output; }

  // The pieces of one window, in the order of an OHWI filter, for `depth` channels of each pixel.
  std::vector<Segment> segments(Index depth) const;

  template <typename T>
  RowStarts<T> rows(const T* image) const {
    return {image,
            window_.columns.stride * pixel_size_,
            window_.columns.output,
            window_.rows.stride * width_ * pixel_size_,
            window_.rows.output,
            height_ * width_ * pixel_size_};
  }

  // One padded line: `before` pixels of padding, `inside` from the input's pixel `source` on, then `after` of padding.
  struct Line {
    Index source, before, inside, after;
  };
  Index line_count() const { return window_.batches * height_; }
  Index line_size() const { return width_ * pixel_size_; }
  Line line(Index i) const;

 private:
  Window window_;
  Index pixel_size_;
  bool needs_padding_;
  Index height_, width_;
};

}  // namespace circlet::fast
