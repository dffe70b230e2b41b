#pragma once

#include <memory>

#include "kernels/fast/patches.h"

// Convolutions of NHWC images by OHWI filters, which are packed once. No size is zero, and biases are optional.
namespace circlet::fast {

// As a product over the windows, within Product's bound.
class DirectConvolution {
 public:
  DirectConvolution(const Window& window, Index outputs, Index groups, const float* filter, WeightStore& store,
                    Parallel& parallel);

  void run(const float* in, const float* bias, const Epilogue& epilogue, float* out, Scratch& scratch,
           Parallel& parallel) const;

 private:
  Index channels_, outputs_, groups_;
  Patches patches_;
  Product product_;
  std::shared_ptr<float> packed_;
};

// Winograd's F(2x2, 3x3) or F(4x4, 3x3), for stride and dilation 1 and one group.
//
// Its largest error is within error_factor() times the plain float32 sum's, over the tensor as a whole: an element's
// error follows the largest inputs of its tile. If a sum is not finite, the direct method does the work again, so
// that infinities and NaN reach only the windows that hold them. That allocates.
class WinogradConvolution {
 public:
  // 2 or 4, or 0 where the direct method is the faster or the only one.
  static Index best_tile(const Window& window, Index outputs, Index groups);

  // `filter` must outlive this.
  WinogradConvolution(const Window& window, Index outputs, Index tile, const float* filter, WeightStore& store,
                      Parallel& parallel);

  static double error_factor(Index tile) { return tile == 4 ? 8 : 2; }

  void run(const float* in, const float* bias, const Epilogue& epilogue, float* out, Scratch& scratch,
           Parallel& parallel) const;

 private:
  struct Job;

  Index points() const { return (tile_ + 2) * (tile_ + 2); }
  void pack_panel(Product::Panel panel);
  bool run_tiles(const Job& job, Index first, Index count, float* memory, Parallel& parallel) const;

  const Loops* table_;
  Window window_;
  Index outputs_, tile_, tiles_down_, tiles_across_;
  const float* filter_;
  Product product_;
  std::shared_ptr<float> packed_;
};

// The transpose of the convolution that `window` describes, without dilation: it makes that one's input from its
// output, which has `depth` channels. The filter is [window.channels, height, width, depth]. Within Product's bound.
class TransposedConvolution {
 public:
  TransposedConvolution(const Window& window, Index depth, const float* filter, WeightStore& store, Parallel& parallel);

  void run(const float* in, const float* bias, Clamp clamp, float* out, Scratch& scratch, Parallel& parallel) const;

 private:
  Window window_;
  Index depth_;
  Product product_;  // From a pixel to its shares of one row of the window.
  std::shared_ptr<float> packed_;
};

// One filter for each channel, as [height, width, channels]. Within (taps + 2) u of the sum of magnitudes.
void depthwise_convolution(const Window& window, const float* in, const float* filter, const float* bias,
                           const Epilogue& epilogue, float* out, Parallel& parallel);

}  // namespace circlet::fast
