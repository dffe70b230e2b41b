#include "kernels/fast/loops/install.h"

namespace circlet::fast::CIRCLET_ISA {
namespace {

constexpr Index kVectorBytes = sizeof(Vec);
constexpr Index kLineBytes = 64;
// From here on the C library is faster: its string instructions write whole lines without reading them first.
constexpr Index kLongRow = 4096;

template <Index kBytes>
CIRCLET_INLINE void move(const char* in, char* out) {
  if constexpr (kBytes == kVectorBytes) {
    store(reinterpret_cast<float*>(out), load(reinterpret_cast<const float*>(in)));
  } else {
    __builtin_memcpy(out, in, kBytes);
  }
}

// Calls use(copy), where copy(in, out) moves `bytes` bytes in the way that suits that size.
template <Index kPiece = 1, typename Use>
CIRCLET_INLINE void with_copier(Index bytes, Use use) {
  if (kPiece == 1 && bytes >= kLongRow) {
    use([bytes](const char* in, char* out)
            CIRCLET_LAMBDA { __builtin_memcpy(out, in, static_cast<std::size_t>(bytes)); });
  } else if (bytes == kPiece) {
    use([](const char* in, char* out) CIRCLET_LAMBDA { move<kPiece>(in, out); });
  } else if (bytes <= 2 * kPiece) {
    use([bytes](const char* in, char* out) CIRCLET_LAMBDA {
      move<kPiece>(in, out);
      move<kPiece>(in + bytes - kPiece, out + bytes - kPiece);
    });
  } else if constexpr (kPiece < kVectorBytes) {
    with_copier<2 * kPiece>(bytes, use);
  } else {
    use([bytes](const char* in, char* out) CIRCLET_LAMBDA {
      move<kPiece>(in, out);
      const Index aligned = kPiece - static_cast<Index>(reinterpret_cast<std::uintptr_t>(out) % kPiece);
      for (Index i = aligned; i < bytes - kPiece; i += kPiece) move<kPiece>(in + i, out + i);
      move<kPiece>(in + bytes - kPiece, out + bytes - kPiece);
    });
  }
}

void copy_rows(const char* in, Index in_stride, char* out, Index out_stride, Index rows, Index bytes) {
  with_copier(bytes, [=](auto copy) CIRCLET_LAMBDA {
    for (Index row = 0; row < rows; ++row) copy(in + row * in_stride, out + row * out_stride);
  });
}

void repeat_words(const float* in, Index in_stride, float* out, Index out_stride, Index rows, Index count) {
  constexpr Index kLongestSpread = 2 * kLanes;
  Index row = 0;
  if (in_stride == 1 && out_stride == count && count <= kLongestSpread && rows >= 4 * kLanes) {
    // One vector of the input makes `count` whole vectors of the output.
    Ints sources[kLongestSpread];
    for (Index i = 0, source = 0, used = 0; i < count * kLanes; ++i) {
      sources[i / kLanes][i % kLanes] = static_cast<std::int32_t>(source);
      if (++used == count) used = 0, ++source;
    }
    for (; row + kLanes <= rows; row += kLanes) {
      const Vec words = load(in + row);
      for (Index i = 0; i < count; ++i) store(out + row * count + i * kLanes, permute(words, sources[i]));
    }
  }
  for (; row < rows; ++row) {
    const Vec word = splat(in[row * in_stride]);
    float* to = out + row * out_stride;
    for_each_vector(count, [=](Index i, auto lanes) CIRCLET_LAMBDA { store(to + i, word, lanes); });
  }
}

// Weaves a few rows, such as an image's colour planes, into one. Returns how many columns it did.
template <int kRows>
Index interleave(const float* in, Index in_stride, float* out, Index columns) {
  Index column = 0;
  for (; column + kLanes <= columns; column += kLanes) {
    Vec planes[kRows];
    CIRCLET_UNROLL for (int row = 0; row < kRows; ++row) planes[row] = load(in + row * in_stride + column);
    CIRCLET_UNROLL for (int i = 0; i < kRows; ++i) {
      const Ints places = lane_numbers() + i * kLanes;
      Vec woven = permute(planes[0], places / kRows);
      CIRCLET_UNROLL for (int row = 1; row < kRows; ++row) {
        woven = places % kRows == row ? permute(planes[row], places / kRows) : woven;
      }
      store(out + column * kRows + i * kLanes, woven);
    }
  }
  return column;
}

// Row r of `in` becomes column r of `out`.
void transpose_words(const float* in, Index in_stride, float* out, Index out_stride, Index rows, Index columns) {
  if (out_stride == rows && (rows == 2 || rows == 3)) {
    const Index done =
        rows == 2 ? interleave<2>(in, in_stride, out, columns) : interleave<3>(in, in_stride, out, columns);
    in += done;
    out += done * rows;
    columns -= done;
  }
  for (Index row = 0; row < rows; row += kLanes) {
    for (Index column = 0; column < columns; column += kLanes) {
      const float* from = in + row * in_stride + column;
      float* to = out + column * out_stride + row;
      const Part height(least(kLanes, rows - row));
      const Part width(least(kLanes, columns - column));
      Vec block[kLanes];
      if (height.count == kLanes && width.count == kLanes) {
        CIRCLET_UNROLL for (int i = 0; i < kLanes; ++i) block[i] = load(from + i * in_stride);
        transpose(block);
        CIRCLET_UNROLL for (int i = 0; i < kLanes; ++i) store(to + i * out_stride, block[i]);
      } else {
        CIRCLET_UNROLL for (int i = 0; i < kLanes; ++i) {
          block[i] = i < height.count ? load(from + i * in_stride, width) : Vec{};
        }
        transpose(block);
        CIRCLET_UNROLL for (int i = 0; i < kLanes; ++i) {
          if (i < width.count) store(to + i * out_stride, block[i], height);
        }
      }
    }
  }
}

template <typename Integer>
bool resolve(const Integer* indices, Index count, Index wrap, Index size, std::uint32_t* out) {
  constexpr int kAtOnce = kLanes / 2;
  typedef Integer Given __attribute__((vector_size(kAtOnce * sizeof(Integer))));
  using Wide = std::int64_t __attribute__((vector_size(kAtOnce * 8)));
  using Narrow = std::uint32_t __attribute__((vector_size(kAtOnce * 4)));
  Wide outside{};
  Index i = 0;
  for (; i + kAtOnce <= count; i += kAtOnce) {
    Given given;
    __builtin_memcpy(&given, indices + i, sizeof given);
    Wide index = __builtin_convertvector(given, Wide);
    index += (index < 0) & wrap;
    outside |= (index < 0) | (index >= size);
    const Narrow resolved = __builtin_convertvector(index, Narrow);
    __builtin_memcpy(out + i, &resolved, sizeof resolved);
  }
  bool inside = true;
  for (int lane = 0; lane < kAtOnce; ++lane) inside &= outside[lane] == 0;
  for (; i < count; ++i) {
    const Index index = indices[i] < 0 ? indices[i] + wrap : indices[i];
    inside &= index >= 0 && index < size;
    out[i] = static_cast<std::uint32_t>(index);
  }
  return inside;
}

bool resolve_indices(const void* indices, bool wide, Index count, Index wrap, Index size, std::uint32_t* out) {
  return wide ? resolve(static_cast<const std::int64_t*>(indices), count, wrap, size, out)
              : resolve(static_cast<const std::int32_t*>(indices), count, wrap, size, out);
}

void gather_rows(const char* in, const std::uint32_t* indices, Index count, Index bytes, char* out) {
  with_copier(bytes, [=](auto copy) CIRCLET_LAMBDA {
    Index i = 0;
    if (bytes > kLineBytes) {
      // The processor cannot guess where the next row starts.
      const Index ahead = 1 + 1024 / bytes;
      const Index fetched = least(bytes, 8 * kLineBytes);
      for (; i + ahead < count; ++i) {
        const char* next = in + indices[i + ahead] * bytes;
        for (Index line = 0; line < fetched; line += kLineBytes) __builtin_prefetch(next + line);
        copy(in + indices[i] * bytes, out + i * bytes);
      }
    }
    for (; i < count; ++i) copy(in + indices[i] * bytes, out + i * bytes);
  });
}

void gather_words(const float* in, Index size, const std::uint32_t* indices, Index count, float* out, Index out_stride,
                  Index rows) {
  using Quad [[gnu::aligned(1), gnu::may_alias]] = float __attribute__((vector_size(16)));
  // Where most lines of a row are read, the next row is fetched meanwhile, four words for each line.
  const Index fetch_step = count * 16 >= size ? (size + count - 1) / count : 0;
  for (Index row = 0; row < rows; ++row, in += size, out += out_stride) {
    Index i = 0;
    for (; i + 4 <= count; i += 4) {
      __builtin_prefetch(in + size + i * fetch_step);
      *reinterpret_cast<Quad*>(out + i) =
          Quad{in[indices[i]], in[indices[i + 1]], in[indices[i + 2]], in[indices[i + 3]]};
    }
    for (; i < count; ++i) __builtin_memcpy(out + i, in + indices[i], sizeof(float));
  }
}

}  // namespace

void install_movement(Loops& table) {
  table.copy_rows = copy_rows;
  table.repeat_words = repeat_words;
  table.transpose_words = transpose_words;
  table.resolve_indices = resolve_indices;
  table.gather_rows = gather_rows;
  table.gather_words = gather_words;
}

}  // namespace circlet::fast::CIRCLET_ISA
