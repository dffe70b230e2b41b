#include "kernels/fast/batched.h"

#include <numeric>
#include <utility>

#include "kernels/fast/split.h"

namespace circlet::fast {
namespace {

constexpr Index kLineFloats = kCacheLine / sizeof(float);

// Deals the rows of several matrices evenly among the threads, in as few pieces as that takes.
// Calls body(matrix, first_row, rows, memory), with `floats` of memory to itself.
template <typename Body>
void for_each_band(Index matrices, Index rows, Index work, Index floats, Scratch& scratch, Parallel& parallel,
                   const Body& body) {
  Parallel& pool = tasks_for(parallel, matrices * work) > 1 ? parallel : Parallel::serial();
  const Index workers = workers_of(pool);
  const Index bands = matrices >= 8 * workers ? 1 : std::min(rows, workers / std::gcd(workers, matrices));
  floats = round_up(floats, kLineFloats);
  float* memory = scratch.take<float>(workers * floats);
  for_each_task(pool, matrices * bands, [&](Index task, Index worker) {
    const Index first = share_start(rows, bands, task % bands);
    body(task / bands, first, share_start(rows, bands, task % bands + 1) - first, memory + worker * floats);
  });
}

LeftRows rows_from(MatrixView matrix, Index first) {
  return {matrix.data + first * matrix.row_stride, matrix.row_stride};
}

}  // namespace

BatchedProduct::BatchedProduct(Index rows, Index depth, Index columns, Matrices left, Matrices right)
    : rows_(rows), columns_(columns), left_(std::move(left)), right_(std::move(right)), product_(depth, columns) {}

void BatchedProduct::run(const float* left, const float* right, float* out, Scratch& scratch,
                         Parallel& parallel) const {
  const Index size = product_.packed_size();
  if (left_.count() == 1) {
    float* packed = scratch.take<float>(size);
    product_.pack(right_.at(right, 0), packed, parallel);
    return product_.run(rows_from(left_.at(left, 0), 0), rows_, packed, nullptr, {}, out, columns_, parallel);
  }
  for_each_band(left_.count(), rows_, rows_ * size / 8, size, scratch, parallel,
                [&](Index i, Index first, Index rows, float* packed) {
                  product_.pack(right_.at(right, i), packed);
                  product_.run(rows_from(left_.at(left, i), first), rows, packed, nullptr, {},
                               out + (i * rows_ + first) * columns_, columns_);
                });
}

}  // namespace circlet::fast
