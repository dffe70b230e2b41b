// Operators that read at positions which come from data.
#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/indexing.h"
#include "kernels/reference/aten/lanes.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

Tensor read(const Tensor& x, const Selection& selection) {
  return taken(x, selection.positions, selection.shape, selection.run);
}

Tensor index_select(const Arguments& args) {
  const Tensor x = with_rank(args.self(), 1);
  const std::size_t axis = args.axis("dim", x.rank());
  const Tensor result =
      taken_along(x, axis, checked_indices(args.tensor("index"), "index", axis, x.shape()[axis], Negative::Refused));
  return args.self().rank() == 0 ? reshaped(result, {}) : result;
}

Tensor embedding(const Arguments& args) {
  const Tensor table = args.tensor("weight"), indices = args.tensor("indices");
  require_rank(table, 1, SIZE_MAX, "weight");
  const Tensor rows =
      taken_along(table, 0, checked_indices(indices, "indices", 0, table.shape()[0], Negative::Refused));
  return reshaped(rows, joined(indices.shape(), part_of(table.shape(), 1, table.rank())));
}

Tensor take(const Tensor& x, const Tensor& index) {
  return taken(x, checked_indices(index, "index", 0, x.size(), Negative::FromEnd), index.shape());
}

Tensor take_along_dim(const Arguments& args) {
  const Tensor x = args.self(), index = args.tensor("indices");
  if (!args.has("dim")) return take(x, reshaped(index, {index.size()}));
  require_rank(index, x.rank(), x.rank(), "indices");
  if (x.rank() == 0) return take(x, index);
  const std::size_t axis = args.axis("dim", x.rank());
  const auto widened_to = [&](const Tensor& own, Shape other) {
    other[axis] = 1;
    return expanded(own, broadcast_shapes(own.shape(), other));
  };
  const Tensor whole = widened_to(x, index.shape());
  return read(whole, gather_selection(whole, axis, widened_to(index, x.shape()), Negative::FromEnd));
}

Tensor masked_select(const Arguments& args) {
  const Shape shape = joined({1}, broadcast_shapes(args.self().shape(), args.tensor("mask").shape()));
  return read(expanded(args.self(), shape), advanced_selection(shape, {expanded(args.tensor("mask"), shape)}));
}

Tensors nonzero_by_axis(const Arguments& args) {
  const Tensor coordinates = nonzero(with_rank(args.self(), 1));
  Tensors result;
  for (std::int64_t axis = 0; axis < coordinates.shape()[1]; ++axis) result.push_back(selected(coordinates, 1, axis));
  return result;
}

Tensor one_hot(const Arguments& args) {
  const Tensor x = args.self();
  std::int64_t classes = args.integer("num_classes");
  if (classes == -1) {
    for (const std::int64_t value : x.to_integers()) classes = std::max(classes, plus(value, 1));
  }
  const std::vector<std::int64_t> hot = checked_indices(x, "self", x.rank(), classes, Negative::Refused);
  Tensor result = Tensor::zeros(DType::Int64, joined(x.shape(), {classes}));
  for (std::int64_t i = 0; i < x.size(); ++i) result.set_integer(i * classes + hot[i], 1);
  return result;
}

// What PyTorch returns for its backward pass: each index's bag, each bag's size, and for a maximum the rows that won.
struct BagFacts {
  Tensor bags, sizes, winners;

  // Each in the shape that the export declares, which for some modes is empty.
  Tensors as_declared(const Arguments& args) const {
    Tensors results;
    for (std::size_t slot = 1; slot < std::min<std::size_t>(args.call().node().outputs.size(), 4); ++slot) {
      const TensorType& type = args.call().output_value(slot).type;
      const Tensor& fact = slot == 1 ? bags : type.shape.size() == 2 ? winners : sizes;
      const bool is_cut = type.shape.size() == 1 && type.shape[0] != kDynamic;
      results.push_back(
          converted(is_cut ? padded(fact, {0}, {type.shape[0] - fact.size()}, Scalar::integer(0)) : fact, type.dtype));
    }
    return results;
  }
};

Tensors embedding_bag(const Arguments& args) {
  enum Mode { kSum, kMean, kMax };
  Tensor rows = embedding(args);
  require_rank(rows, 2, 2, "the embedded indices");
  if (args.has("per_sample_weights")) rows = multiply(rows, along_axis(args.tensor("per_sample_weights"), 0, 2));
  const std::vector<std::int64_t> indices = args.tensor("indices").to_integers();
  Shape edges = checked_indices(args.tensor("offsets"), "offsets", 0, std::ssize(indices) + 1, Negative::Refused);
  if (!args.flag("include_last_offset") || edges.empty()) edges.push_back(std::ssize(indices));
  std::int64_t padding = args.integer_or("padding_idx", -1);
  if (padding < 0 && args.has("padding_idx") && args.is_overload(".padding_idx")) padding += args.self().shape()[0];

  const std::int64_t mode = args.integer("mode");
  Tensors results{Tensor::wide(rows.dtype(), {std::ssize(edges) - 1, rows.shape()[1]})};
  BagFacts facts{Tensor::zeros(DType::Int64, {std::ssize(indices)}),
                 Tensor::zeros(DType::Int64, {std::ssize(edges) - 1}), Tensor::zeros(DType::Int64, results[0].shape())};
  for (std::int64_t bag = 0; bag + 1 < std::ssize(edges); ++bag) {
    if (edges[bag] > edges[bag + 1]) fail(ErrorKind::Undefined, "offsets[{}] is less than the one before it", bag + 1);
    std::vector<std::int64_t> members;
    for (std::int64_t i = edges[bag]; i < edges[bag + 1]; ++i) {
      facts.bags.set_integer(i, bag);
      if (indices[i] != padding) members.push_back(i);
    }
    if (members.empty()) continue;
    const Lanes lanes(converted(taken_along(rows, 0, members), floating_type(rows.dtype())), {0});
    if (mode != kSum) facts.sizes.set_integer(bag, lanes.length);
    selected(facts.winners, 0, bag).assign(reduce_lanes<double>(lanes, DType::Int64, [&](auto values) {
      return indices[members[std::max_element(values.begin(), values.end()) - values.begin()]];
    }));
    selected(results[0], 0, bag).assign(reduce_lanes<double>(lanes, DType::Float64, [=](auto values) {
      return mode == kMax    ? *std::max_element(values.begin(), values.end())
             : mode == kMean ? mean_of(values)
                             : sum_of(values);
    }));
    args.note_terms(std::max(args.call().terms(), lanes.length));
  }
  for (const Tensor& fact : facts.as_declared(args)) results.push_back(fact);
  return results;
}

// Indices that the mask rules out may lie anywhere.
Tensor masked_index(const Arguments& args) {
  const Tensor x = args.self();
  Tensors indices = args.tensors("indices");
  require_rank(x, indices.size(), SIZE_MAX, "self");
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    if (!indices[axis].defined()) continue;
    indices[axis] = map_same(indices[axis], [size = x.shape()[axis]](auto index) {
      return std::max<decltype(index)>(std::min<decltype(index)>(index, size - 1), -size);
    });
  }
  return where(args.tensor("mask"), read(x, advanced_selection(x.shape(), indices)),
               converted(args.tensor("fill"), x.dtype()));
}

}  // namespace

void add_gathers(Registry& registry) {
  constexpr Numerics kMoves = Numerics::Moves;
  registry.add("index _unsafe_index", kMoves, [](const Arguments& args) {
    return read(args.self(), advanced_selection(args.self().shape(), args.tensors("indices")));
  });
  registry.add("gather", kMoves, [](const Arguments& args) {
    const Tensor x = args.self();
    return read(x, gather_selection(x, args.axis("dim", x.rank()), args.tensor("index"), Negative::Refused));
  });
  registry.add("index_select", kMoves, index_select);
  registry.add("embedding", kMoves, embedding);
  registry.add("take", kMoves, [](const Arguments& args) { return take(args.self(), args.tensor("index")); });
  registry.add("take_along_dim", kMoves, take_along_dim);
  registry.add("masked_select", kMoves, masked_select);
  registry.add("nonzero argwhere", {Numerics::Steps, Form::Locates},
               [](const Arguments& args) { return nonzero(args.self()); });
  registry.add("nonzero_numpy where.default", {Numerics::Steps, Form::Locates}, nonzero_by_axis);
  registry.add("nonzero_static", Numerics::Steps, [](const Arguments& args) {
    const Tensor found = nonzero(args.self());
    return padded(found, {0, 0}, {args.integer("size") - found.shape()[0], 0}, args.scalar("fill_value"));
  });
  registry.add("one_hot", Traits(Numerics::Exact, Form::Other).within(0, 1), one_hot);
  registry.add("embedding_bag _embedding_bag _embedding_bag_forward_only", Numerics::Sums, embedding_bag);
  registry.add("_unsafe_masked_index", Numerics::Exact, masked_index);
}

}  // namespace circlet::aten
