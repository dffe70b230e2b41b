#pragma once

#include <memory>

#include "kernels/fast/patches.h"
#include "kernels/fast/requantizer.h"

// Convolutions of quantized NHWC images, which give the same bits as LiteRT's reference kernels. A fully connected
// layer is one whose window is a single pixel.
namespace circlet::fast {

struct IntegerLayer {
  Window window;
  Stored in, out;                     // Both have 8 bits, or both 16 with an input zero point of 0.
  std::vector<std::int16_t> weights;  // Less their zero points. OHWI, or for a depthwise layer HWC.
  std::vector<std::int64_t> bias;     // These two have an entry for each output channel.
  std::vector<double> factors;
  Rounding rounding = Rounding::kTwice;  // With 8 bits and kFloat64, sums must fit in 32 bits.
};

class IntegerConvolution {
 public:
  IntegerConvolution(const IntegerLayer& layer, WeightStore& store, Parallel& parallel);

  // Whether this processor multiplies the layer's bytes four to a word.
  static bool has_quads(const IntegerLayer& layer) { return method_for(layer) == Method::kQuads; }

  void run(const void* in, void* out, Scratch& scratch, Parallel& parallel) const;

 private:
  enum class Method {
    kQuads,  // Four bytes to a word.
    kPairs,  // Two int16 to a word.
    kSplit,  // As pairs, with each weight in two parts, so that 32-bit sums of int16 data do not overflow at once.
  };

  static Method method_for(const IntegerLayer& layer);
  static std::vector<std::int64_t> bias_for(const IntegerLayer& layer, Method method);
  Index terms_per_word() const { return method_ == Method::kQuads ? 4 : 2; }
  void pack(const IntegerLayer& layer, Parallel& parallel);
  void run_panel(const float* const* starts, Index rows, Product::Panel panel, char* out) const;
  void run_split_tile(Tile tile, Index rows, Product::Panel panel, char* out) const;

  const Loops* table_;
  Method method_;
  Stored in_;
  Index channels_, outputs_, pixel_words_;
  Patches patches_;                // In words.
  std::vector<Segment> segments_;  // For kSplit, none is longer than a 32-bit sum allows.
  Product layout_;
  std::shared_ptr<float> packed_;
  Requantizer requantizer_;
};

// Winograd's F(2x2, 3x3) on 8-bit data. In integers it is exact.
class IntegerWinogradConvolution {
 public:
  // Whether it applies, and beats the direct method.
  static bool suits(const IntegerLayer& layer);

  IntegerWinogradConvolution(const IntegerLayer& layer, WeightStore& store, Parallel& parallel);

  void run(const void* in, void* out, Scratch& scratch, Parallel& parallel) const;

 private:
  void multiply(const float* spread, Index tiles, const float* packed, std::int32_t* products) const;

  const Loops* table_;
  Window window_;
  Stored in_;
  Index outputs_, pixel_words_, row_words_;
  Patches tiles_;  // Windows of 4 by 4, two pixels apart, in words.
  Product layout_;
  std::shared_ptr<float> packed_;
  Requantizer requantizer_;
};

// With one output channel for each input channel.
class IntegerDepthwiseConvolution {
 public:
  IntegerDepthwiseConvolution(const IntegerLayer& layer, WeightStore& store);

  void run(const void* in, void* out, Scratch& scratch, Parallel& parallel) const;

 private:
  void run_band(const char* in, Index image, Index first, Index end, std::int32_t* staged, char* out) const;
  void run_on_int16(const void* in, std::int16_t* out, Scratch& scratch, Parallel& parallel) const;

  const Loops* table_;
  Window window_;
  Stored in_;
  Index pixel_size_;  // As staged: in words for 8-bit data, and otherwise in elements.
  Patches patches_;
  std::vector<Index> taps_;
  std::shared_ptr<std::int32_t> filter_;
  Requantizer requantizer_;
};

}  // namespace circlet::fast
