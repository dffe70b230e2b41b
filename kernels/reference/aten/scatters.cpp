// Operators that write at positions which come from data. Where several values go to one place, the last stays.
#include "kernels/reference/aten/arithmetic.h"
#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/indexing.h"
#include "kernels/reference/aten/lanes.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

enum class Merge { Replace, Sum, Product, Mean, Largest, Smallest };

Merge merge_named(const std::string& name) {
  if (name.empty()) return Merge::Replace;
  if (name == "sum" || name == "add") return Merge::Sum;
  if (name == "prod" || name == "multiply") return Merge::Product;
  if (name == "mean") return Merge::Mean;
  require(name == "amax" || name == "amin", "'{}' is no reduction", printable(name));
  return name == "amax" ? Merge::Largest : Merge::Smallest;
}

template <typename T>
T merged(Merge merge, T old, T added) {
  switch (merge) {
    case Merge::Replace:
      return added;
    case Merge::Product:
      return times(old, added);
    case Merge::Largest:
      return larger(old, added);
    case Merge::Smallest:
      return smaller(old, added);
    default:
      return plus(old, added);
  }
}

double mean(double sum, std::int64_t count) { return sum / static_cast<double>(count); }
std::int64_t mean(std::int64_t sum, std::int64_t count) { return floor_quotient(sum, count); }

// A copy of `self` with `values`, which broadcast to the selection, merged in.
Tensor written(const Arguments& args, const Selection& selection, const Tensor& values, Merge merge) {
  const DType dtype = args.self().dtype();
  Tensor result = workspace(dtype, args.self().shape());
  result.assign(args.self());
  const Tensor source = computable(expanded(converted(values, dtype), selection.shape));
  const bool include_self = !args.has("include_self") || args.flag("include_self");
  std::vector<std::int64_t> counts(merge == Merge::Replace ? 0 : result.size(), include_self ? 1 : 0);
  const auto write = [&]<typename T>(std::span<T> to) {
    const T* from = source.values<T>().data();
    for (const std::int64_t position : selection.positions) {
      for (std::int64_t i = position; i < position + selection.run; ++i, ++from) {
        to[i] = counts.empty() || counts[i]++ == 0 ? *from : merged(merge, to[i], *from);
      }
    }
    for (std::size_t i = 0; merge == Merge::Mean && i < to.size(); ++i)
      to[i] = mean(to[i], std::max<std::int64_t>(counts[i], 1));
  };
  is_floating(dtype) ? write(result.mutable_values<double>()) : write(result.mutable_values<std::int64_t>());
  if (!counts.empty()) args.note_terms(*std::max_element(counts.begin(), counts.end()));
  return finished(result, dtype);
}

Tensor scatter(const Arguments& args, Merge merge) {
  const Tensor index = args.tensor("index");
  const Selection selection =
      gather_selection(args.self(), args.axis("dim", args.self().rank()), index, Negative::Refused);
  if (index.size() == 0) return args.self();
  if (args.has("value")) return written(args, selection, args.tensor("value"), merge);
  Tensor source = with_rank(args.tensor("src"), 1);
  const Shape used = with_rank(index, 1).shape();
  for (std::size_t axis = 0; axis < used.size(); ++axis) source = narrowed(source, axis, 0, used[axis]);
  return written(args, selection, reshaped(source, index.shape()), merge);
}

Tensor index_put(const Arguments& args) {
  const Selection selection = advanced_selection(args.self().shape(), args.tensors("indices"));
  Tensor values = args.tensor("values");
  while (values.rank() > selection.shape.size() && values.shape()[0] == 1) values = selected(values, 0, 0);
  return written(args, selection, values, args.flag("accumulate") ? Merge::Sum : Merge::Replace);
}

// Writes whole slices along `dim`.
Tensor index_write(const Arguments& args, const Tensor& values, Merge merge, Negative negative) {
  const Shape shape = with_rank(args.self(), 1).shape();
  const std::size_t axis = args.axis("dim", shape.size());
  const std::vector<std::int64_t> index = checked_indices(args.tensor("index"), "index", axis, shape[axis], negative);
  Tensors indices(axis + 1);
  indices[axis] = Tensor::of_integers(DType::Int64, {std::ssize(index)}, index);
  return written(args, advanced_selection(shape, indices), values, merge);
}

Tensor masked_scatter(const Arguments& args) {
  const Shape shape = broadcast_shapes(args.self().shape(), args.tensor("mask").shape());
  const Tensor mask = expanded(args.tensor("mask"), shape).cast(DType::Bool),
               source = args.tensor("source").contiguous();
  Tensor result = writable_copy(expanded(args.self(), shape));
  for (std::int64_t i = 0, used = 0; i < mask.size(); ++i) {
    if (mask.integer(i) == 0) continue;
    if (used == source.size()) fail(ErrorKind::Undefined, "the mask picks more than the source's {} elements", used);
    result.set(i, source.at(used++));
  }
  return result;
}

Tensor put(const Arguments& args) {
  const Tensor index = args.tensor("index");
  const Selection selection{index.shape(), checked_indices(index, "index", 0, args.self().size(), Negative::FromEnd)};
  return written(args, selection, reshaped(args.tensor("source"), index.shape()),
                 args.flag("accumulate") ? Merge::Sum : Merge::Replace);
}

// Shortens the rows that are looked up and too long.
Tensor embedding_renorm(const Arguments& args) {
  require_rank(args.self(), 2, 2, "self");
  const Shape rows = checked_indices(args.tensor("indices"), "indices", 0, args.self().shape()[0], Negative::FromEnd);
  const Tensor table = args.self(), result = writable_copy(table);
  args.note_terms(table.shape()[1]);
  for (const std::int64_t row : rows) {
    const double length = norm_of(selected(table, 0, row).to_reals(), args.exact_real("norm_type"), table.dtype());
    const double factor = length > args.real("max_norm") ? args.real("max_norm") / (length + 1e-7) : 1;
    selected(result, 0, row).assign(map_real(selected(table, 0, row), [=](double value) { return value * factor; }));
  }
  return result;
}

// With `wrap`, a tall matrix starts a new diagonal after each square and one more row.
Tensor fill_diagonal(const Arguments& args) {
  const Tensor x = args.self();
  require_rank(x, 2, SIZE_MAX, "self");
  std::int64_t step = 0;
  for (const std::int64_t stride : row_major_strides(x.shape())) step += stride;
  const std::int64_t shortest = *std::min_element(x.shape().begin(), x.shape().end());
  const std::int64_t count = args.flag("wrap") ? (x.size() + step - 1) / step : shortest;
  return written(args, {{count}, offsets_of({count}, {step})}, args.tensor("fill_value"), Merge::Replace);
}

}  // namespace

void add_scatters(Registry& registry) {
  constexpr auto replaces = [](const Node& node) {
    return node.attributes.get_or("accumulate", false) == Attribute(false);
  };
  registry.add("scatter", Traits(Numerics::Moves, Form::Moves).leaving(Open::RepeatedIndices),
               [](const Arguments& args) { return scatter(args, Merge::Replace); });
  registry.add("scatter.reduce scatter.value_reduce scatter_reduce", Numerics::Sums,
               [](const Arguments& args) { return scatter(args, merge_named(args.text("reduce"))); });
  registry.add("scatter_add", Numerics::Sums, [](const Arguments& args) { return scatter(args, Merge::Sum); });
  registry.add("index_put _unsafe_index_put",
               Traits(Numerics::Sums, Form::Moves).leaving(Open::RepeatedIndices).only_if(replaces), index_put);
  registry.add("index_add", Numerics::Sums, [](const Arguments& args) {
    const Term source = scaled(args.term("source"), args.term("alpha"), args.self().dtype());
    return index_write(args, source.tensor, Merge::Sum, Negative::Refused);
  });
  registry.add("index_reduce", Numerics::Sums, [](const Arguments& args) {
    return index_write(args, args.tensor("source"), merge_named(args.text("reduce")), Negative::Refused);
  });
  registry.add("index_copy", Traits(Numerics::Moves, Form::Moves).leaving(Open::RepeatedIndices),
               [](const Arguments& args) {
                 return index_write(args, args.tensor("source"), Merge::Replace, Negative::Refused);
               });
  registry.add("index_fill", Numerics::Moves, [](const Arguments& args) {
    return index_write(args, args.tensor("value"), Merge::Replace, Negative::FromEnd);
  });
  registry.add("masked_scatter", Numerics::Moves, masked_scatter);
  registry.add("put", Traits(Numerics::Sums, Form::Moves).leaving(Open::RepeatedIndices).only_if(replaces), put);
  registry.add("embedding_renorm", Numerics::Sums, embedding_renorm);
  registry.add("fill_diagonal", Numerics::Exact, fill_diagonal);
}

}  // namespace circlet::aten
