#include <algorithm>
#include <cfloat>
#include <cmath>

#include "kernels/fast/attention.h"
#include "tests/kernels/fast/harness.h"

namespace circlet::fast {
namespace {

CIRCLET_ON_EVERY_PATH(Products);

struct Sum {
  double value = 0;
  double magnitudes = 0;
};

Sum dot(MatrixView left, Index row, MatrixView right, Index column, Index depth) {
  Sum sum;
  for (Index k = 0; k < depth; ++k) {
    const double term =
        double{left.data[row * left.row_stride + k]} * right.data[k * right.row_stride + column * right.column_stride];
    sum.value += term;
    sum.magnitudes += term < 0 ? -term : term;
  }
  return sum;
}

TEST_P(Products, EveryTileShapeAndEpilogueKeepsTheBound) {
  struct Size {
    Index rows, depth, columns;
  };
  std::vector<Size> sizes{{9, 1100, 50}, {600, 7, 70}, {20, 40, 400}, {70, 30, 200}};
  for (Index columns = 1; columns <= 100; ++columns) sizes.push_back({between(1, 18), between(1, 9), columns});
  for (Index rows = 1; rows <= 8; ++rows) {
    for (const Index columns : {4, 8, 12, 16, 32, 48}) sizes.push_back({rows, 3, columns});
  }
  for (const Size size : sizes) {
    const Index count = size.rows * size.columns;
    const Floats left = normal(size.rows * size.depth), right = normal(size.depth * size.columns);
    const Floats bias = normal(size.columns), addend = normal(count), factor = normal(count);
    const MatrixView views[] = {{right.data(), size.columns, 1}, {right.data(), 1, size.depth}, {right.data(), 0, 0}};
    const MatrixView view = views[between(0, 8) / 4];
    const bool plain = between(0, 2) == 0 && size.depth < 1000;
    const Epilogue epilogue = plain ? Epilogue{} : Epilogue{addend.data(), {-1, 20}, Unary::kNegate, factor.data()};
    const Product product(size.depth, size.columns);
    const Floats packed(product.packed_size());
    const auto out = result_of(count, [&](float* to, Parallel& pool) {
      product.pack(view, packed.data(), pool);
      product.run({left.data(), size.depth}, size.rows, packed.data(), plain ? nullptr : bias.data(), epilogue, to,
                  size.columns, pool);
    });
    for (Index i = 0; i < count; ++i) {
      Sum sum = dot({left.data(), size.depth}, i / size.columns, view, i % size.columns, size.depth);
      if (!plain) {
        sum.value = -std::fmin(20, std::fmax(-1, sum.value + bias[i % size.columns] + addend[i])) * factor[i];
        sum.magnitudes =
            (sum.magnitudes + std::abs(bias[i % size.columns]) + std::abs(addend[i])) * std::abs(factor[i]);
      }
      ASSERT_TRUE(is_near(out[i], sum.value, (std::min<Index>(size.depth, 12) + 3) * kUnit * sum.magnitudes))
          << size.rows << " by " << size.depth << " by " << size.columns << ", element " << i;
    }
  }
}

TEST_P(Products, BatchesMayShareAnOperand) {
  for (const Index batches : {1, 4}) {
    const Index rows = 61, depth = 33, columns = 37;
    const Floats left = normal(batches * rows * depth), right = normal(2 * depth * columns);
    Matrices a{{}, depth, 1}, b{{}, 1, depth};
    for (Index i = 0; i < batches; ++i)
      a.offsets.push_back(i * rows * depth), b.offsets.push_back(i % 2 * depth * columns);
    const BatchedProduct product(rows, depth, columns, a, b);
    const auto out = result_of(batches * rows * columns, [&](float* to, Parallel& pool) {
      product.run(left.data(), right.data(), to, scratch, pool);
    });
    for (Index i = 0; i < std::ssize(out); ++i) {
      const Index batch = i / columns / rows;
      const Sum sum = dot(a.at(left.data(), batch), i / columns % rows, b.at(right.data(), batch), i % columns, depth);
      ASSERT_TRUE(is_near(out[i], sum.value, 12 * kUnit * sum.magnitudes));
    }
  }
}

// Four heads lie side by side in each row, and each `sharing` of them have the same keys and values.
TEST_P(Products, AttentionFollowsItsDefinitionOnInterleavedHeads) {
  for (Index round = 0; round < 30; ++round) {
    const Index keys = std::array{1, 7, 16, 83, 600}[round % 5], queries = std::array{1, 2, 53}[round % 3];
    const Index sharing = 1 + round % 2, depth = keys == 83 ? 70 : 20, width = 4 * depth, filled = between(1, keys);
    const Floats query = normal(queries * width), key = normal(keys * width), value = normal(keys * width);
    const Floats mask = normal(queries * keys);
    for (Index i = 0; i < keys; ++i) mask[between(0, mask.size() - 1)] = -kInfinity;
    for (Index row = 0; row < queries; ++row) {
      std::fill(&mask[row * keys] + between(0, filled), &mask[row * keys] + keys,
                round % 4 < 2 ? -kInfinity : -FLT_MAX);
    }
    const Matrices heads{{0, depth, 2 * depth, 3 * depth}, width, 1};
    const std::vector<Index> sets{0, 1 / sharing * depth, 2 / sharing * depth, 3 / sharing * depth};
    const Attention::Layout layout{
        queries, keys,     depth, depth, heads, {sets, 1, width}, {sets, width, 1}, heads, {{0, 0, 0, 0}, keys, 1},
        0.25F,   keys != 7};
    const Attention attention(layout);
    const auto out = result_of(queries * width, [&](float* to, Parallel& pool) {
      attention.run(query.data(), key.data(), value.data(), mask.data(), to, scratch, pool);
    });
    for (Index i = 0; i < 4 * queries; i += keys == 600 ? 3 : 1) {
      const Index head = i % 4, row = i / 4;
      std::vector<double> scores, mixture(depth);
      for (Index k = 0; k < keys; ++k) {
        const double score = dot(heads.at(query.data(), head), row, layout.key.at(key.data(), head), k, depth).value;
        scores.push_back(score / 4 + mask[row * keys + k]);
      }
      const double largest = std::max(-1e300, *std::max_element(scores.begin(), scores.end()));
      double total = 0;
      for (Index k = 0; k < keys; ++k) {
        const double weight = std::exp(scores[k] - largest);
        total += weight;
        for (Index d = 0; d < depth; ++d) mixture[d] += weight * value[k * width + sets[head] + d];
      }
      for (Index d = 0; d < depth; ++d) {
        const double wanted = total == 0 && layout.zero_masked_rows ? 0 : mixture[d] / total;
        ASSERT_TRUE(is_near(out[i * depth + d], wanted, static_cast<double>(2 * depth) * kUnit)) << "round " << round;
      }
    }
  }
}

TEST_P(Products, AttentionReadsOnlyTheFilledPartOfACache) {
  for (const Index queries : {1, 20}) {
    const Index keys = 100, filled = 37, depth = 8;
    std::vector<float> mask(keys, -kInfinity), values(keys * depth, NAN);
    std::fill_n(mask.begin(), filled, 0.0F);
    std::fill_n(values.begin(), filled * depth, 3.0F);
    const Floats query = normal(queries * depth);
    const Matrices rows{{0}, depth, 1};
    const Attention attention({queries, keys, depth, depth, rows, {{0}, 1, depth}, rows, rows, {{0}, 0, 1}});
    const auto out = result_of(queries * depth, [&](float* to, Parallel& pool) {
      attention.run(query.data(), values.data(), values.data(), mask.data(), to, scratch, pool);
    });
    for (const float element : out) ASSERT_TRUE(is_near(element, 3, 40 * kUnit));
  }
}

TEST_P(Products, RotationRoundsAsItsFormula) {
  for (Index half = 1; half <= kLongestTail; ++half) {
    const Index width = 2 * half, count = 6 * width;
    const Floats x = normal(count), cosines = normal(2 * width), sines = normal(2 * width);
    using Three = std::array<std::int64_t, 3>;
    const Rotation rotation(Three{3, 2, width}, Three{width, 3 * width, 1}, Three{0, width, 1},
                            Three{2 * width, width, 1});
    const auto out = result_of(
        count, [&](float* to, Parallel& pool) { rotation.run(x.data(), cosines.data(), sines.data(), to, pool); });
    for (Index i = 0; i < count; ++i) {
      const Index k = i % width, token = i / width % 2;
      const float* row = &x[(i / width / 2 + 3 * token) * width];
      const float turned = k < half ? -row[k + half] : row[k - half];
      ASSERT_EQ(out[i], row[k] * cosines[token * width + k] + turned * sines[token * width + k]);
    }
  }
}

}  // namespace
}  // namespace circlet::fast
