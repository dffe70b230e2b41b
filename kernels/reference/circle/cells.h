#pragma once

#include <functional>
#include <optional>

#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/layout.h"

// What the recurrent operators share. Each gives its own results, and then the states that it leaves.
namespace circlet::circle {

using Vector = std::vector<double>;

double logistic(double x);
Vector row_of(const Reals& all, std::int64_t index, std::int64_t length);
// sum += weights * x, where the weights are the operand in `slot`: a matrix, or its diagonal.
void add_product(const Call& call, std::size_t slot, const Vector& x, Vector& sum);
Vector vector_or_zeros(const Call& call, std::size_t slot, std::int64_t length);
void require_shape(const Operands& operands, std::size_t slot, const Shape& shape, bool optional = false);

// Where an integer kernel rounds and saturates. Without a scale it changes nothing, as in the float kernel.
struct Rounding {
  Rounding() = default;
  Rounding(double step, std::int64_t zero, DType dtype);
  explicit Rounding(const Value& value);

  double stored(double real) const;
  double real(double stored) const { return scale == 0 ? stored : (stored - zero_point) * scale; }
  void apply(Vector& values) const;

  double scale = 0, zero_point = 0, lowest = 0, highest = 0;
};

// An integer kernel adds the stored bias to sums of the scale `implied`, whichever scale the file gives the bias.
Vector bias_as_added(const Call& call, std::size_t slot, std::int64_t length, double implied);

// One direction of an operator over a sequence.
struct Pass {
  std::size_t input = 0;
  std::optional<std::size_t> second_input;  // read at the same step
  std::vector<std::size_t> states;          // [batch, size] each; the first is also the result of a step
  bool is_backward = false;
  std::function<void(const Vector& x, const Vector& second, std::vector<Vector>& states)> step;
};

// The types for passes with results of these widths. An input of rank 2 is one step.
Types recurrent_types(const Operands& operands, const Integers& widths);
std::int64_t batch_size(const Operands& operands);
Tensors run_passes(Call& call, const Types& types, const std::vector<Pass>& passes);

}  // namespace circlet::circle
