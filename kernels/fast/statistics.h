#pragma once

#include "kernels/fast/memory.h"

// Reductions, softmax and normalisation. No float32 sum here takes more than 20 terms before it moves to a double.
namespace circlet::fast {

// Over the middle axis of [outer, count, inner], where count is at least 1.
// A sum is within 20 u of the sum of magnitudes; the others are exact, and pass NaN on.
void reduce(Reduction reduction, const float* in, Index outer, Index count, Index inner, float* out,
            Parallel& parallel);

// softmax(in * scale) along each row. Within (8 + 2 d) u of each result, where d is how far its operand lies below the
// row's largest; a result below the smallest normal number may be zero.
void softmax(const float* in, float scale, float* out, Index rows, Index count, Parallel& parallel);

// gamma * (x - mean) / sqrt(variance + epsilon) + beta, where gamma and beta are optional.
// Within 8 u of the largest result however far the mean is from zero, since sums are taken around an estimate of it.
struct Normalization {
  double epsilon = 0;
  const float* gamma = nullptr;
  const float* beta = nullptr;
  Clamp clamp;
  Unary function = Unary::kIdentity;  // Applied after the clamp.

  // Layer norm: over each row, with gamma and beta along it.
  void layer(const float* in, float* out, Index rows, Index count, Parallel& parallel) const;
  // RMS norm: the same, with the mean taken as zero.
  void root_mean_square(const float* in, float* out, Index rows, Index count, Parallel& parallel) const;
  // Each row over its length, or over epsilon if that is more. It takes no gamma or beta.
  void unit_length(const float* in, float* out, Index rows, Index count, Parallel& parallel) const;
  // Instance norm of [batches, channels, pixels].
  void instance_planar(const float* in, float* out, Index batches, Index channels, Index pixels,
                       Parallel& parallel) const;
  // Batch norm of the same, with each channel's statistics given.
  void batch_planar(const float* in, const float* means, const float* variances, float* out, Index batches,
                    Index channels, Index pixels, Parallel& parallel) const;
  // Instance norm of [batches, pixels, channels].
  void instance_interleaved(const float* in, float* out, Index batches, Index pixels, Index channels, Scratch& scratch,
                            Parallel& parallel) const;
};

}  // namespace circlet::fast
