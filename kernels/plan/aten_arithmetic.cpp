// ATen's operators that compute, as operations.

#include <algorithm>
#include <cfloat>

#include "kernels/plan/aten_node.h"
#include "kernels/plan/layout.h"

namespace circlet::plan {
namespace {

using fast::Binary;
using fast::Reduction;
using fast::Unary;

Operation gelu(const AtenNode& n) {
  const std::string& form = n["approximate"].string();
  expect(form == "none" || form == "tanh");
  return n.t.map(n.self(), form == "tanh" ? Unary::kGeluTanh : Unary::kGelu);
}

Operation hardtanh(const AtenNode& n) {
  return n.t.map(n.self(), Unary::kIdentity,
                 {static_cast<float>(n.real(n["min_val"])), static_cast<float>(n.real(n["max_val"]))});
}

// PyTorch takes a root for an exponent of a half, which differs from the power at minus infinity.
Operation power(const AtenNode& n) {
  const double exponent = n.real(n["exponent"]);
  if (std::abs(exponent) == 0.5) return n.t.map(n.self(), exponent > 0 ? Unary::kSqrt : Unary::kRsqrt);
  expect(exponent == static_cast<float>(exponent));
  return n.t.power(n.self(), n.tensor_or_number(n["exponent"]));
}

Operation linear(const AtenNode& n) {
  Operation operation = n.t.linear(n.self(), n.tensor("weight"), n.tensor("bias"));
  Shape sizes = n.self_shape();
  expect(!sizes.empty() && sizes.back() == n.t.shape(n.tensor("weight"))[1]);
  sizes.back() = operation.type.shape.back();
  operation.type.shape = sizes;
  return operation;
}

Operation attention(const AtenNode& n) {
  expect(n["dropout_p"].real() == 0 && !n["is_causal"].boolean() && !n["enable_gqa"].boolean() &&
         !n.self_shape().empty());
  const double scale = n["scale"].is_none() ? 1 / std::sqrt(n.self_shape().back()) : n.real(n["scale"]);
  return n.t.attention({static_cast<float>(scale), true, true}, n.self(), n.tensor("key"), n.tensor("value"),
                       n.tensor("attn_mask"));
}

Sliding sliding(const AtenNode& n, std::size_t axis, std::int64_t size = 1) {
  const auto along = [&](const char* name) {
    expect(n.integers(name).size() == 2);
    return n.integers(name)[axis];
  };
  return {size, n["stride"].list().empty() ? size : along("stride"), along("dilation"), along("padding"),
          along("padding")};
}

Operation conv2d(const AtenNode& n) {
  expect(!n["stride"].list().empty());
  Operation operation =
      n.t.convolve(n.self(), n.tensor("weight"), n.tensor("bias"), sliding(n, 0), sliding(n, 1), true, false);
  expect(operation.as<Convolve>()->groups == n.integer(n["groups"]));
  return operation;
}

Operation max_pool2d(const AtenNode& n) {
  const Shape size = n.integers("kernel_size");
  expect(size.size() == 2 && !n["ceil_mode"].boolean() && n.t.float_shape(n.self()).size() == 4);
  return n.t.pool(fast::Pooling::kMaximum, n.self(), sliding(n, 0, size[0]), sliding(n, 1, size[1]), true);
}

Operation adaptive_avg_pool2d(const AtenNode& n) {
  expect(n.integers("output_size") == Shape{1, 1} && n.self_shape().size() == 4);
  return n.t.reduce(Reduction::kMean, n.self(), {2, 3}, true);
}

Operation softmax(const AtenNode& n) {
  expect(n["dtype"].is_none() && n.axis("dim") + 1 == n.self_shape().size());
  return n.t.softmax(n.self(), 1);
}

Operation row_norm(const AtenNode& n, Normalize::Kind kind) {
  const Shape from = n.self_shape();
  const Shape sizes = n.integers("normalized_shape");
  expect(!sizes.empty() && sizes.size() <= from.size() && std::equal(sizes.rbegin(), sizes.rend(), from.rbegin()));
  const ValueId gamma = n.tensor("weight");
  const ValueId beta = kind == Normalize::Kind::kLayer ? n.tensor("bias") : kNoValue;
  for (const ValueId id : {gamma, beta}) expect(id == kNoValue || n.t.shape(id) == sizes);
  const double epsilon = n["eps"].is_none() ? FLT_EPSILON : n.real(n["eps"]);
  return n.t.normalize({kind, epsilon, element_count(sizes)}, {n.self(), gamma, beta});
}

// `own_statistics` names the argument that says whether they are taken from the input.
Operation channel_norm(const AtenNode& n, const char* own_statistics) {
  const Shape from = n.self_shape();
  expect(from.size() >= 3 && n.node.writes.empty());
  std::vector<ValueId> operands{n.self(), n.tensor("weight"), n.tensor("bias"), n.tensor("running_mean"),
                                n.tensor("running_var")};
  if (!n[own_statistics].boolean())
    return n.t.normalize({Normalize::Kind::kBatch, n.real(n["eps"]), from[1]}, operands);
  expect(n.node.op == "aten.instance_norm.default" && operands[3] == kNoValue && operands[4] == kNoValue);
  expect(product(from, 2, from.size()) > 1);
  operands.resize(3);
  return n.t.normalize({Normalize::Kind::kInstancePlanar, n.real(n["eps"]), from[1]}, operands);
}

AtenReading unary(Unary function, fast::Clamp clamp = {}) {
  return [=](const AtenNode& n) { return n.t.map(n.self(), function, clamp); };
}

AtenReading binary(Binary operation) {
  return [=](const AtenNode& n) {
    expect(n.real(n.node.attributes.get_or("alpha", 1)) == 1);
    return n.t.combine(operation, n.self(), n.tensor_or_number(n["other"]));
  };
}

AtenReading reduction(Reduction kind) {
  return [=](const AtenNode& n) {
    expect(n["dtype"].is_none());
    return n.t.reduce(kind, n.self(), n.integers("dim"), n["keepdim"].boolean());
  };
}

AtenReading matrix_product(const char* right, std::size_t rank) {
  return [=](const AtenNode& n) {
    Operation operation = n.t.matrix_product(n.self(), n.tensor(right), false, false);
    const Shape other = n.t.shape(n.tensor(right));
    expect(rank == 0 ||
           (n.self_shape().size() == rank && other.size() == rank && (rank == 2 || n.self_shape()[0] == other[0])));
    return operation;
  };
}

}  // namespace

AtenReadings aten_arithmetic() {
  return {
      {"aten.abs.default", unary(Unary::kAbs)},
      {"aten.exp.default", unary(Unary::kExp)},
      {"aten.log.default", unary(Unary::kLog)},
      {"aten.sin.default", unary(Unary::kSin)},
      {"aten.cos.default", unary(Unary::kCos)},
      {"aten.floor.default", unary(Unary::kFloor)},
      {"aten.round.default", unary(Unary::kRound)},
      {"aten.pow.Tensor_Scalar", power},
      {"aten.hardswish.default", unary(Unary::kHardSwish)},
      {"aten.neg.default", unary(Unary::kNegate)},
      {"aten.reciprocal.default", unary(Unary::kReciprocal)},
      {"aten.rsqrt.default", unary(Unary::kRsqrt)},
      {"aten.sigmoid.default", unary(Unary::kLogistic)},
      {"aten.silu.default", unary(Unary::kSilu)},
      {"aten.sqrt.default", unary(Unary::kSqrt)},
      {"aten.square.default", unary(Unary::kSquare)},
      {"aten.tanh.default", unary(Unary::kTanh)},
      {"aten.relu.default", unary(Unary::kIdentity, {0, fast::kInfinity})},
      {"aten.relu6.default", unary(Unary::kIdentity, {0, 6})},
      {"aten.hardtanh.default", hardtanh},
      {"aten.gelu.default", gelu},
      {"aten.add.Tensor", binary(Binary::kAdd)},
      {"aten.add.Scalar", binary(Binary::kAdd)},
      {"aten.sub.Tensor", binary(Binary::kSubtract)},
      {"aten.sub.Scalar", binary(Binary::kSubtract)},
      {"aten.mul.Tensor", binary(Binary::kMultiply)},
      {"aten.mul.Scalar", binary(Binary::kMultiply)},
      {"aten.div.Tensor", binary(Binary::kDivide)},
      {"aten.div.Scalar", binary(Binary::kDivide)},
      {"aten.maximum.default", binary(Binary::kMaximum)},
      {"aten.minimum.default", binary(Binary::kMinimum)},
      {"aten.sum.dim_IntList", reduction(Reduction::kSum)},
      {"aten.mean.dim", reduction(Reduction::kMean)},
      {"aten.softmax.int", softmax},
      {"aten.layer_norm.default", [](const AtenNode& n) { return row_norm(n, Normalize::Kind::kLayer); }},
      {"aten.rms_norm.default", [](const AtenNode& n) { return row_norm(n, Normalize::Kind::kRootMeanSquare); }},
      {"aten.instance_norm.default", [](const AtenNode& n) { return channel_norm(n, "use_input_stats"); }},
      {"aten.batch_norm.default", [](const AtenNode& n) { return channel_norm(n, "training"); }},
      {"aten.linear.default", linear},
      {"aten.matmul.default", matrix_product("other", 0)},
      {"aten.mm.default", matrix_product("mat2", 2)},
      {"aten.bmm.default", matrix_product("mat2", 3)},
      {"aten.scaled_dot_product_attention.default", attention},
      {"aten.conv2d.default", conv2d},
      {"aten.max_pool2d.default", max_pool2d},
      {"aten.adaptive_avg_pool2d.default", adaptive_avg_pool2d},
  };
}

}  // namespace circlet::plan
