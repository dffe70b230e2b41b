// ATen's operators that move elements, as operations.

#include <algorithm>

#include "kernels/plan/aten_node.h"
#include "kernels/plan/layout.h"

namespace circlet::plan {
namespace {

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

Operation cast(const AtenNode& n) {
  return n["dtype"].is_none() ? identity(n) : n.t.convert(n.self(), n["dtype"].dtype());
}

AtenReading reshape(const char* sizes) {
  return [=](const AtenNode& n) { return n.t.reshape(n.self(), n.integers(sizes)); };
}

}  // namespace

AtenReadings aten_movements() {
  return {
      {"aten.alias.default", identity},
      {"aten.clone.default", identity},
      {"aten.contiguous.default", identity},
      {"aten.detach.default", identity},
      {"aten.dropout.default", dropout},
      {"aten.to.dtype", cast},
      {"aten._to_copy.default", cast},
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
  };
}

}  // namespace circlet::plan
