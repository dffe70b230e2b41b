#include "kernels/fast/patches.h"

#include <algorithm>

namespace circlet::fast {
namespace {

Index extent(const WindowAxis& axis) { return (axis.output - 1) * axis.stride + (axis.size - 1) * axis.dilation + 1; }
bool leaves_input(const WindowAxis& axis) { return axis.before > 0 || extent(axis) > axis.input; }

}  // namespace

Patches::Patches(const Window& window, Index pixel_size)
    : window_(window),
      pixel_size_(pixel_size),
      needs_padding_(leaves_input(window.rows) || leaves_input(window.columns) || pixel_size != window.channels),
      height_(needs_padding_ ? extent(window.rows) : window.rows.input),
      width_(needs_padding_ ? extent(window.columns) : window.columns.input) {}

std::vector<Segment> Patches::segments(Index depth) const {
  std::vector<Segment> pieces;
  for (Index y = 0; y < window_.rows.size; ++y) {
    for (Index x = 0; x < window_.columns.size; ++x) {
      const Index offset = (y * window_.rows.dilation * width_ + x * window_.columns.dilation) * pixel_size_;
      if (!pieces.empty() && pieces.back().offset + pieces.back().depth == offset) {
        pieces.back().depth += depth;
      } else {
        pieces.push_back({offset, depth});
      }
    }
  }
  return pieces;
}

Patches::Line Patches::line(Index i) const {
  const Index y = i % height_ - window_.rows.before;
  if (y < 0 || y >= window_.rows.input) return {0, width_, 0, 0};
  const Index before = std::min(width_, window_.columns.before);
  const Index inside = std::min(width_ - before, window_.columns.input);
  return {(i / height_ * window_.rows.input + y) * window_.columns.input, before, inside, width_ - before - inside};
}

}  // namespace circlet::fast
