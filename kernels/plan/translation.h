#pragma once

#include "kernels/plan/program.h"

namespace circlet::plan {

// Thrown to leave a node to its reference kernel, which runs it or says what is wrong with it.
struct Declined {};

inline void expect(bool holds) {
  if (!holds) throw Declined{};
}

// How a window moves along one axis, as a dialect states it.
struct Sliding {
  std::int64_t size = 1, stride = 1, dilation = 1;
  std::int64_t before = 0, after = 0;
  bool same = false;  // Pads so that the output is the input over the stride, rounded up.
};

// Makes operations for one node. Each maker checks all that its kernel relies on, and derives the result's type.
class Translation {
 public:
  Translation(Program& program, const Node& node, std::span<const TensorType> ruled)
      : program_(program), node_(node), ruled_(ruled) {}

  const Node& node() const { return node_; }
  const Program& program() const { return program_; }

  // These decline a value that is absent, empty or of unknown type.
  const TensorType& type(ValueId id) const;
  Shape shape(ValueId id) const { return type(id).shape; }
  Shape float_shape(ValueId id) const;
  Shape index_shape(ValueId id) const;  // Of int32 or int64.
  std::size_t axis(std::int64_t given, std::size_t rank) const;
  const Tensor& content(ValueId id) const;
  ValueId constant(const Tensor& content);
  // Of a result, by the operator's shape rule.
  const Shape& ruled_shape(std::size_t slot) const;

  // One size may be -1.
  Operation reshape(ValueId x, Shape sizes) const;
  Operation permute(ValueId x, Shape order) const;
  Operation broadcast(ValueId x, const Shape& sizes) const;
  Operation tile(ValueId x, const Shape& repeats) const;
  Operation slice(ValueId x, const Shape& starts, const Shape& steps, const Shape& sizes) const;
  Operation slice_axis(ValueId x, std::size_t axis, std::int64_t start, std::int64_t step, std::int64_t size) const;
  Operation gather(ValueId x, std::size_t axis, ValueId indices, bool wraps) const;
  Operation pad(ValueId x, const Shape& before, const Shape& after, ValueId element) const;
  Operation concatenate(const std::vector<ValueId>& pieces, std::int64_t axis) const;

  Operation map(ValueId x, fast::Unary function, fast::Clamp clamp = {}) const;
  Operation combine(fast::Binary operation, ValueId left, ValueId right) const;
  Operation power(ValueId base, ValueId exponent) const;
  Operation convert(ValueId x, DType dtype) const;
  Operation compare(fast::Predicate predicate, ValueId left, ValueId right) const;
  Operation select(ValueId condition, ValueId chosen, ValueId otherwise) const;
  Operation reduce(fast::Reduction reduction, ValueId x, const Shape& axes, bool keep_axes) const;
  Operation softmax(ValueId x, double scale) const;
  Operation normalize(Normalize norm, std::vector<ValueId> operands) const;

  Operation linear(ValueId x, ValueId weights, ValueId bias) const;
  Operation matrix_product(ValueId left, ValueId right, bool transpose_left, bool transpose_right) const;
  Operation attention(Attention attention, ValueId query, ValueId key, ValueId value, ValueId mask) const;
  // The window's sizes are the filter's.
  Operation convolve(ValueId x, ValueId filter, ValueId bias, Sliding rows, Sliding columns, bool planar,
                     bool filter_by_tap) const;
  Operation convolve_transposed(ValueId x, ValueId filter, ValueId bias, const Shape& result, Sliding rows,
                                Sliding columns) const;
  Operation pool(fast::Pooling pooling, ValueId x, Sliding rows, Sliding columns, bool planar) const;

  // These take operands of any type.
  Operation shape_product(ValueId left, ValueId right, bool transpose_left, bool transpose_right) const;
  Operation shape_linear(ValueId x, ValueId weights, ValueId bias) const;
  Operation shape_convolution(ValueId x, ValueId filter, ValueId bias, Sliding rows, Sliding columns, bool planar,
                              bool filter_by_tap) const;

 private:
  void expect_floats(const Operation& operation) const;

  Program& program_;
  const Node& node_;
  std::span<const TensorType> ruled_;
};

// Declines sizes that do not broadcast.
Shape broadcast_shape(const Shape& a, const Shape& b);
std::optional<fast::Element> mask_element(DType dtype);
std::optional<fast::Half> half_of(DType dtype);

// One operation for each of the node's results, or one with further results.
std::vector<Operation> from_aten(Translation& translation);
std::vector<Operation> from_circle(Translation& translation);
std::vector<Operation> from_onnx(Translation& translation);

}  // namespace circlet::plan
