// ONNX's operators as operations. Each node has passed its shape rule, which gives the sizes of its result.

#include <algorithm>
#include <cfloat>
#include <map>

#include "kernels/plan/layout.h"
#include "kernels/plan/translation.h"
#include "runtime/ir/onnx_node.h"

namespace circlet::plan {
namespace {

using fast::Binary;
using fast::Reduction;
using fast::Unary;

class OnnxNode {
 public:
  explicit OnnxNode(Translation& translation) : t(translation), node(translation.node()) {}

  ValueId operator[](std::size_t slot) const { return slot < node.inputs.size() ? node.inputs[slot] : kNoValue; }
  Shape shape(std::size_t slot = 0) const { return t.shape((*this)[slot]); }
  Attribute get(const char* name, Attribute fallback) const {
    return node.attributes.get_or(name, std::move(fallback));
  }
  std::size_t axis(int fallback) const { return t.axis(get("axis", fallback).integer(), shape().size()); }
  double epsilon() const { return get("epsilon", double{1e-5F}).real(); }

  // An attribute in older opsets, and an operand in newer ones.
  Shape integers(std::size_t slot, const char* name, const Shape& fallback = {}) const {
    return (*this)[slot] == kNoValue ? get(name, fallback).integers() : t.content((*this)[slot]).to_integers();
  }

  Translation& t;
  const Node& node;
};

Operation reshape(const OnnxNode& n) { return n.t.reshape(n[0], n.t.ruled_shape(0)); }

Operation transpose(const OnnxNode& n) {
  const Shape ascending = identity_order(n.shape().size());
  return n.t.permute(n[0], n.get("perm", Shape(ascending.rbegin(), ascending.rend())).integers());
}

Operation slice(const OnnxNode& n) {
  const Shape from = n.shape(), given = n.integers(1, "starts");
  const Shape axes = n.integers(3, "axes", identity_order(given.size())),
              strides = n.integers(4, "steps", Shape(given.size(), 1));
  Shape starts(from.size(), 0), steps(from.size(), 1);
  for (std::size_t i = 0; i < given.size(); ++i) {
    const std::size_t axis = n.t.axis(axes.at(i), from.size());
    expect(strides.at(i) > 0);
    starts[axis] = std::max<std::int64_t>(given[i] < 0 ? given[i] + from[axis] : given[i], 0);
    steps[axis] = std::min(strides[i], from[axis]);
  }
  return n.t.slice(n[0], starts, steps, n.t.ruled_shape(0));
}

std::vector<Operation> split(const OnnxNode& n) {
  std::vector<Operation> parts;
  std::int64_t start = 0;
  for (std::size_t slot = 0; slot < n.node.outputs.size(); ++slot) {
    const std::int64_t length = n.t.ruled_shape(slot)[n.axis(0)];
    parts.push_back(n.t.slice_axis(n[0], n.axis(0), std::exchange(start, start + length), 1, length));
  }
  return parts;
}

Operation clip(const OnnxNode& n) {
  const auto bound = [&](std::size_t slot, const char* name, double fallback) {
    return static_cast<float>(n[slot] == kNoValue ? n.get(name, fallback).real() : n.t.content(n[slot]).real(0));
  };
  return n.t.map(n[0], Unary::kIdentity, {bound(1, "min", -FLT_MAX), bound(2, "max", FLT_MAX)});
}

Operation power(const OnnxNode& n) {
  expect(n.t.program().scalar(n[1]) == 2);
  return n.t.map(n[0], Unary::kSquare);
}

// The kernel for weights takes them as [columns, depth].
ValueId transposed_weights(const OnnxNode& n) {
  const Tensor weights = n.t.content(n[1]).contiguous();
  const Shape& sizes = weights.shape();
  return n.t.constant(weights.view({sizes[1], sizes[0]}, {1, sizes[1]}, weights.offset()).contiguous());
}

Operation matrix_product(const OnnxNode& n) {
  if (n.shape(1).size() != 2 || !n.t.program().facts(n[1]).content.defined())
    return n.t.matrix_product(n[0], n[1], false, false);
  Operation operation = n.t.linear(n[0], transposed_weights(n), kNoValue);
  operation.type.shape = n.t.ruled_shape(0);
  return operation;
}

Operation gemm(const OnnxNode& n) {
  expect(n.get("alpha", 1).real() == 1 && n.get("beta", 1).real() == 1 && !n.get("transA", 0).boolean());
  return n.t.linear(n[0], n.get("transB", 0).boolean() ? n[1] : transposed_weights(n), n[2]);
}

Sliding sliding(const OnnxNode& n, std::size_t axis) {
  const std::string padding = n.get("auto_pad", "NOTSET").string();
  expect(n.t.float_shape(n[0]).size() == 4 && padding != "SAME_LOWER" && !n.get("ceil_mode", 0).boolean());
  const auto along = [&](const char* name, std::int64_t fallback, std::size_t entry) {
    return n.get(name, Shape(4, fallback)).integers().at(entry);
  };
  return {along("kernel_shape", 1, axis), along("strides", 1, axis),  along("dilations", 1, axis),
          along("pads", 0, axis),         along("pads", 0, axis + 2), padding == "SAME_UPPER"};
}

Operation average_pool(const OnnxNode& n) {
  const bool counts_padding = n.get("count_include_pad", 0).boolean();
  return n.t.pool(counts_padding ? fast::Pooling::kMeanWithZeros : fast::Pooling::kMeanOfInside, n[0], sliding(n, 0),
                  sliding(n, 1), true);
}

Operation global_average(const OnnxNode& n) {
  const Shape all = identity_order(n.shape().size());
  return n.t.reduce(Reduction::kMean, n[0], {all.begin() + 2, all.end()}, true);
}

Operation softmax(const OnnxNode& n) {
  expect(n.axis(onnx::opset_of(n.node) < 13 ? 1 : -1) + 1 == n.shape().size());
  return n.t.softmax(n[0], 1);
}

Operation row_norm(const OnnxNode& n, Normalize::Kind kind) {
  const Shape from = n.shape(), sizes(from.begin() + static_cast<std::ptrdiff_t>(n.axis(-1)), from.end());
  for (const std::size_t slot : {1, 2}) expect(n[slot] == kNoValue || n.shape(slot) == sizes);
  return n.t.normalize({kind, n.epsilon(), element_count(sizes)}, {n[0], n[1], n[2]});
}

Operation channel_norm(const OnnxNode& n, Normalize::Kind kind) {
  const Shape from = n.shape();
  expect(from.size() >= 3 && product(from, 2, from.size()) > 1 && !n.get("training_mode", 0).boolean());
  return n.t.normalize({kind, n.epsilon(), from[1]}, n.node.inputs);
}

using Reading = std::function<Operation(const OnnxNode&)>;

Reading unary(Unary function, fast::Clamp clamp = {}) {
  return [=](const OnnxNode& n) { return n.t.map(n[0], function, clamp); };
}

Reading binary(Binary operation) {
  return [=](const OnnxNode& n) {
    expect(n.node.inputs.size() == 2);
    return n.t.combine(operation, n[0], n[1]);
  };
}

Reading comparison(fast::Predicate predicate) {
  return [=](const OnnxNode& n) { return n.t.compare(predicate, n[0], n[1]); };
}

Reading reduction(Reduction kind) {
  return
      [=](const OnnxNode& n) { return n.t.reduce(kind, n[0], n.integers(1, "axes"), n.get("keepdims", 1).boolean()); };
}

const std::map<std::string, Reading, std::less<>>& readings() {
  using enum Normalize::Kind;
  static const std::map<std::string, Reading, std::less<>> all{
      {"Identity", reshape},
      {"Reshape", reshape},
      {"Flatten", reshape},
      {"Squeeze", reshape},
      {"Unsqueeze", reshape},
      {"Transpose", transpose},
      {"Expand", [](const OnnxNode& n) { return n.t.broadcast(n[0], n.t.ruled_shape(0)); }},
      {"Tile", [](const OnnxNode& n) { return n.t.tile(n[0], n.integers(1, "repeats")); }},
      {"Slice", slice},
      {"Gather", [](const OnnxNode& n) { return n.t.gather(n[0], n.axis(0), n[1], true); }},
      {"Concat", [](const OnnxNode& n) { return n.t.concatenate(n.node.inputs, n.get("axis", 0).integer()); }},
      {"Cast", [](const OnnxNode& n) { return n.t.convert(n[0], onnx::dtype_of_code(n.get("to", 0).integer())); }},
      {"Where", [](const OnnxNode& n) { return n.t.select(n[0], n[1], n[2]); }},
      {"Equal", comparison(fast::Predicate::kEqual)},
      {"Less", comparison(fast::Predicate::kLess)},
      {"Greater", comparison(fast::Predicate::kGreater)},
      {"Abs", unary(Unary::kAbs)},
      {"Exp", unary(Unary::kExp)},
      {"HardSwish", unary(Unary::kHardSwish)},
      {"Neg", unary(Unary::kNegate)},
      {"Reciprocal", unary(Unary::kReciprocal)},
      {"Sigmoid", unary(Unary::kLogistic)},
      {"Sqrt", unary(Unary::kSqrt)},
      {"Tanh", unary(Unary::kTanh)},
      {"Relu", unary(Unary::kIdentity, {0, fast::kInfinity})},
      {"Clip", clip},
      {"Pow", power},
      {"Gelu",
       [](const OnnxNode& n) {
         return n.t.map(n[0], n.get("approximate", "") == "tanh" ? Unary::kGeluTanh : Unary::kGelu);
       }},
      {"Add", binary(Binary::kAdd)},
      {"Sub", binary(Binary::kSubtract)},
      {"Mul", binary(Binary::kMultiply)},
      {"Div", binary(Binary::kDivide)},
      {"Max", binary(Binary::kMaximum)},
      {"Min", binary(Binary::kMinimum)},
      {"ReduceSum", reduction(Reduction::kSum)},
      {"ReduceMean", reduction(Reduction::kMean)},
      {"GlobalAveragePool", global_average},
      {"Softmax", softmax},
      {"LayerNormalization", [](const OnnxNode& n) { return row_norm(n, kLayer); }},
      {"RMSNormalization", [](const OnnxNode& n) { return row_norm(n, kRootMeanSquare); }},
      {"InstanceNormalization", [](const OnnxNode& n) { return channel_norm(n, kInstancePlanar); }},
      {"BatchNormalization", [](const OnnxNode& n) { return channel_norm(n, kBatch); }},
      {"MatMul", matrix_product},
      {"Gemm", gemm},
      {"Conv",
       [](const OnnxNode& n) { return n.t.convolve(n[0], n[1], n[2], sliding(n, 0), sliding(n, 1), true, false); }},
      {"MaxPool",
       [](const OnnxNode& n) { return n.t.pool(fast::Pooling::kMaximum, n[0], sliding(n, 0), sliding(n, 1), true); }},
      {"AveragePool", average_pool},
  };
  return all;
}

}  // namespace

std::vector<Operation> from_onnx(Translation& translation) {
  const OnnxNode n(translation);
  if (n.node.op == "Split") return split(n);
  const auto found = readings().find(n.node.op);
  expect(found != readings().end());
  return {found->second(n)};
}

}  // namespace circlet::plan
