// What attention needs besides products and softmax. With few queries, keys and values are read where they lie.

#include "kernels/fast/loops/install.h"

namespace circlet::fast::CIRCLET_ISA {
namespace {

Index seen_keys(const float* mask, Index count) {
  constexpr float kHidden = -1e38F, kSeen = -1e30F;
  Index end = count;
  for (; end >= kLanes; end -= kLanes) {
    if (any_less(Vec{}, load(mask + end - kLanes) <= kHidden ? Vec{} : splat(1))) break;
  }
  while (end > 0 && mask[end - 1] <= kHidden) --end;
  return end > 0 && mask[end - 1] > kSeen ? end : count;
}

void score_keys(const float* const* queries, Index rows, const Rows& keys, Index count, Index depth, float* scores,
                Index stride) {
  for (Index first = 0; first < count; first += kLanes) {
    const float* block[kLanes];
    CIRCLET_UNROLL for (int i = 0; i < kLanes; ++i) block[i] = keys.data + least(first + i, count - 1) * keys.stride;
    for (Index row = 0; row < rows; ++row) {
      Vec sums[kLanes] = {};
      for_each_vector(depth, [&](Index k, auto lanes) CIRCLET_LAMBDA {
        const Vec query = load(queries[row] + k, lanes);
        CIRCLET_UNROLL for (int i = 0; i < kLanes; ++i) {
          if (row == 0) __builtin_prefetch(block[i] + kLanes * keys.stride + k);
          sums[i] = multiply_add(query, load(block[i] + k, lanes), sums[i]);
        }
      });
      transpose(sums);
      CIRCLET_UNROLL for (int i = 1; i < kLanes; ++i) sums[0] += sums[i];
      store(scores + row * stride + first, sums[0]);
    }
  }
}

// Adds `count` weighted rows to kVectors vectors of `out`.
template <int kVectors>
CIRCLET_INLINE void mix_columns(const float* weights, const float* values, Index stride, Index count, Index ahead,
                                bool accumulate, float* out, auto lanes) {
  Vec sums[kVectors] = {};
  for (Index i = 0; i < count; ++i, values += stride) {
    CIRCLET_UNROLL for (int v = 0; v < kVectors; ++v) {
      __builtin_prefetch(values + ahead + v * kLanes);
      sums[v] = multiply_add(splat(weights[i]), load(values + v * kLanes, lanes), sums[v]);
    }
  }
  CIRCLET_UNROLL for (int v = 0; v < kVectors; ++v)
      store(out + v * kLanes, accumulate ? sums[v] + load(out + v * kLanes, lanes) : sums[v], lanes);
}

void mix_values(const float* weights, Index stride, Index rows, const Rows& values, Index count, Index depth,
                float* const* out) {
  constexpr Index kKeys = 16;  // Stay in the nearest cache from one row to the next.
  for (Index first = 0; first < count; first += kKeys) {
    const float* block = values.data + first * values.stride;
    const Index here = least(kKeys, count - first), ahead = kKeys * values.stride;
    for (Index row = 0; row < rows; ++row) {
      const float* own = weights + row * stride + first;
      Index k = 0;
      for (; k + 4 * kLanes <= depth; k += 4 * kLanes)
        mix_columns<4>(own, block + k, values.stride, here, ahead, first > 0, out[row] + k, Whole{});
      for_each_vector(depth - k, [&](Index i, auto lanes) CIRCLET_LAMBDA {
        mix_columns<1>(own, block + k + i, values.stride, here, ahead, first > 0, out[row] + k + i, lanes);
      });
    }
  }
}

void rotate_rows(const Rows& in, const float* cosines, const float* sines, Index table_stride, float* out,
                 Index out_stride, Index rows, Index half) {
  for (Index row = 0; row < rows; ++row, cosines += table_stride, sines += table_stride, out += out_stride) {
    const float* x = in.data + row * in.stride;
    for_each_vector(half, [=](Index i, auto lanes) CIRCLET_LAMBDA {
      const Vec low = load(x + i, lanes), high = load(x + half + i, lanes);
      store(out + i, low * load(cosines + i, lanes) - high * load(sines + i, lanes), lanes);
      store(out + half + i, high * load(cosines + half + i, lanes) + low * load(sines + half + i, lanes), lanes);
    });
  }
}

}  // namespace

void install_attention(Loops& table) {
  table.seen_keys = seen_keys;
  table.score_keys = score_keys;
  table.mix_values = mix_values;
  table.rotate_rows = rotate_rows;
}

}  // namespace circlet::fast::CIRCLET_ISA
