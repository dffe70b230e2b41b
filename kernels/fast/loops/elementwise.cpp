#include "kernels/fast/loops/install.h"
#include "kernels/fast/simd/functions.h"
#include "kernels/fast/simd/gelu.h"

namespace circlet::fast::CIRCLET_ISA {
namespace {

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
      return apply(Gelu<ErfForm>());
    case Unary::kGeluTanh:
      return apply(Gelu<TanhForm>());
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
