#include "kernels/fast/attention.h"

#include <utility>

#include "kernels/fast/walk.h"

namespace circlet::fast {
namespace {

constexpr Index kLineFloats = kCacheLine / sizeof(float);
// Up to so many queries for a set of keys, packing those costs more than it saves.
constexpr Index kMostRowsInPlace = 8;

template <typename T>
T* row_of(const Matrices& matrices, T* data, Index head, Index row) {
  return data + matrices.offsets.data()[head] + row * matrices.row_stride;
}

bool repeats_in_runs(const std::vector<Index>& offsets, Index run) {
  for (Index i = 0; i < std::ssize(offsets); ++i) {
    if (offsets.data()[i] != offsets.data()[i - i % run]) return false;
  }
  return std::ssize(offsets) % run == 0;
}

}  // namespace

struct Attention::Job {
  const float *query, *key, *value, *mask;
  float* out;
};

Attention::Attention(Layout layout)
    : table_(&loops()),
      layout_(std::move(layout)),
      scores_(layout_.depth, layout_.keys),
      mixture_(layout_.keys, layout_.value_depth),
      stride_(round_up(layout_.keys, kLineFloats)) {
  const std::vector<Index>& keys = layout_.key.offsets;
  const Index run = std::find_if(keys.begin(), keys.end(), [&](Index at) { return at != keys[0]; }) - keys.begin();
  if (repeats_in_runs(keys, run) && repeats_in_runs(layout_.value.offsets, run)) sharing_ = run;
}

void Attention::run(const float* query, const float* key, const float* value, const float* mask, float* out,
                    Scratch& scratch, Parallel& parallel) const {
  const Job job{query, key, value, mask, out};
  const bool has_whole_rows = layout_.key.row_stride == 1 && layout_.value.column_stride == 1;
  if (has_whole_rows && sharing_ * layout_.queries <= kMostRowsInPlace) return run_in_place(job, scratch, parallel);
  run_packed(job, scratch, parallel);
}

Index Attention::seen_by(const Job& job, Index head, Index first, Index rows) const {
  if (job.mask == nullptr) return layout_.keys;
  if (layout_.mask.row_stride == 0) rows = 1;
  Index seen = 0;
  for (Index row = first + rows; row-- > first && seen < layout_.keys;)
    seen = std::max(seen, table_->seen_keys(row_of(layout_.mask, job.mask, head, row), layout_.keys));
  return seen;
}

void Attention::weigh(const Job& job, Index head, Index first, Index rows, Index seen, float* scores) const {
  const float* bias = job.mask != nullptr ? row_of(layout_.mask, job.mask, head, first) : nullptr;
  table_->softmax_rows(scores, {bias, layout_.mask.row_stride, 1}, layout_.scale, layout_.zero_masked_rows, scores,
                       stride_, rows, seen);
}

void Attention::run_in_place(const Job& job, Scratch& scratch, Parallel& parallel) const {
  const Layout& at = layout_;
  const Index rows = sharing_ * at.queries, sets = at.query.count() / sharing_;
  const Index tasks = std::min(sets, tasks_for(parallel, sets * at.keys * (at.depth + at.value_depth)));
  float* memory = scratch.take<float>(workers_of(parallel) * rows * stride_);
  for_each_task(parallel, tasks, [&](Index task, Index worker) {
    float* scores = memory + worker * rows * stride_;
    for (Index set = share_start(sets, tasks, task); set < share_start(sets, tasks, task + 1); ++set) {
      const Index head = set * sharing_;
      const float* queries[kMostRowsInPlace];
      float* results[kMostRowsInPlace];
      for (Index i = 0; i < rows; ++i) {
        queries[i] = row_of(at.query, job.query, head + i / at.queries, i % at.queries);
        results[i] = row_of(at.out, job.out, head + i / at.queries, i % at.queries);
      }
      Index seen = 0;
      for (Index i = 0; i < sharing_; ++i) seen = std::max(seen, seen_by(job, head + i, 0, at.queries));
      const Rows keys{row_of(at.key, job.key, head, 0), at.key.column_stride, 1};
      const Rows values{row_of(at.value, job.value, head, 0), at.value.row_stride, 1};
      table_->score_keys(queries, rows, keys, seen, at.depth, scores, stride_);
      for (Index i = 0; i < sharing_; ++i) weigh(job, head + i, 0, at.queries, seen, scores + i * at.queries * stride_);
      table_->mix_values(scores, stride_, rows, values, seen, at.value_depth, results);
    }
  });
}

// Each thread takes a run of batches of queries, and packs the keys and values of each set that it comes to.
void Attention::run_packed(const Job& job, Scratch& scratch, Parallel& parallel) const {
  const Layout& at = layout_;
  const Index keys_size = round_up(scores_.packed_size(), kLineFloats);
  const Index values_size = round_up(mixture_.packed_size(), kLineFloats);
  const Index batch = std::clamp<Index>(4096 / stride_ / table_->tile_rows, 3, 4) * table_->tile_rows;
  const Index batches = divide_up(at.queries, batch), all = at.query.count() * batches;
  const Index work = at.query.count() * at.queries * (keys_size + values_size) / 8;
  const Index tasks = std::min(all, all >= 8 * sharing_ * batches * workers_of(parallel)
                                        ? tasks_for(parallel, work)
                                        : std::min(tasks_for(parallel, work), workers_of(parallel)));
  const Index room = keys_size + values_size + batch * stride_;
  float* memory = scratch.take<float>(workers_of(parallel) * room);
  for_each_task(parallel, tasks, [&](Index task, Index worker) {
    float* keys = memory + worker * room;
    float* values = keys + keys_size;
    float* scores = values + values_size;
    Index packed_set = -1, packed = 0;
    for (Index i = share_start(all, tasks, task); i < share_start(all, tasks, task + 1); ++i) {
      const Index head = i / batches, first = i % batches * batch, rows = std::min(batch, at.queries - first);
      const Index seen = seen_by(job, head, first, rows);
      if (std::exchange(packed_set, head / sharing_) != head / sharing_) packed = 0;
      if (seen > packed) {
        // The last query usually sees the most. If not, all is packed, so that this happens at most twice.
        packed = packed > 0 ? at.keys : std::max(seen, seen_by(job, head, at.queries - 1, 1));
        scores_.pack_corner({at.depth, packed}, at.key.at(job.key, head), keys);
        mixture_.pack_corner({packed, at.value_depth}, at.value.at(job.value, head), values);
      }
      scores_.run_corner({at.depth, seen}, {row_of(at.query, job.query, head, first), at.query.row_stride}, rows, keys,
                         scores, stride_);
      weigh(job, head, first, rows, seen, scores);
      mixture_.run_corner({seen, at.value_depth}, {scores, stride_}, rows, values, row_of(at.out, job.out, head, first),
                          at.out.row_stride);
    }
  });
}

Rotation::Rotation(Sizes shape, Sizes in_strides, Sizes table_strides, Sizes out_strides)
    : width_(shape.back()), rows_(shape.first(shape.size() - 1), out_strides, in_strides, table_strides) {}

void Rotation::run(const float* in, const float* cosines, const float* sines, float* out, Parallel& parallel) const {
  const Loops& table = loops();
  const LoopNest::Offsets strides = rows_.rows().strides, steps = rows_.columns().strides;
  const auto rotate = [&](LoopNest::Offsets at, Index lines, Index rows) {
    for (Index line = 0; line < lines; ++line) {
      table.rotate_rows({in + at[1], steps[1], 1}, cosines + at[2], sines + at[2], steps[2], out + at[0], steps[0],
                        rows, width_ / 2);
      for (std::size_t i = 0; i < at.size(); ++i) at[i] += strides[i];
    }
  };
  for_each_block(rows_, parallel, rotate, width_);
}

}  // namespace circlet::fast
