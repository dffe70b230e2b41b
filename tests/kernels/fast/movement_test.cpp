#include <cstring>

#include "kernels/fast/copy.h"
#include "kernels/fast/gather.h"
#include "tests/kernels/fast/harness.h"

namespace circlet::fast {
namespace {

CIRCLET_ON_EVERY_PATH(Movement);

using Bytes = Guarded<unsigned char>;
using Numbers = std::vector<std::int64_t>;

void scramble(const Bytes& bytes) {
  for (Index i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<unsigned char>((i * 2654435761U) >> 13U);
}

// Copies a three-axis view, whose first element is `offset` into `size`, to dense rows with `gap` elements between.
void check_copy(const Numbers& shape, const Numbers& strides, Index offset, Index size, Index width, Index gap = 0) {
  const Bytes in(size * width);
  scramble(in);
  const Index pitch = shape[2] + gap;
  const Index rows = shape[0] * shape[1];
  const Bytes out((rows * pitch - gap) * width);
  std::vector<unsigned char> expected = out.values();
  for (Index row = 0; row < rows; ++row) {
    for (Index x = 0; x < shape[2]; ++x) {
      const Index source = offset + row / shape[1] * strides[0] + row % shape[1] * strides[1] + x * strides[2];
      std::memcpy(&expected[(row * pitch + x) * width], &in[source * width], width);
    }
  }
  Copy(shape, strides, Numbers{shape[1] * pitch, pitch, 1}, width)
      .run(&in[offset * width], out.data(), three_workers());
  ASSERT_TRUE(out.values() == expected) << testing::PrintToString(shape) << testing::PrintToString(strides) << width;
}

TEST_P(Movement, CopiesSlicesAndBroadcastsOfEveryLength) {
  for (const Index width : {1, 2, 4, 8}) {
    for (Index n = 1; n <= (width == 1 ? 200 : kLongestTail); ++n) {
      check_copy({2, 3, n}, {3 * (n + 1), n + 1, 1}, 1, 6 * (n + 1), width, n % 2);
      check_copy({2, 3, n}, {n, 0, 1}, 0, 2 * n, width);
      check_copy({2, 3, n}, {3 * n, n, -1}, n - 1, 6 * n, width);
      if (n <= kLongestTail) check_copy({1, 70, n}, {0, 1, 0}, 0, 70, width, n % 5 == 0);
    }
  }
}

TEST_P(Movement, TransposesEveryTail) {
  for (Index n = 1; n <= kLongestTail; ++n) {
    for (const Index m : {Index{2}, Index{16}, between(3, kLongestTail)}) {
      check_copy({2, m, n}, {m * n, 1, m}, 0, 2 * m * n, 4);
      check_copy({n, 2, m}, {1, n, 2 * n}, 0, 2 * m * n, n % 4 == 0 ? 2 : 4);
    }
  }
}

TEST_P(Movement, LargeCopiesAreSharedAmongThreads) {
  check_copy({2, 1001, 3}, {3003, 1, 1001}, 0, 6006, 4);
  check_copy({1, 1, 70001}, {0, 0, 1}, 0, 70001, 4);
  check_copy({3, 101, 203}, {101 * 203, 1, 101}, 0, 3 * 101 * 203, 4);
  check_copy({7, 1001, 9}, {1001, 1, 0}, 0, 7007, 4);
}

template <typename Integer>
void check_gather(Gather gather, const std::vector<Integer>& positions) {
  gather.count = std::ssize(positions);
  gather.wide_indices = sizeof(Integer) == 8;
  const Guarded<Integer> indices = positions;
  const Bytes in(gather.outer * gather.size * gather.bytes);
  const Bytes out(gather.outer * gather.count * gather.bytes);
  scramble(in);
  ASSERT_TRUE(gather.run(in.data(), indices.data(), out.data(), three_workers()));
  for (Index i = 0; i < gather.outer * gather.count; ++i) {
    const Index source = i / gather.count * gather.size + (indices[i % gather.count] + gather.size) % gather.size;
    ASSERT_EQ(std::memcmp(&out[i * gather.bytes], &in[source * gather.bytes], gather.bytes), 0) << gather.bytes;
  }
}

TEST_P(Movement, GathersRowsOfEverySize) {
  for (Index bytes = 1; bytes <= 4 * kLongestTail + 3; ++bytes) {
    const bool many = bytes == 4 || bytes == 100;
    Numbers indices(many ? 5000 : between(1, kLongestTail));
    for (auto& index : indices) index = between(-11, 10);
    check_gather({.outer = many ? 13 : between(1, 3), .size = 11, .bytes = bytes, .wraps = true}, indices);
    check_gather({.size = 11, .bytes = 4, .wraps = true}, std::vector<std::int32_t>(indices.begin(), indices.end()));
  }
}

TEST_P(Movement, GathersSingleElementsAndChecksTheirIndices) {
  for (const GatherElements gather : {GatherElements{1, 5, 3, 1}, {700, 9, 31, 1}, {37, 6, 50, 13}}) {
    const Floats in = normal(gather.outer * gather.size * gather.inner);
    const Guarded<std::int64_t> indices(gather.outer * gather.count * gather.inner);
    const Floats out(indices.size());
    for (Index i = 0; i < indices.size(); ++i) indices[i] = between(0, gather.size - 1);
    ASSERT_TRUE(gather.run(in.data(), indices.data(), out.data(), three_workers()));
    for (Index i = 0; i < out.size(); ++i) {
      ASSERT_EQ(out[i],
                in[(i / gather.inner / gather.count * gather.size + indices[i]) * gather.inner + i % gather.inner]);
    }
    indices[between(0, indices.size() - 1)] = gather.size;
    EXPECT_FALSE(gather.run(in.data(), indices.data(), out.data(), three_workers()));
  }
}

TEST_P(Movement, GatherRefusesAnIndexOutOfRangeWhereverItStands) {
  const Floats in = normal(5);
  for (Index place = 0; place < kLongestTail; ++place) {
    for (const std::int64_t bad : Numbers{5, -1, -6, 1LL << 32, INT64_MIN, INT64_MAX}) {
      Numbers indices(kLongestTail, 4);
      indices[place] = bad;
      const Floats out(kLongestTail);
      const Gather gather{.size = 5, .bytes = 4, .count = kLongestTail, .wide_indices = true, .wraps = bad != -1};
      ASSERT_FALSE(gather.run(in.data(), indices.data(), out.data(), Parallel::serial())) << bad << " at " << place;
    }
  }
}

}  // namespace
}  // namespace circlet::fast
