#include <algorithm>

#include "kernels/fast/attention.h"
#include "kernels/fast/convolution.h"
#include "kernels/fast/integer_elementwise.h"
#include "kernels/plan/launches.h"
#include "kernels/plan/small_matrix.h"

namespace circlet::plan {
namespace {

// A Finish, with its operands placed.
struct PlacedEpilogue {
  explicit PlacedEpilogue(StepBuilder& step)
      : finish(step.operation().finish),
        addend(step.dense_start(finish.addend)),
        factor(step.dense_start(finish.factor)) {}

  fast::Epilogue in(const Frame& f) const { return {f.at(addend), finish.clamp, finish.function, f.at(factor)}; }

  Finish finish;
  Address addend, factor;
};

double product_flops(const StepBuilder& step, std::int64_t depth) {
  return 2.0 * static_cast<double>(element_count(step.operation().type.shape)) * static_cast<double>(depth);
}

void describe_product(StepBuilder& step, const char* kernel, std::int64_t depth) {
  step.describe(kernel, product_flops(step, depth));
  step.step().error_factor = fast::Product::error_factor(depth);
}

Array with_dense_rows(StepBuilder& step, const Array& array) {
  return array.layout.has_dense_rows() ? array : step.dense(array);
}

Array transposed_if(bool transpose, Array array) {
  const std::size_t last = array.layout.shape.size() - 1;
  if (transpose) {
    std::swap(array.layout.shape[last], array.layout.shape[last - 1]);
    std::swap(array.layout.strides[last], array.layout.strides[last - 1]);
  }
  return array;
}

// The matrices of an array, one for each of the result's.
fast::Matrices matrices_of(const Array& array, Shape result) {
  const std::size_t batch_axes = result.size() - 2;
  std::copy(array.layout.shape.end() - 2, array.layout.shape.end(), result.end() - 2);
  const Shape strides = array.layout.broadcast(result).strides;
  fast::Matrices matrices{{0}, strides[batch_axes], strides[batch_axes + 1]};
  for (std::size_t axis = batch_axes; axis-- > 0;) {
    const std::size_t inner = matrices.offsets.size();
    for (std::int64_t i = 1; i < result[axis]; ++i) {
      for (std::size_t j = 0; j < inner; ++j) matrices.offsets.push_back(matrices.offsets[j] + i * strides[axis]);
    }
  }
  return matrices;
}

// The weights are a matrix, and `strides` lead along its depth and its columns.
void add_packed_product(StepBuilder& step, const Array& operand, const Tensor& weights, const Shape& strides,
                        std::int64_t depth, Address bias) {
  const std::int64_t rows = element_count(operand.layout.shape) / depth, columns = weights.size() / depth;
  const Array left = with_dense_rows(step, step.reshaped(operand, {rows, depth}));
  step.launch_packed([=, in = left.start(), stride = left.layout.strides[0], epilogue = PlacedEpilogue(step),
                      out = step.result().start()](fast::WeightStore& store, Parallel& parallel) -> Launch {
    const fast::Product kernel(depth, columns);
    const auto packed = store.take<float>(kernel.packed_size());
    const Tensor plain = weights.contiguous();
    kernel.pack({plain.values<float>().data(), strides[0], strides[1]}, packed.get(), parallel);
    return [=](const Frame& f) {
      kernel.run({f.at(in), stride}, rows, packed.get(), f.at(bias), epilogue.in(f), f.at(out), columns, f.parallel);
    };
  });
  describe_product(step, "gemm", depth);
}

void add_small_product(StepBuilder& step, const std::shared_ptr<const fast::SmallMatrix>& weights) {
  const std::int64_t depth = weights->depth;
  const Array operand = step.operand(0);
  const std::int64_t rows = element_count(operand.layout.shape) / depth;
  const Array left = with_dense_rows(step, step.reshaped(operand, {rows, depth}));
  step.launch([=, kernel = fast::SmallProduct(*weights), kept = weights, in = left.start(),
               stride = left.layout.strides[0], bias = step.dense_operand(2), epilogue = PlacedEpilogue(step),
               out = step.result().start()](const Frame& f) {
    kernel.run(f.at(in), stride, rows, f.at(bias), epilogue.in(f), f.at(out), f.scratch, f.parallel);
  });
  describe_product(step, "small_gemm", depth);
}

// Has `add_kernel(in, out)` work on NHWC images, whichever way the operation's are laid out.
template <typename AddKernel>
void with_channels_last(StepBuilder& step, bool planar, AddKernel add_kernel) {
  const auto seen = [&](const Array& image) {
    return planar ? image.with(image.layout.permuted({0, 2, 3, 1})) : image;
  };
  const Array in = step.dense(seen(step.operand(0)));
  const Array result = seen(step.result());
  const Array out = result.layout.is_dense() ? result : step.temporary(result.layout.shape, result.width);
  add_kernel(in.start(), out.start());
  if (out.block != result.block) step.copy(out, result);
}

// As [outputs, height, width, channels], or with the first and last axes swapped.
Tensor filter_of(const Convolve& convolve, const Tensor& given, bool by_tap) {
  Layout layout = Layout::dense(given.shape());
  if (convolve.planar) layout = layout.permuted({0, 2, 3, 1});
  if (convolve.filter_by_tap != by_tap) layout = layout.permuted({3, 1, 2, 0});
  return given.view(layout.shape, layout.strides, given.offset()).contiguous();
}

}  // namespace

void add_launches(const Linear&, StepBuilder& step) {
  const Facts& weights = step.program().facts(step.operation().operands[1]);
  const std::int64_t columns = weights.type->shape[0], depth = weights.type->shape[1];
  if (weights.content.defined()) {
    if (const auto small = small_matrix(weights.content, depth)) return add_small_product(step, small);
    return add_packed_product(step, step.operand(0), weights.content, {1, depth}, depth, step.dense_operand(2));
  }
  const fast::Product kernel(depth, columns);
  step.launch([=, in = step.dense_operand(0), given = step.dense_operand(1), bias = step.dense_operand(2),
               packed = step.temporary({kernel.packed_size()}, sizeof(float)).start(), epilogue = PlacedEpilogue(step),
               out = step.result().start(), rows = step.result_size() / columns](const Frame& f) {
    kernel.pack({f.at(given), 1, depth}, f.at(packed), f.parallel);
    kernel.run({f.at(in), depth}, rows, f.at(packed), f.at(bias), epilogue.in(f), f.at(out), columns, f.parallel);
  });
  describe_product(step, "gemm", depth);
}

void add_launches(const MatrixProduct& product, StepBuilder& step) {
  const Shape& shape = step.operation().type.shape;
  const Array left = with_dense_rows(step, transposed_if(product.transpose_left, step.operand(0)));
  const Array right = transposed_if(product.transpose_right, step.operand(1));
  const std::int64_t depth = left.layout.shape.back();
  const Tensor& weights = step.program().facts(step.operation().operands[1]).content;
  if (weights.defined() && weights.rank() == 2)
    return add_packed_product(step, left, weights, right.layout.strides, depth, {});
  const fast::BatchedProduct kernel(shape[shape.size() - 2], depth, shape.back(), matrices_of(left, shape),
                                    matrices_of(right, shape));
  step.launch([kernel, a = left.start(), b = right.start(), out = step.result().start()](const Frame& f) {
    kernel.run(f.at(a), f.at(b), f.at(out), f.scratch, f.parallel);
  });
  describe_product(step, "batched_gemm", depth);
}

// Whole numbers multiply and add exactly in float32 while they stay below 2^24, so the float kernel does the work on
// each pair of bytes, and on each stretch of the depth that is short enough for that.
void add_launches(const IntegerMatrixProduct& product, StepBuilder& step) {
  constexpr std::int64_t kStretch = (1 << 24) / (255 * 255), kSpareLanes = 16;
  const int bytes = static_cast<int>(fast::width_of(product.out.type));
  const auto byte_of = [&](const Array& in, fast::Stored grid, int place) {
    const Array out = step.temporary(in.layout.shape, sizeof(float));
    step.launch([=, from = in.start(), to = out.start(), count = element_count(in.layout.shape)](const Frame& f) {
      fast::take_byte(f.at<std::byte>(from), grid, place, f.at(to), count);
    });
    return out;
  };
  const Array left = step.dense(transposed_if(product.transposes.transpose_left, step.operand(0)));
  const Array right = step.dense(step.operand(1));
  std::vector<Array> lefts, rights;
  for (int place = 0; place < bytes; ++place) {
    lefts.push_back(byte_of(left, product.left, place));
    rights.push_back(transposed_if(product.transposes.transpose_right, byte_of(right, product.right, place)));
  }
  const Shape& shape = step.operation().type.shape;
  const std::int64_t depth = left.layout.shape.back(), columns = shape.back(), count = step.result_size();
  const Address part = step.temporary({count}, sizeof(float)).start();
  const auto add_up = [&]<typename Sum>(Sum, fast::Rounding rounding) {
    const Address sums = step.temporary({count + kSpareLanes}, sizeof(Sum)).start();
    for (std::int64_t first = 0; first < depth; first += kStretch) {
      for (int pair = 0; pair < bytes * bytes; ++pair) {
        const auto stretch = [&](const Array& whole, std::size_t from_end) {
          const std::size_t axis = whole.layout.shape.size() - from_end;
          return whole.with(whole.layout.narrowed(axis, first, std::min(kStretch, depth - first)));
        };
        const Array a = stretch(lefts.data()[pair / 2], 1), b = stretch(rights.data()[pair % 2], 2);
        const fast::BatchedProduct kernel(shape[shape.size() - 2], a.layout.shape.back(), columns,
                                          matrices_of(a, shape), matrices_of(b, shape));
        step.launch([=, a = a.start(), b = b.start()](const Frame& f) {
          kernel.run(f.at(a), f.at(b), f.at(part), f.scratch, f.parallel);
          fast::add_whole(f.at(part), pair / 2 + pair % 2, first + pair > 0, f.at<Sum>(sums), count);
        });
      }
    }
    const auto channels = static_cast<std::size_t>(columns);
    const fast::Requantizer requantizer(rounding, std::vector<std::int64_t>(channels),
                                        std::vector(channels, product.factor), product.out);
    step.launch([=, out = step.result().start()](const Frame& f) {
      requantizer.run(f.at<Sum>(sums), columns, count / columns, 0, columns, f.at<std::byte>(out), columns);
    });
  };
  bytes == 1 ? add_up(std::int32_t{}, fast::Rounding::kTwice) : add_up(std::int64_t{}, fast::Rounding::kOnce);
  step.describe("integer_batched_gemm", product_flops(step, depth));
}

void add_launches(const Attention& attention, StepBuilder& step) {
  const Shape& shape = step.operation().type.shape;
  const Array query = with_dense_rows(step, step.operand(0));
  const auto operand = [&](std::size_t slot, const Shape& shared) {
    return shared.empty() ? step.operand(slot) : step.reshaped(step.operand(slot), shared);
  };
  const Array key = transposed_if(attention.transpose_key, operand(1, attention.shared_keys));
  const Array value = operand(2, attention.shared_values);
  Shape heads = shape;
  if (!attention.shared_keys.empty()) {
    heads = attention.shared_keys;
    heads.end()[-3] = shape.end()[-3] / heads.end()[-4];
  }
  fast::Attention::Layout layout{.queries = shape[shape.size() - 2],
                                 .keys = key.layout.shape.back(),
                                 .depth = query.layout.shape.back(),
                                 .value_depth = shape.back(),
                                 .query = matrices_of(query, shape),
                                 .key = matrices_of(key, heads),
                                 .value = matrices_of(value, heads),
                                 .out = matrices_of(step.result(), shape),
                                 .scale = attention.scale,
                                 .zero_masked_rows = attention.zero_masked_rows};
  Address mask_start;
  if (step.operation().operands[3] != kNoValue) {
    Array mask = step.operand(3);
    Shape sizes = mask.layout.shape;
    if (sizes.size() < 2) sizes.insert(sizes.begin(), 2 - sizes.size(), 1);
    sizes.back() = layout.keys;
    mask = with_dense_rows(step, mask.with(mask.layout.broadcast(sizes)));
    layout.mask = matrices_of(mask, shape);
    mask_start = mask.start();
  }
  describe_product(step, "attention", layout.keys);
  step.step().flops *= 1 + static_cast<double>(layout.depth) / static_cast<double>(layout.value_depth);
  step.launch([kernel = fast::Attention(std::move(layout)), q = query.start(), k = key.start(), v = value.start(),
               mask_start, out = step.result().start()](const Frame& f) {
    kernel.run(f.at(q), f.at(k), f.at(v), f.at(mask_start), f.at(out), f.scratch, f.parallel);
  });
}

void add_launches(const Rotate&, StepBuilder& step) {
  const Array x = with_dense_rows(step, step.operand(0)), cosines = step.dense(step.operand(1));
  const Array result = step.result();
  const Shape& shape = result.layout.shape;
  const fast::Rotation kernel(shape, x.layout.strides, cosines.layout.broadcast(shape).strides, result.layout.strides);
  step.launch([kernel, in = x.start(), cosines = cosines.start(), sines = step.dense_operand(2), out = result.start()](
                  const Frame& f) { kernel.run(f.at(in), f.at(cosines), f.at(sines), f.at(out), f.parallel); });
  step.describe("rotary", 3.0 * static_cast<double>(step.result_size()));
}

void add_launches(const Convolve& convolve, StepBuilder& step) {
  const fast::Window window = convolve.window;
  const std::int64_t outputs = step.operation().type.shape[convolve.planar ? 1 : 3];
  const bool depthwise = convolve.groups == window.channels && outputs == window.channels;
  const Tensor given = step.program().facts(step.operation().operands[1]).content;
  const std::int64_t tile = depthwise ? 0 : fast::WinogradConvolution::best_tile(window, outputs, convolve.groups);
  const Address bias = step.dense_operand(2);
  const PlacedEpilogue epilogue(step);
  with_channels_last(step, convolve.planar, [&](Address in, Address out) {
    step.launch_packed([=](fast::WeightStore& store, Parallel& parallel) -> Launch {
      const Tensor filter = filter_of(convolve, given, depthwise);
      const float* taps = filter.values<float>().data();
      const auto launch = [&](auto kernel, const Tensor& kept) -> Launch {
        return [kernel, kept, in, bias, epilogue, out](const Frame& f) {
          kernel.run(f.at(in), f.at(bias), epilogue.in(f), f.at(out), f.scratch, f.parallel);
        };
      };
      if (tile != 0) return launch(fast::WinogradConvolution(window, outputs, tile, taps, store, parallel), filter);
      if (!depthwise)
        return launch(fast::DirectConvolution(window, outputs, convolve.groups, taps, store, parallel), {});
      const auto aligned = store.take<float>(filter.size());
      std::copy_n(taps, filter.size(), aligned.get());
      return [=](const Frame& f) {
        fast::depthwise_convolution(window, f.at(in), aligned.get(), f.at(bias), epilogue.in(f), f.at(out), f.parallel);
      };
    });
  });
  const char* plain = depthwise ? "depthwise_convolution" : "direct_convolution";
  describe_product(step, tile == 4 ? "winograd_4x4" : tile == 2 ? "winograd_2x2" : plain, given.size() / outputs);
  if (tile != 0) step.step().error_factor = fast::WinogradConvolution::error_factor(tile);
}

void add_launches(const ConvolveTransposed& convolve, StepBuilder& step) {
  const Tensor& filter = step.program().facts(step.operation().operands[1]).content;
  const fast::TransposedConvolution kernel(convolve.window, filter.shape()[3], filter.values<float>().data(),
                                           step.weights(), step.parallel());
  step.launch([kernel, in = step.dense_operand(0), bias = step.dense_operand(2), clamp = step.operation().finish.clamp,
               out = step.result().start()](const Frame& f) {
    kernel.run(f.at(in), f.at(bias), clamp, f.at(out), f.scratch, f.parallel);
  });
  describe_product(step, "transposed_convolution", filter.shape()[3]);
  step.step().flops *= static_cast<double>(filter.shape()[1] * filter.shape()[2]) /
                       static_cast<double>(convolve.window.rows.stride * convolve.window.columns.stride);
}

void add_launches(const Pool& pool, StepBuilder& step) {
  with_channels_last(step, pool.planar, [&](Address in, Address out) {
    step.launch([=, clamp = step.operation().finish.clamp](const Frame& f) {
      fast::pool(pool.pooling, pool.window, f.at(in), clamp, f.at(out), f.parallel);
    });
  });
  step.describe("pool", product_flops(step, pool.window.rows.size * pool.window.columns.size) / 2);
}

void add_launches(const Bilinear& bilinear, StepBuilder& step) {
  step.launch([bilinear, image = step.program().shape(step.operation().operands[0]), in = step.dense_operand(0),
               out = step.result().start()](const Frame& f) {
    fast::resize_bilinear(f.at(in), image[0], image[1], image[2], image[3], bilinear.rows, bilinear.columns, f.at(out),
                          f.parallel);
  });
  step.describe("resize_bilinear", product_flops(step, 4));
}

}  // namespace circlet::plan
