#include "kernels/fast/loops/install.h"
#include "kernels/fast/simd/functions.h"
#include "kernels/fast/simd/gelu.h"

namespace circlet::fast::CIRCLET_ISA {
namespace {

// For a function that takes several vectors at once. They run on from one row into the next, since a tile's are short.
template <typename Function>
void map_bundles(const float* in, float* out, Index stride, Index rows, Index count) {
  constexpr int kBundle = 4;
  const Function function;
  const Index whole = count / kLanes * kLanes;
  Index next = 0, row_end = whole, left = rows * whole / kLanes;
  const auto advance = [&]() CIRCLET_LAMBDA {
    const Index at = next;
    if ((next += kLanes) == row_end) next += stride - whole, row_end += stride;
    return at;
  };
  const auto apply = [&]<int kCount>(const Index(&places)[kCount], auto lanes) CIRCLET_LAMBDA {
    Vec x[kCount], results[kCount];
    CIRCLET_UNROLL for (int i = 0; i < kCount; ++i) x[i] = load(in + places[i], lanes);
    function(x, results);
    CIRCLET_UNROLL for (int i = 0; i < kCount; ++i) store(out + places[i], results[i], lanes);
  };
  for (; left >= kBundle; left -= kBundle) apply({advance(), advance(), advance(), advance()}, Whole{});
  for (; left > 0; --left) apply({advance()}, Whole{});
  for (Index row = 0; row < rows && whole < count; ++row) apply({row * stride + whole}, Part(count - whole));
}

void map(Unary function, const float* in, float* out, Index stride, Index rows, Index count) {
  const auto apply = [=](auto f) CIRCLET_LAMBDA {
    for (Index row = 0; row < rows; ++row) {
      const float* from = in + row * stride;
      float* to = out + row * stride;
      for_each_vector(count,
                      [&](Index i, auto lanes) CIRCLET_LAMBDA { store(to + i, f(load(from + i, lanes)), lanes); });
    }
  };
  switch (function) {
#define CIRCLET_FUNCTION(name, bound, on_vector, exactly) \
  case Unary::name:                                       \
    return apply([](Vec x) CIRCLET_LAMBDA { return on_vector; });
#include "kernels/fast/functions.inc"
#undef CIRCLET_FUNCTION
    case Unary::kGelu:
      return map_bundles<Gelu<ErfForm>>(in, out, stride, rows, count);
    case Unary::kGeluTanh:
      return map_bundles<Gelu<TanhForm>>(in, out, stride, rows, count);
  }
}

void clamp_row(Clamp clamp, const float* in, float* out, Index count) {
  const Vec low = splat(clamp.low);
  const Vec high = splat(clamp.high);
  for_each_vector(count, [=](Index i, auto lanes)
                             CIRCLET_LAMBDA { store(out + i, clamped(load(in + i, lanes), low, high), lanes); });
}

template <bool kRepeats>
struct Operand {
  CIRCLET_INLINE Operand(const Rows& rows, Index row) : data(rows.data + row * rows.stride), first(splat(*data)) {}
  CIRCLET_INLINE Vec at(Index i, auto lanes) const { return kRepeats ? first : load(data + i, lanes); }

  const float* data;
  Vec first;
};

template <bool kLeftRepeats, bool kRightRepeats, typename Operation>
void combine_as(Operation operation, Rows left, Rows right, Clamp clamp, float* out, Index out_stride, Index rows,
                Index count) {
  const Vec low = splat(clamp.low);
  const Vec high = splat(clamp.high);
  for (Index row = 0; row < rows; ++row, out += out_stride) {
    const Operand<kLeftRepeats> a(left, row);
    const Operand<kRightRepeats> b(right, row);
    for_each_vector(count, [&](Index i, auto lanes) CIRCLET_LAMBDA {
      store(out + i, clamped(operation(a.at(i, lanes), b.at(i, lanes)), low, high), lanes);
    });
  }
}

// At most one operand repeats.
void combine(Binary operation, const Rows& left, const Rows& right, Clamp clamp, float* out, Index out_stride,
             Index rows, Index count) {
  const auto apply = [&](auto f) {
    if (left.step == 0) return combine_as<true, false>(f, left, right, clamp, out, out_stride, rows, count);
    if (right.step == 0) return combine_as<false, true>(f, left, right, clamp, out, out_stride, rows, count);
    return combine_as<false, false>(f, left, right, clamp, out, out_stride, rows, count);
  };
  switch (operation) {
    case Binary::kAdd:
      return apply([](Vec a, Vec b) { return a + b; });
    case Binary::kSubtract:
      return apply([](Vec a, Vec b) { return a - b; });
    case Binary::kMultiply:
      return apply([](Vec a, Vec b) { return a * b; });
    case Binary::kDivide:
      return apply([](Vec a, Vec b) { return a / b; });
    case Binary::kMaximum:
      return apply([](Vec a, Vec b) { return a != a ? a : larger(a, b); });
    case Binary::kMinimum:
      return apply([](Vec a, Vec b) { return a != a ? a : smaller(a, b); });
    case Binary::kSquaredDifference:
      return apply([](Vec a, Vec b) { return (a - b) * (a - b); });
    case Binary::kLeak:
      return apply([](Vec a, Vec b) { return a < 0 ? a * b : a; });
  }
}

}  // namespace

void install_elementwise(Loops& table) {
  table.map = map;
  table.clamp = clamp_row;
  table.combine = combine;
}

}  // namespace circlet::fast::CIRCLET_ISA
