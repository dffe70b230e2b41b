#include <algorithm>
#include <cmath>

#include "kernels/plan/layout.h"
#include "kernels/plan/translation.h"

namespace circlet::plan {
namespace {

// A product keeps an offset for each of its matrices.
constexpr std::int64_t kMostMatrices = std::int64_t{1} << 22;

fast::WindowAxis window_axis(std::int64_t input, Sliding sliding) {
  constexpr std::int64_t kLargest = std::int64_t{1} << 20;
  for (const std::int64_t factor : {sliding.size, sliding.stride, sliding.dilation})
    expect(factor > 0 && factor < kLargest);
  const std::int64_t reach = (sliding.size - 1) * sliding.dilation + 1;
  if (sliding.same) {
    const std::int64_t last_start = (input - 1) / sliding.stride * sliding.stride;
    const std::int64_t total = std::max<std::int64_t>(0, last_start + reach - input);
    sliding.before = total / 2;
    sliding.after = total - sliding.before;
  }
  // Padding is written out, so there may not be a great deal of it.
  for (const std::int64_t side : {sliding.before, sliding.after}) expect(side >= 0 && side <= input + 64);
  const std::int64_t room = input + sliding.before + sliding.after - reach;
  expect(room >= 0);
  return {input, room / sliding.stride + 1, sliding.size, sliding.stride, sliding.dilation, sliding.before};
}

Shape channels_last(const Shape& image, bool planar) {
  expect(image.size() == 4);
  return planar ? permuted(image, {0, 2, 3, 1}) : image;
}

fast::Window window_over(const Shape& image, const Sliding& rows, const Sliding& columns) {
  return {image[0], window_axis(image[1], rows), window_axis(image[2], columns), image[3]};
}

Shape image_shape(const fast::Window& window, std::int64_t channels, bool planar) {
  if (planar) return {window.batches, channels, window.rows.output, window.columns.output};
  return {window.batches, window.rows.output, window.columns.output, channels};
}

Shape product_shape(Shape left, Shape right, bool transpose_left, bool transpose_right) {
  expect(left.size() >= 2 && right.size() >= 2);
  if (transpose_left) std::swap(left.back(), left[left.size() - 2]);
  if (transpose_right) std::swap(right.back(), right[right.size() - 2]);
  expect(left.back() == right[right.size() - 2]);
  Shape sizes = broadcast_shape({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2});
  expect(element_count(sizes) <= kMostMatrices);
  sizes.insert(sizes.end(), {left[left.size() - 2], right.back()});
  return sizes;
}

}  // namespace

std::optional<fast::Element> mask_element(DType dtype) {
  if (dtype == DType::Bool) return fast::Element::kBool;
  if (dtype == DType::Int32) return fast::Element::kInt32;
  if (dtype == DType::Int64) return fast::Element::kInt64;
  if (dtype == DType::Float32) return fast::Element::kFloat32;
  return std::nullopt;
}

std::optional<fast::Half> half_of(DType dtype) {
  if (dtype == DType::Float16) return fast::Half::kFloat16;
  if (dtype == DType::BFloat16) return fast::Half::kBFloat16;
  return std::nullopt;
}

void Translation::expect_floats(const Operation& operation) const {
  for (const ValueId id : operation.reads()) float_shape(id);
}

Operation Translation::map(ValueId x, fast::Unary function, fast::Clamp clamp) const {
  expect(clamp.low <= clamp.high);
  return {Map{}, {x}, {DType::Float32, float_shape(x)}, {.clamp = clamp, .function = function}};
}

Operation Translation::combine(fast::Binary operation, ValueId left, ValueId right) const {
  if (const DType dtype = type(left).dtype; dtype == DType::Int32 || dtype == DType::Int64) {
    using enum fast::Binary;
    expect(type(right).dtype == dtype && operation != kDivide && operation != kSquaredDifference && operation != kLeak);
    return {CombineWhole{operation}, {left, right}, {dtype, broadcast_shape(shape(left), shape(right))}};
  }
  return {Combine{operation}, {left, right}, {DType::Float32, broadcast_shape(float_shape(left), float_shape(right))}};
}

Operation Translation::power(ValueId base, ValueId exponent) const {
  const Shape sizes = broadcast_shape(float_shape(base), float_shape(exponent));
  const float fixed = sizes == shape(base) ? program_.scalar(exponent).value_or(NAN) : NAN;
  if (fixed == 2) return map(base, fast::Unary::kSquare);
  if (fixed == 3) return map(base, fast::Unary::kCube);
  if (fixed == -1) return map(base, fast::Unary::kReciprocal);
  return {Power{}, {base, exponent}, {DType::Float32, sizes}};
}

Operation Translation::convert(ValueId x, DType dtype) const {
  if (type(x).dtype == dtype) return reshape(x, shape(x));
  const DType from = type(x).dtype;
  const bool is_of_halves = (half_of(from) && dtype == DType::Float32) || (half_of(dtype) && from == DType::Float32);
  expect(is_of_halves ||
         (mask_element(from) && mask_element(dtype) && (from != DType::Float32 || dtype == DType::Bool)));
  return {Convert{}, {x}, {dtype, shape(x)}};
}

Operation Translation::compare(fast::Predicate predicate, ValueId left, ValueId right) const {
  expect(mask_element(type(left).dtype) && type(left).dtype == type(right).dtype);
  return {Compare{predicate}, {left, right}, {DType::Bool, broadcast_shape(shape(left), shape(right))}};
}

Operation Translation::select(ValueId condition, ValueId chosen, ValueId otherwise) const {
  const DType dtype = type(chosen).dtype;
  expect(type(condition).dtype == DType::Bool && mask_element(dtype) && type(otherwise).dtype == dtype);
  const Shape sizes = broadcast_shape(shape(condition), broadcast_shape(shape(chosen), shape(otherwise)));
  return {Select{}, {condition, chosen, otherwise}, {dtype, sizes}};
}

Operation Translation::reduce(fast::Reduction reduction, ValueId x, const Shape& axes, bool keep_axes) const {
  const bool extreme = reduction == fast::Reduction::kMaximum || reduction == fast::Reduction::kMinimum;
  const bool is_whole_sum = reduction == fast::Reduction::kSum && type(x).dtype != DType::Bool;
  expect(!axes.empty() && mask_element(type(x).dtype) && (type(x).dtype == DType::Float32 || extreme || is_whole_sum));
  const Shape from = shape(x);
  std::vector<bool> reduced(from.size());
  for (const std::int64_t given : axes) {
    expect(!reduced[axis(given, from.size())]);
    reduced[axis(given, from.size())] = true;
  }
  Shape sizes;
  for (std::size_t i = 0; i < from.size(); ++i) {
    if (!reduced[i] || keep_axes) sizes.push_back(reduced[i] ? 1 : from[i]);
  }
  return {Reduce{reduction, std::move(reduced)}, {x}, {type(x).dtype, std::move(sizes)}};
}

Operation Translation::softmax(ValueId x, double scale) const {
  // Another scale would round the operands before the largest is taken from them.
  expect(!float_shape(x).empty() && scale == 1);
  return {Softmax{static_cast<float>(scale)}, {x}, type(x)};
}

Operation Translation::normalize(Normalize norm, std::vector<ValueId> operands) const {
  expect(norm.epsilon >= 0 && std::isfinite(norm.epsilon));
  for (std::size_t i = 1; i < operands.size(); ++i) {
    if (operands[i] != kNoValue || i > 2) expect(element_count(float_shape(operands[i])) == norm.parameters);
  }
  const Shape sizes = float_shape(operands[0]);
  return {norm, std::move(operands), {DType::Float32, sizes}};
}

Operation Translation::shape_linear(ValueId x, ValueId weights, ValueId bias) const {
  const Shape matrix = shape(weights);
  expect(matrix.size() == 2 && element_count(shape(x)) % matrix[1] == 0);
  expect(bias == kNoValue || shape(bias) == Shape{matrix[0]});
  return {Linear{}, {x, weights, bias}, {type(x).dtype, {element_count(shape(x)) / matrix[1], matrix[0]}}};
}

Operation Translation::linear(ValueId x, ValueId weights, ValueId bias) const {
  Operation operation = shape_linear(x, weights, bias);
  expect_floats(operation);
  return operation;
}

Operation Translation::shape_product(ValueId left, ValueId right, bool transpose_left, bool transpose_right) const {
  const Shape sizes = product_shape(shape(left), shape(right), transpose_left, transpose_right);
  return {MatrixProduct{transpose_left, transpose_right}, {left, right}, {type(left).dtype, sizes}};
}

Operation Translation::matrix_product(ValueId left, ValueId right, bool transpose_left, bool transpose_right) const {
  Operation operation = shape_product(left, right, transpose_left, transpose_right);
  expect_floats(operation);
  return operation;
}

Operation Translation::attention(Attention attention, ValueId query, ValueId key, ValueId value, ValueId mask) const {
  const Shape scores = product_shape(float_shape(query), float_shape(key), false, attention.transpose_key);
  expect(mask == kNoValue || broadcast_shape(scores, float_shape(mask)) == scores);
  return {
      attention, {query, key, value, mask}, {DType::Float32, product_shape(scores, float_shape(value), false, false)}};
}

Operation Translation::shape_convolution(ValueId x, ValueId filter, ValueId bias, Sliding rows, Sliding columns,
                                         bool planar, bool filter_by_tap) const {
  const Shape image = channels_last(shape(x), planar);
  Shape taps = channels_last(type(filter).shape, planar);
  if (filter_by_tap) std::swap(taps[0], taps[3]);
  expect(content(filter).defined() && image[3] % taps[3] == 0 && (!filter_by_tap || taps[3] == 1));
  const std::int64_t groups = image[3] / taps[3];
  expect(taps[0] % groups == 0 && (bias == kNoValue || shape(bias) == Shape{taps[0]}));
  rows.size = taps[1];
  columns.size = taps[2];
  const fast::Window window = window_over(image, rows, columns);
  return {Convolve{window, groups, planar, filter_by_tap},
          {x, filter, bias},
          {type(x).dtype, image_shape(window, taps[0], planar)}};
}

Operation Translation::convolve(ValueId x, ValueId filter, ValueId bias, Sliding rows, Sliding columns, bool planar,
                                bool filter_by_tap) const {
  Operation operation = shape_convolution(x, filter, bias, rows, columns, planar, filter_by_tap);
  expect_floats(operation);
  return operation;
}

Operation Translation::convolve_transposed(ValueId x, ValueId filter, ValueId bias, const Shape& result, Sliding rows,
                                           Sliding columns) const {
  const Shape taps = channels_last(content(filter).shape(), false);
  expect(channels_last(result, false)[3] == taps[0] && rows.dilation == 1 && columns.dilation == 1 &&
         element_count(result) > 0 && element_count(result) < (std::int64_t{1} << 40));
  rows.size = taps[1];
  columns.size = taps[2];
  const fast::Window window = window_over(result, rows, columns);
  expect(shape(x) == image_shape(window, taps[3], false) && (bias == kNoValue || shape(bias) == Shape{taps[0]}));
  Operation operation{ConvolveTransposed{window}, {x, filter, bias}, {DType::Float32, result}};
  expect_floats(operation);
  return operation;
}

Operation Translation::pool(fast::Pooling pooling, ValueId x, Sliding rows, Sliding columns, bool planar) const {
  for (const Sliding& sliding : {rows, columns}) {
    expect(sliding.dilation == 1 && sliding.before <= sliding.size / 2 && sliding.after <= sliding.size / 2);
  }
  const fast::Window window = window_over(channels_last(shape(x), planar), rows, columns);
  return {Pool{pooling, window, planar}, {x}, {type(x).dtype, image_shape(window, window.channels, planar)}};
}

}  // namespace circlet::plan
