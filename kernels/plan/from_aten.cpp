// ATen's operators as operations. An in-place operator is read as its functional twin.

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>

#include "kernels/plan/layout.h"
#include "kernels/plan/translation.h"
#include "runtime/ir/aten_signature.h"

namespace circlet::plan {
namespace {

using fast::Binary;
using fast::Reduction;
using fast::Unary;

class AtenNode {
 public:
  explicit AtenNode(Translation& translation) : t(translation), node(translation.node()) {}

  const Attribute& operator[](const char* name) const { return node.attributes.at(name); }

  ValueId tensor(const Attribute& argument) const {
    if (argument.is_none()) return kNoValue;
    const ValueId id = node.inputs.at(argument.operand().slot);
    expect(!t.program().graph().value(id).aten.is_number);
    return id;
  }
  ValueId tensor(const char* name) const { return tensor((*this)[name]); }
  // The first argument, whatever its name.
  ValueId self() const { return tensor(node.attributes.begin()->second); }
  Shape self_shape() const { return t.shape(self()); }
  std::size_t axis(const char* name) const { return t.axis(integer((*this)[name]), self_shape().size()); }

  // A number may be a size that is known only for these inputs.
  std::int64_t integer(const Attribute& argument) const {
    return argument.is<Operand>() ? number(argument).integer(0) : argument.integer();
  }
  double real(const Attribute& argument) const {
    return argument.is<Operand>() ? number(argument).real(0) : argument.real();
  }
  Shape integers(const char* name) const {
    Shape values;
    for (const Attribute& entry : (*this)[name].list()) values.push_back(integer(entry));
    return values;
  }

  ValueId tensor_or_number(const Attribute& argument) const {
    if (argument.is<Operand>() && !t.program().graph().value(node.inputs.at(argument.operand().slot)).aten.is_number) {
      return tensor(argument);
    }
    // Rounding to float32 must not cost more than its last bit.
    const double value = real(argument);
    expect(value == 0 || std::isinf(value) || std::isnormal(static_cast<float>(value)));
    return t.constant(Tensor::of_reals(DType::Float32, {}, {value}));
  }

  Translation& t;
  const Node& node;

 private:
  const Tensor& number(const Attribute& argument) const {
    const Tensor& known = t.content(node.inputs.at(argument.operand().slot));
    expect(known.rank() == 0);
    return known;
  }
};

Operation identity(const AtenNode& n) { return n.t.reshape(n.self(), n.self_shape()); }

Operation dropout(const AtenNode& n) {
  expect(!n["train"].boolean() && n["p"].real() >= 0 && n["p"].real() <= 1);
  return identity(n);
}

Operation flatten(const AtenNode& n) {
  Shape sizes = n.self_shape();
  const auto first = static_cast<std::ptrdiff_t>(n.axis("start_dim"));
  const auto last = static_cast<std::ptrdiff_t>(n.axis("end_dim"));
  expect(first <= last);
  *sizes.erase(sizes.begin() + first, sizes.begin() + last) = -1;
  return n.t.reshape(n.self(), sizes);
}

Operation unsqueeze(const AtenNode& n) {
  Shape sizes = n.self_shape();
  sizes.insert(sizes.begin() + static_cast<std::ptrdiff_t>(n.t.axis(n.integer(n["dim"]), sizes.size() + 1)), 1);
  return n.t.reshape(n.self(), sizes);
}

Operation squeeze(const AtenNode& n) {
  Shape sizes = n.self_shape();
  if (sizes[n.axis("dim")] == 1) sizes.erase(sizes.begin() + static_cast<std::ptrdiff_t>(n.axis("dim")));
  return n.t.reshape(n.self(), sizes);
}

Operation transpose(const AtenNode& n) {
  Shape order = identity_order(n.self_shape().size());
  std::swap(order[n.axis("dim0")], order[n.axis("dim1")]);
  return n.t.permute(n.self(), order);
}

Operation expand(const AtenNode& n) {
  const Shape from = n.self_shape();
  Shape sizes = n.integers("size");
  expect(sizes.size() >= from.size());
  for (std::size_t i = 0; i < from.size(); ++i) {
    std::int64_t& size = sizes[sizes.size() - from.size() + i];
    if (size == -1) size = from[i];
  }
  return n.t.broadcast(n.self(), sizes);
}

Operation slice(const AtenNode& n) {
  const std::int64_t size = n.self_shape()[n.axis("dim")];
  const auto position = [&](const char* name, std::int64_t fallback) {
    const std::int64_t given = n[name].is_none() ? fallback : n.integer(n[name]);
    return std::clamp<std::int64_t>(given < 0 ? given + size : given, 0, size);
  };
  const std::int64_t start = position("start", 0);
  const std::int64_t end = position("end", size);
  const std::int64_t step = n.integer(n["step"]);
  expect(step > 0 && end > start);
  return n.t.slice_axis(n.self(), n.axis("dim"), start, step, (end - start - 1) / step + 1);
}

Operation select(const AtenNode& n) {
  const std::size_t axis = n.axis("dim");
  const std::int64_t index = n.integer(n["index"]);
  Operation operation = n.t.slice_axis(n.self(), axis, index < 0 ? index + n.self_shape()[axis] : index, 1, 1);
  operation.type.shape.erase(operation.type.shape.begin() + static_cast<std::ptrdiff_t>(axis));
  return operation;
}

Operation index_select(const AtenNode& n) {
  expect(n.t.shape(n.tensor("index")).size() == 1);
  return n.t.gather(n.self(), n.axis("dim"), n.tensor("index"), false);
}

Operation gather(const AtenNode& n) {
  const TensorType& from = n.t.type(n.self());
  const TensorType& picks = n.t.type(n.tensor("index"));
  const std::size_t axis = n.axis("dim");
  expect(byte_width(from.dtype) == 4 && picks.dtype == DType::Int64 && picks.shape.size() == from.shape.size());
  for (std::size_t i = 0; i < from.shape.size(); ++i) expect(i == axis || picks.shape[i] <= from.shape[i]);
  return {GatherElements{axis}, {n.self(), n.tensor("index")}, {from.dtype, picks.shape}};
}

Operation embedding(const AtenNode& n) {
  expect(n.self_shape().size() == 2);
  return n.t.gather(n.self(), 0, n.tensor("indices"), false);
}

// With a single index tensor.
Operation index(const AtenNode& n) {
  const Attribute::List& indices = n["indices"].list();
  const auto given = [](const Attribute& entry) { return !entry.is_none(); };
  expect(indices.size() <= n.self_shape().size() && std::count_if(indices.begin(), indices.end(), given) == 1);
  const auto found = std::find_if(indices.begin(), indices.end(), given);
  return n.t.gather(n.self(), static_cast<std::size_t>(found - indices.begin()), n.tensor(*found), true);
}

Operation cat(const AtenNode& n) {
  std::vector<ValueId> pieces;
  for (const Attribute& piece : n["tensors"].list()) pieces.push_back(n.tensor(piece));
  return n.t.concatenate(pieces, n.integer(n["dim"]));
}

Operation gelu(const AtenNode& n) {
  const std::string& form = n["approximate"].string();
  expect(form == "none" || form == "tanh");
  return n.t.map(n.self(), form == "tanh" ? Unary::kGeluTanh : Unary::kGelu);
}

Operation hardtanh(const AtenNode& n) {
  return n.t.map(n.self(), Unary::kIdentity,
                 {static_cast<float>(n.real(n["min_val"])), static_cast<float>(n.real(n["max_val"]))});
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

using Reading = std::function<Operation(const AtenNode&)>;

Reading unary(Unary function, fast::Clamp clamp = {}) {
  return [=](const AtenNode& n) { return n.t.map(n.self(), function, clamp); };
}

Reading binary(Binary operation) {
  return [=](const AtenNode& n) {
    expect(n.real(n.node.attributes.get_or("alpha", 1)) == 1);
    return n.t.combine(operation, n.self(), n.tensor_or_number(n["other"]));
  };
}

Reading reduction(Reduction kind) {
  return [=](const AtenNode& n) {
    expect(n["dtype"].is_none());
    return n.t.reduce(kind, n.self(), n.integers("dim"), n["keepdim"].boolean());
  };
}

Reading reshape(const char* sizes) {
  return [=](const AtenNode& n) { return n.t.reshape(n.self(), n.integers(sizes)); };
}

Reading matrix_product(const char* right, std::size_t rank) {
  return [=](const AtenNode& n) {
    Operation operation = n.t.matrix_product(n.self(), n.tensor(right), false, false);
    const Shape other = n.t.shape(n.tensor(right));
    expect(rank == 0 ||
           (n.self_shape().size() == rank && other.size() == rank && (rank == 2 || n.self_shape()[0] == other[0])));
    return operation;
  };
}

const std::map<std::string, Reading, std::less<>>& readings() {
  static const std::map<std::string, Reading, std::less<>> all{
      {"aten.alias.default", identity},
      {"aten.clone.default", identity},
      {"aten.contiguous.default", identity},
      {"aten.detach.default", identity},
      {"aten.dropout.default", dropout},
      {"aten.view.default", reshape("size")},
      {"aten._unsafe_view.default", reshape("size")},
      {"aten.reshape.default", reshape("shape")},
      {"aten.flatten.using_ints", flatten},
      {"aten.unsqueeze.default", unsqueeze},
      {"aten.squeeze.dim", squeeze},
      {"aten.permute.default", [](const AtenNode& n) { return n.t.permute(n.self(), n.integers("dims")); }},
      {"aten.transpose.int", transpose},
      {"aten.expand.default", expand},
      {"aten.expand_copy.default", expand},
      {"aten.broadcast_to.default", expand},
      {"aten.expand_as.default",
       [](const AtenNode& n) { return n.t.broadcast(n.self(), n.t.shape(n.tensor("other"))); }},
      {"aten.repeat.default", [](const AtenNode& n) { return n.t.tile(n.self(), n.integers("repeats")); }},
      {"aten.slice.Tensor", slice},
      {"aten.select.int", select},
      {"aten.index_select.default", index_select},
      {"aten.gather.default", gather},
      {"aten.embedding.default", embedding},
      {"aten.index.Tensor", index},
      {"aten.cat.default", cat},
      {"aten.abs.default", unary(Unary::kAbs)},
      {"aten.exp.default", unary(Unary::kExp)},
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
  return all;
}

}  // namespace

std::vector<Operation> from_aten(Translation& translation) {
  const AtenNode n(translation);
  const auto found = readings().find(n.node.writes.empty() ? n.node.op : functional_twin(n.node.op).value_or(""));
  expect(found != readings().end() && n.node.attributes.size() > 0);
  Operation operation = found->second(n);
  expect(n.node.writes.empty() || operation.type == translation.type(n.self()));
  return {std::move(operation)};
}

}  // namespace circlet::plan
