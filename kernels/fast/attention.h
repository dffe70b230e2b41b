#pragma once

#include "kernels/fast/batched.h"
#include "kernels/fast/loop_nest.h"

namespace circlet::fast {

// out[i] = softmax(scale * queries[i] * keys[i] + mask[i]) * values[i], a few rows at a time, so that the scores stay
// in the cache. It rounds as Product and softmax do, one after the other.
//
// The keys and values after the last that the mask shows are not read, so a NaN among them may not reach the result.
// Neighbouring heads that share their keys and values read them once.
class Attention {
 public:
  struct Layout {
    Index queries = 1, keys = 1, depth = 1, value_depth = 1;
    // Rows are contiguous, but for `key` [depth, keys] and `value` [keys, value_depth].
    Matrices query, key, value, out;
    Matrices mask;  // No offsets where there is none.
    float scale = 1;
    bool zero_masked_rows = false;  // Otherwise a row that is all -infinity gives NaN.
  };

  explicit Attention(Layout layout);

  void run(const float* query, const float* key, const float* value, const float* mask, float* out, Scratch& scratch,
           Parallel& parallel) const;

 private:
  struct Job;

  Index seen_by(const Job& job, Index head, Index first, Index rows) const;
  void weigh(const Job& job, Index head, Index first, Index rows, Index seen, float* scores) const;
  void run_in_place(const Job& job, Scratch& scratch, Parallel& parallel) const;
  void run_packed(const Job& job, Scratch& scratch, Parallel& parallel) const;

  const Loops* table_;
  Layout layout_;
  Product scores_, mixture_;
  Index stride_;       // Of the scores.
  Index sharing_ = 1;  // Heads to a set of keys and values.
};

// Rotary embedding: x * cosines + [-high, low] * sines, where low and high are the halves of a row of x. It rounds as
// that formula does. All rows are contiguous, and the two tables are laid out alike.
class Rotation {
 public:
  Rotation(Sizes shape, Sizes in_strides, Sizes table_strides, Sizes out_strides);

  void run(const float* in, const float* cosines, const float* sines, float* out, Parallel& parallel) const;

 private:
  Index width_;
  LoopNest rows_;
};

}  // namespace circlet::fast
