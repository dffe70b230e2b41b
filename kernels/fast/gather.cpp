#include "kernels/fast/gather.h"

#include <atomic>
#include <cstring>
#include <numeric>

#include "kernels/fast/loops.h"
#include "kernels/fast/split.h"

namespace circlet::fast {
namespace {

// Indices are checked a batch at a time, into a buffer that stays in the nearest cache.
constexpr Index kBatch = 2048;
constexpr Index kWord = sizeof(float);

// Calls use(i, slice) for each row of coordinates, up to the first that is out of range.
template <typename Use>
bool for_each_slice(const Slices& slices, const void* indices, Use use) {
  const auto walk = [&](const auto* coordinate) {
    for (Index i = 0; i < slices.count; ++i) {
      Index slice = 0;
      for (const std::int64_t size : slices.sizes) {
        if (*coordinate < 0 || *coordinate >= size) return false;
        slice = slice * size + *coordinate++;
      }
      use(i, slice);
    }
    return true;
  };
  return slices.wide_indices ? walk(static_cast<const std::int64_t*>(indices))
                             : walk(static_cast<const std::int32_t*>(indices));
}

}  // namespace

bool Slices::gather(const void* in, const void* indices, void* out) const {
  return for_each_slice(*this, indices, [&](Index i, Index slice) {
    std::memcpy(static_cast<char*>(out) + i * bytes, static_cast<const char*>(in) + slice * bytes,
                static_cast<std::size_t>(bytes));
  });
}

bool Slices::scatter(const void* updates, const void* indices, void* out) const {
  const Loops& table = loops();
  const Index length = bytes / kWord;
  auto* sums = static_cast<float*>(out);
  std::fill_n(sums, std::accumulate(sizes.begin(), sizes.end(), length, std::multiplies()), 0.0F);
  return for_each_slice(*this, indices, [&](Index i, Index slice) {
    const float* from = static_cast<const float*>(updates) + i * length;
    float* to = sums + slice * length;
    if (length == 1) {
      *to += *from;
    } else {
      table.combine(Binary::kAdd, {to, 0, 1}, {from, 0, 1}, {}, to, 0, 1, length);
    }
  });
}

bool Gather::run(const void* in, const void* indices, void* out, Parallel& parallel) const {
  const Loops& table = loops();
  std::atomic<bool> in_range = true;

  const auto gather = [&](Index first_outer, Index end_outer, Index first, Index end) {
    alignas(kCacheLine) std::uint32_t resolved[kBatch];
    for (; first < end; first += kBatch) {
      const Index batch = std::min(kBatch, end - first);
      const char* given = static_cast<const char*>(indices) + first * (wide_indices ? 8 : 4);
      if (!table.resolve_indices(given, wide_indices, batch, wraps ? size : 0, size, resolved)) {
        in_range = false;
        return;
      }
      if (bytes == 0) continue;
      const char* from = static_cast<const char*>(in) + first_outer * size * bytes;
      char* to = static_cast<char*>(out) + (first_outer * count + first) * bytes;
      if (bytes == kWord &&
          (reinterpret_cast<std::uintptr_t>(from) | reinterpret_cast<std::uintptr_t>(to)) % kWord == 0) {
        table.gather_words(reinterpret_cast<const float*>(from), size, resolved, batch, reinterpret_cast<float*>(to),
                           count, end_outer - first_outer);
        continue;
      }
      for (Index o = first_outer; o < end_outer; ++o, from += size * bytes, to += count * bytes) {
        table.gather_rows(from, resolved, batch, bytes, to);
      }
    }
  };
  const Index words = divide_up(bytes, kWord);
  if (outer >= 4 * workers_of(parallel)) {
    for_each_run(parallel, outer, count * words, [&](Index first, Index end) { gather(first, end, 0, count); });
  } else {
    for_each_run(parallel, count, outer * words, [&](Index first, Index end) { gather(0, outer, first, end); });
  }
  return in_range;
}

bool GatherElements::run(const void* in, const void* indices, void* out, Parallel& parallel) const {
  const Loops& table = loops();
  const Index block = count * inner;
  std::atomic<bool> in_range = true;
  for_each_run(parallel, outer * block, 2, [&](Index first, Index end) {
    alignas(kCacheLine) std::uint32_t resolved[kBatch];
    for (; first < end; first += kBatch) {
      const Index batch = std::min(kBatch, end - first);
      if (!table.resolve_indices(static_cast<const std::int64_t*>(indices) + first, true, batch, 0, size, resolved)) {
        in_range = false;
        return;
      }
      const auto* from = static_cast<const std::uint32_t*>(in) + first / block * size * inner;
      auto* to = static_cast<std::uint32_t*>(out) + first;
      for (Index i = 0, left = block - first % block, j = first % inner; i < batch;
           left = block, from += size * inner) {
        for (const Index stop = std::min(batch, i + left); i < stop; ++i) {
          to[i] = from[resolved[i] * inner + j];
          if (++j == inner) j = 0;
        }
      }
    }
  });
  return in_range;
}

}  // namespace circlet::fast
