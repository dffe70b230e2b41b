#include <cmath>

#include "kernels/fast/loops.h"
#include "kernels/fast/split.h"
#include "kernels/fast/statistics.h"

namespace circlet::fast {
namespace {

// How many elements give the first estimate of a mean.
constexpr Index kSample = 32;
constexpr Index kLongRow = 1024;
// How often sums are taken, each time around a better estimate, before they are taken in doubles.
constexpr int kAttempts = 2;

struct Statistics {
  double mean = 0;
  double variance = 0;
  bool trusted = false;
};

// Float32 sums cancel if the pivot lies far from the mean, and their squares can overflow or vanish.
Statistics statistics_from(Moments moments, double pivot, Index count, double epsilon) {
  constexpr double kSmallestVariance = 1e-30;
  const double share = 1 / static_cast<double>(count);
  const double offset = moments.sum * share;
  const double variance = moments.squares * share - offset * offset;
  const bool in_range = std::isfinite(variance) && variance + epsilon > kSmallestVariance;
  return {pivot + offset, variance, in_range && offset * offset <= variance};
}

Statistics statistics_in_doubles(const float* in, Index count, Index stride, bool centred) {
  double sum = 0;
  for (Index i = 0; centred && i < count; ++i) sum += in[i * stride];
  const double mean = sum / static_cast<double>(count);
  double squares = 0;
  for (Index i = 0; i < count; ++i) squares += (in[i * stride] - mean) * (in[i * stride] - mean);
  return {mean, squares / static_cast<double>(count), true};
}

Statistics row_statistics(const Loops& table, const float* in, Index count, bool centred, double epsilon) {
  Statistics found;
  if (centred) {
    // A short row is quick to sum again, so its first pivot is zero.
    const bool sampled = count > kLongRow;
    if (sampled) found.mean = table.reduce_row(Reduction::kMean, in + (count - kSample) / 2, kSample);
    for (int attempt = sampled ? 1 : 0; attempt <= kAttempts && !found.trusted; ++attempt) {
      const auto pivot = static_cast<float>(found.mean);
      found = statistics_from(table.row_moments(in, count, pivot), pivot, count, epsilon);
    }
  } else {
    found = statistics_from({0, table.row_moments(in, count, 0).squares}, 0, count, epsilon);
  }
  return found.trusted ? found : statistics_in_doubles(in, count, 1, centred);
}

// What the centre loses by rounding goes into the shift.
Affine affine_from(const Statistics& statistics, double epsilon, double gamma, double beta) {
  const double scale = gamma / std::sqrt(statistics.variance + epsilon);
  const auto centre = static_cast<float>(statistics.mean);
  const double lost = statistics.mean - centre;
  return {centre, static_cast<float>(scale), static_cast<float>(lost == 0 ? beta : beta - lost * scale)};
}

double element_or(const float* values, Index i, double fallback) { return values != nullptr ? values[i] : fallback; }

void activate(const Loops& table, const Normalization& norm, float* out, Index count) {
  if (norm.clamp.low != -kInfinity || norm.clamp.high != kInfinity) table.clamp(norm.clamp, out, out, count);
  if (norm.function != Unary::kIdentity) table.map(norm.function, out, out, 0, 1, count);
}

// With `channels`, each row has one gamma and beta; without, each column has.
void normalize_rows(const Normalization& norm, bool centred, Index channels, const float* in, float* out, Index rows,
                    Index count, Parallel& parallel) {
  // The statistics of short rows are found several at a time, so that their square roots overlap.
  constexpr Index kMostRows = 8;
  constexpr Index kBatchElements = 2048;
  if (count == 0) return;
  const Loops& table = loops();
  const Index batch = std::clamp<Index>(kBatchElements / count, 1, kMostRows);
  const bool along_row = channels == 0;
  for_each_run(parallel, rows, 2 * count, [&](Index first, Index end) {
    for (; first < end; first += batch) {
      const Index here = std::min(batch, end - first);
      Affine affines[kMostRows];
      for (Index i = 0; i < here; ++i) {
        const Statistics statistics = row_statistics(table, in + (first + i) * count, count, centred, norm.epsilon);
        const Index channel = along_row ? 0 : (first + i) % channels;
        affines[i] = affine_from(statistics, norm.epsilon, along_row ? 1 : element_or(norm.gamma, channel, 1),
                                 along_row ? 0 : element_or(norm.beta, channel, 0));
      }
      for (Index row = first; row < first + here; ++row) {
        table.normalize_row(in + row * count, affines[row - first], along_row ? norm.gamma : nullptr,
                            along_row ? norm.beta : nullptr, out + row * count, count,
                            in + std::min(row + batch, end - 1) * count);
      }
      activate(table, norm, out + first * count, here * count);
    }
  });
}

// Instance norm of one image whose channels are interleaved.
class InterleavedImage {
 public:
  InterleavedImage(const Normalization& norm, Index pixels, Index channels, Scratch& scratch)
      : norm_(norm), pixels_(pixels), channels_(channels), width_(channels), rows_(pixels) {
    // Several pixels make one row where a single one would leave lanes idle.
    while (width_ % table_.lanes != 0 && width_ < 4 * table_.lanes && rows_ % 2 == 0) width_ *= 2, rows_ /= 2;
    room_ = round_up(width_, kCacheLine / sizeof(float));
    bands_ = std::clamp<Index>(pixels * channels / kElementsPerTask, 1, std::min<Index>(rows_, kMostBands));
    sums_ = scratch.take<double>(2 * room_ * (bands_ + 1));
    centres_ = reinterpret_cast<float*>(sums_ + 2 * room_ * bands_);
    scales_ = centres_ + room_;
    shifts_ = scales_ + room_;
  }

  void normalize(const float* in, float* out, Parallel& parallel) {
    std::fill_n(centres_, 3 * room_, 0.0F);
    const Index sample = std::min(rows_, kSample - 1);
    table_.reduce_columns(Reduction::kMean, in, rows_ / sample * width_, sample, channels_, centres_);
    for (int attempt = 1; !find_affines(in, attempt == kAttempts, parallel);) ++attempt;
    for (float* values : {centres_, scales_, shifts_}) repeat_across_row(values);

    const Index batch = divide_up(2048, width_);
    for_each_run(parallel, rows_, 2 * width_, [&](Index first, Index end) {
      for (; first < end; first += batch) {
        const Index rows = std::min(batch, end - first);
        table_.normalize_columns(in + first * width_, centres_, scales_, shifts_, out + first * width_, rows, width_);
        activate(table_, norm_, out + first * width_, rows * width_);
      }
    });
  }

 private:
  // The bands depend on the shape alone, and so do the sums.
  static constexpr Index kMostBands = 16;

  void repeat_across_row(float* values) const {
    for (Index i = channels_; i < width_; ++i) values[i] = values[i - channels_];
  }

  // Sums around the centres, and moves them to the means. False if that has to be done again.
  bool find_affines(const float* in, bool last_attempt, Parallel& parallel) {
    repeat_across_row(centres_);
    for_each_task(parallel, bands_, [&](Index band, Index) {
      const Index first = share_start(rows_, bands_, band);
      double* sums = sums_ + 2 * room_ * band;
      std::fill_n(sums, 2 * room_, 0.0);
      table_.column_moments(in + first * width_, width_, share_start(rows_, bands_, band + 1) - first, width_, centres_,
                            sums, sums + room_);
    });
    bool trusted = true;
    for (Index c = 0; c < channels_; ++c) {
      Moments moments{0, 0};
      for (const double* sums = sums_; sums != sums_ + 2 * room_ * bands_; sums += 2 * room_) {
        for (Index i = c; i < width_; i += channels_) moments.sum += sums[i], moments.squares += sums[room_ + i];
      }
      Statistics found = statistics_from(moments, centres_[c], pixels_, norm_.epsilon);
      if (!found.trusted && last_attempt) found = statistics_in_doubles(in + c, pixels_, channels_, true);
      trusted &= found.trusted;
      const Affine affine =
          affine_from(found, norm_.epsilon, element_or(norm_.gamma, c, 1), element_or(norm_.beta, c, 0));
      centres_[c] = affine.centre;
      scales_[c] = affine.scale;
      shifts_[c] = affine.shift;
    }
    return trusted;
  }

  const Loops& table_ = loops();
  const Normalization& norm_;
  Index pixels_, channels_, width_, rows_, room_, bands_;
  double* sums_;  // For each band, the sums and then the squares.
  float *centres_, *scales_, *shifts_;
};

}  // namespace

void Normalization::layer(const float* in, float* out, Index rows, Index count, Parallel& parallel) const {
  normalize_rows(*this, true, 0, in, out, rows, count, parallel);
}

void Normalization::root_mean_square(const float* in, float* out, Index rows, Index count, Parallel& parallel) const {
  normalize_rows(*this, false, 0, in, out, rows, count, parallel);
}

void Normalization::unit_length(const float* in, float* out, Index rows, Index count, Parallel& parallel) const {
  const Loops& table = loops();
  for_each_run(parallel, rows, 2 * count, [&](Index first, Index end) {
    for (Index at = first * count; at < end * count; at += count) {
      const double squares = row_statistics(table, in + at, count, false, 0).variance * static_cast<double>(count);
      const auto share = static_cast<float>(1 / std::max(std::sqrt(squares), epsilon));
      table.normalize_row(in + at, {0, share, 0}, nullptr, nullptr, out + at, count, in + at);
      activate(table, *this, out + at, count);
    }
  });
}

void Normalization::instance_planar(const float* in, float* out, Index batches, Index channels, Index pixels,
                                    Parallel& parallel) const {
  normalize_rows(*this, true, channels, in, out, batches * channels, pixels, parallel);
}

void Normalization::batch_planar(const float* in, const float* means, const float* variances, float* out, Index batches,
                                 Index channels, Index pixels, Parallel& parallel) const {
  const Loops& table = loops();
  for_each_run(parallel, batches * channels, pixels, [&](Index first, Index end) {
    for (Index row = first; row < end; ++row) {
      const Index c = row % channels;
      const Affine affine =
          affine_from({means[c], variances[c]}, epsilon, element_or(gamma, c, 1), element_or(beta, c, 0));
      table.normalize_row(in + row * pixels, affine, nullptr, nullptr, out + row * pixels, pixels, in + row * pixels);
      activate(table, *this, out + row * pixels, pixels);
    }
  });
}

void Normalization::instance_interleaved(const float* in, float* out, Index batches, Index pixels, Index channels,
                                         Scratch& scratch, Parallel& parallel) const {
  const Index size = pixels * channels;
  if (size == 0) return;
  InterleavedImage image(*this, pixels, channels, scratch);
  for (Index batch = 0; batch < batches; ++batch) image.normalize(in + batch * size, out + batch * size, parallel);
}

}  // namespace circlet::fast
