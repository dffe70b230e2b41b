#include "kernels/reference/aten/elementwise.h"

namespace circlet::aten {

Rows::Rows(const Shape& result, std::initializer_list<const Tensor*> operands) : total_(element_count(result)) {
  if (total_ == 0) return;
  std::array<std::int64_t, 3> dense{1, 1, 1};
  for (std::size_t back = 1; back <= result.size(); ++back) {
    Axis axis{result[result.size() - back], 0, {}};
    if (axis.size == 1) continue;
    bool continues = !outer_.empty();
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Shape& shape = operands.begin()[i]->shape();
      if (back <= shape.size() && shape[shape.size() - back] != 1) {
        axis.strides[i] = dense[i];
        dense[i] *= axis.size;
      }
      continues = continues && axis.strides[i] == outer_.back().strides[i] * outer_.back().size;
    }
    if (continues) {
      outer_.back().size *= axis.size;
    } else {
      outer_.push_back(axis);
    }
  }
  length = 1;
  if (outer_.empty()) return;
  length = outer_.front().size;
  steps = outer_.front().strides;
  outer_.erase(outer_.begin());
}

void Rows::next() {
  position += length;
  for (Axis& axis : outer_) {
    const bool wraps = ++axis.index == axis.size;
    for (std::size_t i = 0; i < starts.size(); ++i) starts[i] += axis.strides[i] * (wraps ? 1 - axis.size : 1);
    if (!wraps) return;
    axis.index = 0;
  }
}

Tensor arithmetic_operand(const Term& term, DType dtype) {
  return converted(term.tensor, term.is_number ? scalar_type(dtype) : dtype);
}

Tensor add(const Term& a, const Term& b) {
  return zip_same(a, b, [](auto x, auto y) { return plus(x, y); });
}

Tensor subtract(const Term& a, const Term& b) {
  return zip_same(a, b, [](auto x, auto y) { return minus(x, y); });
}

Tensor multiply(const Term& a, const Term& b) {
  return zip_same(a, b, [](auto x, auto y) { return times(x, y); });
}

Tensor divide(const Term& a, const Term& b) {
  return zip_real(a, b, [](double x, double y) { return x / y; });
}

Tensor maximum(const Term& a, const Term& b) {
  const DType dtype = result_type({a, b});
  return zip_same(converted(a.tensor, dtype), converted(b.tensor, dtype), [](auto x, auto y) { return larger(x, y); });
}

Tensor minimum(const Term& a, const Term& b) {
  const DType dtype = result_type({a, b});
  return zip_same(converted(a.tensor, dtype), converted(b.tensor, dtype), [](auto x, auto y) { return smaller(x, y); });
}

Tensor where(const Tensor& condition, const Term& yes, const Term& no) {
  const DType dtype = result_type({yes, no});
  const Tensor mask = condition.cast(DType::Bool), a = computable(yes.tensor, dtype), b = computable(no.tensor, dtype);
  Tensor result = workspace(dtype, broadcast_shapes(mask.shape(), broadcast_shapes(a.shape(), b.shape())));
  const auto choose = [&]<typename T>(std::span<T> to) {
    const std::span<const std::uint8_t> flags = mask.values<std::uint8_t>();
    const std::span<const T> x = a.values<T>(), y = b.values<T>();
    for (Rows rows(result.shape(), {&mask, &a, &b}); !rows.done(); rows.next()) {
      for (std::int64_t i = 0; i < rows.length; ++i) {
        const auto at = [&](std::size_t operand) { return rows.starts[operand] + i * rows.steps[operand]; };
        to[rows.position + i] = flags[at(0)] != 0 ? x[at(1)] : y[at(2)];
      }
    }
  };
  is_floating(dtype) ? choose(result.mutable_values<double>()) : choose(result.mutable_values<std::int64_t>());
  return finished(result, dtype);
}

Term scaled(const Term& x, const Term& factor, DType dtype) {
  if (factor.tensor.real(0) == 1) return x;
  const Term coefficient(is_floating(dtype) ? factor.tensor : converted(factor.tensor, dtype), true);
  if (!x.is_number || !is_floating(dtype)) return multiply(converted(x.tensor, dtype), coefficient);
  return converted(multiply(arithmetic_operand(x, dtype), coefficient), dtype);
}

}  // namespace circlet::aten
