#include "kernels/fast/small_product.h"

#include <atomic>

#include "kernels/fast/split.h"

namespace circlet::fast {
namespace {

// Outputs whose weights are decoded together: whole panels on every instruction set.
constexpr Index kStrip = 48;
// Up to so many rows, decoding the weights for each is quicker than decoding and packing them once.
constexpr Index kMostVectors = 5;

const SmallLoops& loops_for(const Loops& table, const SmallMatrix& matrix) {
  return table.small[static_cast<int>(matrix.type)];
}

const float* moved(const float* optional, Index offset) { return optional == nullptr ? nullptr : optional + offset; }

}  // namespace

struct SmallProduct::Job {
  const float* left;
  Index left_stride;
  Index rows;
  const float* bias;
  const Epilogue& epilogue;
  float* out;
};

SmallProduct::SmallProduct(const SmallMatrix& weights)
    : table_(&loops()),
      weights_(weights),
      whole_strip_(weights.depth, kStrip),
      last_strip_(weights.depth, (weights.rows - 1) % kStrip + 1) {}

void SmallProduct::run(const float* left, Index left_stride, Index rows, const float* bias, const Epilogue& epilogue,
                       float* out, Scratch& scratch, Parallel& parallel) const {
  const Job job{left, left_stride, rows, bias, epilogue, out};
  if (rows <= kMostVectors) return multiply_vectors(job, scratch, parallel);
  const Index strips = divide_up(weights_.rows, kStrip), each = 2 * whole_strip_.packed_size();
  const Index tasks = std::min(strips, tasks_for(parallel, rows * weights_.rows * weights_.depth / 4));
  float* memory = scratch.take<float>(each * workers_of(parallel));
  for_each_task(parallel, tasks, [&](Index task, Index worker) {
    for (Index strip = share_start(strips, tasks, task); strip < share_start(strips, tasks, task + 1); ++strip)
      multiply_strip(job, strip * kStrip, memory + worker * each);
  });
}

void SmallProduct::multiply_vectors(const Job& job, Scratch& scratch, Parallel& parallel) const {
  const SmallLoops& small = loops_for(*table_, weights_);
  const Index room = 2 * weights_.depth / kSmallBlock;
  DigitBlock* digits = scratch.take<DigitBlock>(job.rows * room);
  Index blocks[kMostVectors] = {};
  const bool takes_digits = small.to_digits != nullptr && weights_.zero_points == nullptr && weights_.depth < (1 << 30);
  for (Index row = 0; takes_digits && row < job.rows; ++row)
    blocks[row] = small.to_digits(weights_, job.left + row * job.left_stride, digits + row * room);

  for_each_run(parallel, divide_up(weights_.rows, kStrip), job.rows * kStrip * weights_.depth / 4,
               [&](Index strip, Index end) {
                 const Index begin = strip * kStrip, stop = std::min(end * kStrip, weights_.rows);
                 for (Index first = begin; first < stop; first += kStrip) {
                   const Index count = std::min(kStrip, stop - first);
                   for (Index row = 0; row < job.rows; ++row) {
                     float* out = job.out + row * weights_.rows + first;
                     if (blocks[row] > 0) {
                       small.multiply_digits(weights_, first, count, digits + row * room, blocks[row], out);
                     } else {
                       small.multiply(weights_, first, count, job.left + row * job.left_stride, out);
                     }
                   }
                 }
                 finish_vectors(job, begin, stop - begin);
               });
}

void SmallProduct::finish_vectors(const Job& job, Index first, Index count) const {
  const Index stride = weights_.rows;
  float* out = job.out + first;
  const auto add = [&](const float* terms, Index terms_stride) {
    if (terms == nullptr) return;
    table_->combine(Binary::kAdd, {out, stride, 1}, {terms + first, terms_stride, 1}, {}, out, stride, job.rows, count);
  };
  add(job.bias, 0);
  add(job.epilogue.addend, stride);
  for (Index row = 0; row < job.rows; ++row)
    table_->clamp(job.epilogue.clamp, out + row * stride, out + row * stride, count);
  finish_epilogue(*table_, job.epilogue, job.out, first, stride, job.rows, count);
}

void SmallProduct::multiply_strip(const Job& job, Index first, float* memory) const {
  const Index count = std::min(kStrip, weights_.rows - first);
  const Product& product = count == kStrip ? whole_strip_ : last_strip_;
  float* packed = memory + whole_strip_.packed_size();
  loops_for(*table_, weights_).decode(weights_, first, count, memory);
  product.pack({memory, 1, weights_.depth}, packed);
  const Epilogue epilogue{moved(job.epilogue.addend, first), job.epilogue.clamp, job.epilogue.function,
                          moved(job.epilogue.factor, first)};
  product.run({job.left, job.left_stride}, job.rows, packed, moved(job.bias, first), epilogue, job.out + first,
              weights_.rows);
}

bool SmallGather::run(const void*, const void* indices, void* out, Parallel& parallel) const {
  const SmallLoops& small = loops_for(loops(), *table);
  std::atomic<bool> in_range = true;
  for_each_run(parallel, count, table->depth, [&](Index first, Index end) {
    for (Index i = first; i < end && in_range; ++i) {
      const std::int64_t row =
          wide_indices ? static_cast<const std::int64_t*>(indices)[i] : static_cast<const std::int32_t*>(indices)[i];
      if (row >= 0 && row < table->rows) {
        small.decode(*table, row, 1, static_cast<float*>(out) + i * table->depth);
      } else {
        in_range = false;
      }
    }
  });
  return in_range;
}

}  // namespace circlet::fast
