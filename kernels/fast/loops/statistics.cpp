#include "kernels/fast/loops/install.h"
#include "kernels/fast/simd/functions.h"

namespace circlet::fast::CIRCLET_ISA {
namespace {

// A lane adds at most this many terms in float32 before its sum moves to a double.
constexpr Index kRun = 16;
// Independent sums hide the latency of an addition.
constexpr int kChains = 4;

// Calls body(chain, i, lanes) for each vector, and flush() before any chain has taken much more than kRun of them.
template <typename Body, typename Flush>
CIRCLET_INLINE void for_each_chained(Index count, Body body, Flush flush) {
  constexpr Index kBlock = kRun * kChains * kLanes;
  for (Index start = 0; start < count; start += kBlock) {
    const Index end = least(count, start + kBlock);
    Index i = start;
    for (; i + kChains * kLanes <= end; i += kChains * kLanes) {
      CIRCLET_UNROLL for (int chain = 0; chain < kChains; ++chain) body(chain, i + chain * kLanes, Whole{});
    }
    for_each_vector(end - i, [&](Index rest, auto lanes) CIRCLET_LAMBDA { body(0, i + rest, lanes); });
    flush();
  }
}

CIRCLET_INLINE float drain(Vec (&sums)[kChains]) {
  const float total = sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
  CIRCLET_UNROLL for (Vec& sum : sums) sum = Vec{};
  return total;
}

CIRCLET_INLINE Vec larger_or_nan(Vec best, Vec x) { return best != best ? best : larger(best, x); }

float reduce_row(Reduction reduction, const float* in, Index count) {
  if (reduction == Reduction::kSum || reduction == Reduction::kMean) {
    Vec sums[kChains] = {};
    double total = 0;
    for_each_chained(
        count, [&](int chain, Index i, auto lanes) CIRCLET_LAMBDA { sums[chain] += load(in + i, lanes); },
        [&]() CIRCLET_LAMBDA { total += drain(sums); });
    return static_cast<float>(reduction == Reduction::kMean ? total / static_cast<double>(count) : total);
  }
  const float sign = reduction == Reduction::kMaximum ? 1 : -1;
  Vec best = splat(-kInfinity);
  Vec nans{};
  for_each_vector(count, [&](Index i, auto lanes) CIRCLET_LAMBDA {
    const Vec x = load(in + i, lanes) * sign;
    best = larger(best, within(lanes, x, best));
    nans = x != x ? x : nans;
  });
  return largest_lane(best) * sign + sum_of_lanes(nans);
}

void reduce_columns(Reduction reduction, const float* in, Index stride, Index rows, Index count, float* out) {
  for_each_vector(count, [=](Index i, auto lanes) CIRCLET_LAMBDA {
    if (reduction == Reduction::kMaximum || reduction == Reduction::kMinimum) {
      const float sign = reduction == Reduction::kMaximum ? 1 : -1;
      Vec best = splat(-kInfinity);
      for (Index row = 0; row < rows; ++row) best = larger_or_nan(best, load(in + row * stride + i, lanes) * sign);
      return store(out + i, best * sign, lanes);
    }
    double totals[kLanes] = {};
    for (Index start = 0; start < rows; start += kRun) {
      Vec sum{};
      for (Index row = start; row < least(rows, start + kRun); ++row) sum += load(in + row * stride + i, lanes);
      for (int lane = 0; lane < kLanes; ++lane) totals[lane] += sum[lane];
    }
    const double share = reduction == Reduction::kMean ? 1 / static_cast<double>(rows) : 1;
    Vec result{};
    for (int lane = 0; lane < kLanes; ++lane) result[lane] = static_cast<float>(totals[lane] * share);
    store(out + i, result, lanes);
  });
}

// Writes the scaled and biased row, and returns its largest element.
CIRCLET_INLINE float prepare_scores(const float* in, const float* bias, float scale, float* out, Index count) {
  Vec best = splat(-kInfinity);
  for_each_vector(count, [&](Index i, auto lanes) CIRCLET_LAMBDA {
    Vec x = load(in + i, lanes) * scale;
    if (bias != nullptr) x += load(bias + i, lanes);
    store(out + i, x, lanes);
    best = larger(within(lanes, x, splat(-kInfinity)), best);
  });
  return largest_lane(best);
}

// Replaces each x by e^(x - shift), and returns their sum.
CIRCLET_INLINE float exponentiate(float* row, float shift, Index count) {
  double total = 0;
  for (Index start = 0; start < count; start += kRun * kLanes) {
    Vec sum{};
    for_each_vector(least(count - start, kRun * kLanes), [&](Index i, auto lanes) CIRCLET_LAMBDA {
      const Vec weight = decay(load(row + start + i, lanes) - shift);
      store(row + start + i, weight, lanes);
      sum += within(lanes, weight, Vec{});
    });
    total += sum_of_lanes(sum);
  }
  return static_cast<float>(total);
}

// Each stage goes over several short rows, so that it need not wait for the end of the stage before.
void softmax_rows(const float* in, const Rows& bias, float scale, bool zero_masked, float* out, Index stride,
                  Index rows, Index count) {
  constexpr Index kMostRows = 8;
  const Index batch = count > 512 ? 1 : kMostRows;
  for (Index first = 0; first < rows; first += batch, in += batch * stride, out += batch * stride) {
    const Index here = least(batch, rows - first);
    float largest[kMostRows];
    float shares[kMostRows];
    for (Index row = 0; row < here; ++row) {
      const float* added = bias.data != nullptr ? bias.data + (first + row) * bias.stride : nullptr;
      largest[row] = prepare_scores(in + row * stride, added, scale, out + row * stride, count);
    }
    for (Index row = 0; row < here; ++row) {
      const bool masked = zero_masked && largest[row] == -kInfinity;
      const float total = exponentiate(out + row * stride, masked ? 0 : largest[row], count);
      shares[row] = masked ? total : 1 / total;
    }
    for (Index row = 0; row < here; ++row) {
      float* weights = out + row * stride;
      const Vec share = splat(shares[row]);
      for_each_vector(count, [=](Index i, auto lanes)
                                 CIRCLET_LAMBDA { store(weights + i, load(weights + i, lanes) * share, lanes); });
    }
  }
}

Moments row_moments(const float* in, Index count, float pivot) {
  Vec sums[kChains] = {};
  Vec squares[kChains] = {};
  Moments moments{0, 0};
  for_each_chained(
      count,
      [&](int chain, Index i, auto lanes) CIRCLET_LAMBDA {
        const Vec offset = within(lanes, load(in + i, lanes) - pivot, Vec{});
        sums[chain] += offset;
        squares[chain] = multiply_add(offset, offset, squares[chain]);
      },
      [&]() CIRCLET_LAMBDA {
        moments.sum += drain(sums);
        moments.squares += drain(squares);
      });
  return moments;
}

// Adds to `sums` and `squares`, which like `pivots` have room for a whole last vector.
void column_moments(const float* in, Index stride, Index rows, Index count, const float* pivots, double* sums,
                    double* squares) {
  for (Index start = 0; start < rows; start += 2 * kRun) {
    const Index end = least(rows, start + 2 * kRun);
    for_each_vector(count, [=](Index i, auto lanes) CIRCLET_LAMBDA {
      const Vec pivot = load(pivots + i);
      Vec sum[2] = {};
      Vec square[2] = {};
      const auto add = [&](int chain, Index row) CIRCLET_LAMBDA {
        const Vec offset = load(in + row * stride + i, lanes) - pivot;
        sum[chain] += offset;
        square[chain] = multiply_add(offset, offset, square[chain]);
      };
      Index row = start;
      for (; row + 2 <= end; row += 2) add(0, row), add(1, row + 1);
      if (row < end) add(0, row);
      const Vec both_sums = sum[0] + sum[1];
      const Vec both_squares = square[0] + square[1];
      for (int lane = 0; lane < kLanes; ++lane) sums[i + lane] += both_sums[lane];
      for (int lane = 0; lane < kLanes; ++lane) squares[i + lane] += both_squares[lane];
    });
  }
}

void normalize_row(const float* in, Affine affine, const float* gamma, const float* beta, float* out, Index count,
                   const float* next) {
  const auto apply = [=](auto finish) CIRCLET_LAMBDA {
    for_each_vector(count, [&](Index i, auto lanes) CIRCLET_LAMBDA {
      __builtin_prefetch(next + i, 0, 2);
      const Vec y = multiply_add(load(in + i, lanes) - affine.centre, splat(affine.scale), splat(affine.shift));
      store(out + i, finish(y, i, lanes), lanes);
    });
  };
  if (gamma == nullptr && beta == nullptr) return apply([](Vec y, Index, auto) { return y; });
  apply([=](Vec y, Index i, auto lanes) CIRCLET_LAMBDA {
    return multiply_add(y, gamma != nullptr ? load(gamma + i, lanes) : splat(1),
                        beta != nullptr ? load(beta + i, lanes) : Vec{});
  });
}

void normalize_columns(const float* in, const float* centres, const float* scales, const float* shifts, float* out,
                       Index rows, Index count) {
  for (Index row = 0; row < rows; ++row, in += count, out += count) {
    for_each_vector(count, [=](Index i, auto lanes) CIRCLET_LAMBDA {
      store(out + i, multiply_add(load(in + i, lanes) - load(centres + i), load(scales + i), load(shifts + i)), lanes);
    });
  }
}

}  // namespace

void install_statistics(Loops& table) {
  table.reduce_row = reduce_row;
  table.reduce_columns = reduce_columns;
  table.softmax_rows = softmax_rows;
  table.row_moments = row_moments;
  table.column_moments = column_moments;
  table.normalize_row = normalize_row;
  table.normalize_columns = normalize_columns;
}

}  // namespace circlet::fast::CIRCLET_ISA
