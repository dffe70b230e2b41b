#include <algorithm>

#include "converter/expression/indexing.h"
#include "converter/lower/lowerings.h"
#include "runtime/ir/aten_strides.h"
#include "runtime/ir/size_expression.h"

namespace circlet::converter {
namespace {

// Writes `updates` at these row-major positions of `x`.
Expr put(Expr x, Expr at, Expr updates) {
  return reshape(scatter_slices(flatten(x), 0, flatten(at), flatten(cast(updates, x.dtype())), Combine::Replace),
                 x.sizes());
}

Expr diagonal_of(Expr x, std::int64_t offset, int row_axis, int column_axis) {
  Axes order = axis_range(0, x.rank());
  std::erase_if(order, [&](std::int64_t axis) { return axis == row_axis || axis == column_axis; });
  order.insert(order.end(), {row_axis, column_axis});
  const Size rows = x.size(row_axis), columns = x.size(column_axis);
  const Size first_row = larger(Size(0) - offset, 0), first_column = larger(offset, 0);
  const Size length = larger(smaller(rows - first_row, columns - first_column), 0);
  const Expr at = iota(x.builder(), length) * (columns + 1) + (first_row * columns + first_column);
  return gather(flatten(transpose(x, order), x.rank() - 2, x.rank()), -1, at);
}

Expr diagonal(Arguments& args, Expr x) {
  return diagonal_of(x, args.integer("offset"), args.axis("dim1", x.rank()), args.axis("dim2", x.rank()));
}

// Matrices with the last axis of `x` on a diagonal.
Expr embedded(Expr x, std::int64_t offset) {
  const Size first_column = larger(offset, 0), beyond = larger(Size(0) - offset, 0);
  const Expr columns = pad_axis(x, -1, {first_column, beyond}), at = iota(x.builder(), columns.size(-1));
  return select(equal(unsqueeze(at, 1) + offset, at), unsqueeze(columns, -2), 0);
}

Expr diag_embed(Arguments& args) {
  const Expr matrices = embedded(args.self(), args.integer("offset"));
  const int rank = matrices.rank(), row_axis = args.axis("dim1", rank), column_axis = args.axis("dim2", rank);
  Axes order;
  for (int axis = 0, next = 0; axis < rank; ++axis)
    order.push_back(axis == row_axis ? rank - 2 : axis == column_axis ? rank - 1 : next++);
  return transpose(matrices, order);
}

// The order of the operand's axes in memory, slowest first.
Axes memory_order(const Value& operand) {
  const Shape &shape = operand.type.shape, &strides = operand.aten.strides;
  Axes order = axis_range(0, static_cast<int>(shape.size()));
  if (strides.size() != shape.size()) return order;
  std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return strides[a] > strides[b]; });
  std::int64_t dense = 1;
  for (auto axis = order.rbegin(); axis != order.rend() && is_static(shape); dense *= shape[*axis++]) {
    if (shape[*axis] != 1 && strides[*axis] != dense) refuse("its operand has gaps or overlaps in memory");
  }
  return order;
}

Expr strided_positions(Arguments& args) {
  const Sizes sizes = args.sizes("size"), strides = args.sizes("stride");
  const int rank = static_cast<int>(sizes.size());
  Expr at = args.builder().scalar(args.has("storage_offset") ? args.size("storage_offset") : 0);
  for (int axis = 0; axis < rank; ++axis)
    at = at + along_axis(iota(args.builder(), sizes[axis]) * strides.at(axis), axis, rank);
  return broadcast_to(at, sizes);
}

// The node whose operand `self` is what the offset counts in: the tensor that owns the storage, if an offset is given.
Arguments storage_reader(Arguments& args) {
  std::optional<Arguments> reader = args;
  while (args.has("storage_offset") && reader->producer("self") && reader->producer("self")->node().aliases) {
    const Arguments view = *reader->producer("self");
    if (view.node().attributes.find("self") == nullptr) refuse("its operand is a view whose offset is not known");
    reader.emplace(view);
  }
  return *reader;
}

Expr as_strided(Arguments& args) {
  args.ignore({"self"});
  Arguments reader = storage_reader(args);
  const Expr memory = flatten(transpose(reader.tensor("self"), memory_order(reader.source_value("self"))));
  const Expr at = strided_positions(args);
  if (at.is_constant() && memory.is_static()) {
    const Integers wanted = at.constant().to_integers();
    if (*std::max_element(wanted.begin(), wanted.end()) >= memory.dim(0)) refuse("it reads beyond its operand");
    if (wanted == axis_range(0, static_cast<int>(memory.dim(0)))) return reshape(memory, at.sizes());
  }
  return gather(memory, 0, at);
}

Expr as_strided_scatter(Arguments& args) {
  const Value &operand = args.source_value("self"), &owner = storage_reader(args).source_value("self");
  if (is_static(owner.type.shape) && is_static(operand.type.shape) &&
      element_count(owner.type.shape) != element_count(operand.type.shape)) {
    refuse("its offset counts in a larger tensor, of which its operand is a part");
  }
  const Axes order = memory_order(operand);
  return transpose(put(transpose(args.tensor("self"), order), strided_positions(args), args.tensor("src")),
                   inverse_order(order));
}

Expr resize(Arguments& args) {
  const Expr x = flatten(args.tensor("self"));
  const Sizes sizes = args.has("size") ? args.sizes("size") : args.tensor("the_template").sizes();
  return reshape(pad_axis(x, 0, {0, product(sizes) - x.size(0)}), sizes);
}

Expr own_positions(Arguments& args) { return positions(args.builder(), args.tensor("self").sizes()); }

// Circle tensors have no strides and no offset, so these are what the export has recorded for PyTorch's.
Expr recorded_number(Arguments& args) {
  args.ignore({"self", "dim"});
  const auto& recorded = args.source().value(args.node().outputs.at(0)).aten.sizes;
  if (recorded.empty() || !recorded[0]) refuse("the export has not recorded its value");
  return args.builder().scalar(args.evaluated(*recorded[0]));
}

// An export holds only for inputs that give the sample's answer.
Expr is_contiguous(Arguments& args) {
  const Value& x = args.source_value("self");
  Shape shape = x.type.shape, strides = x.aten.strides;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == kDynamic) shape[axis] = x.aten.sizes.at(axis)->hint.value_or(kDynamic);
  }
  if (!is_static(shape) || strides.size() != shape.size()) refuse("the export has not recorded its operand's strides");
  if (args.raw("memory_format").string().starts_with("channels_last") && shape.size() > 2) {
    for (Shape* each : {&shape, &strides}) std::rotate(each->begin() + 1, each->begin() + 2, each->end());
  }
  return args.builder().integer(DType::Bool, same_layout(shape, strides, row_major_strides(shape)) ? 1 : 0);
}

Expr put_elements(Arguments& args) {
  const Expr x = flatten(args.self()), at = wrap_indices(flatten(args.tensor("index")), x.size(0));
  const Combine combine = args.flag("accumulate") ? Combine::Add : Combine::Replace;
  return reshape(scatter_slices(x, 0, at, flatten(args.operand("source")), combine), args.self().sizes());
}

}  // namespace

void add_strided(Lowerings& table) {
  table.add("diagonal", [](Arguments& a) { return diagonal(a, a.tensor("self")); });
  table.add("diagonal_scatter",
            [](Arguments& a) { return put(a.tensor("self"), diagonal(a, own_positions(a)), a.tensor("src")); });
  table.add("diag_embed", diag_embed);
  table.add("diag", [](Arguments& a) {
    return a.self().rank() == 1 ? embedded(a.self(), a.integer("diagonal"))
                                : diagonal_of(a.self(), a.integer("diagonal"), 0, 1);
  });
  table.add("trace", [](Expr x) { return sum(diagonal_of(x, 0, 0, 1), {0}); });
  table.add("as_strided", as_strided);
  table.add("as_strided_scatter", as_strided_scatter);
  table.add("resize resize_as", resize);

  // The two operators with which functionalized() writes through any view.
  table.add("circlet::positions", own_positions);
  table.add("circlet::put", [](Arguments& a) { return put(a.tensor("self"), a.tensor("positions"), a.tensor("src")); });
  table.add("put", put_elements);
  table.add("sym_stride sym_storage_offset", recorded_number);
  table.add("sym_is_contiguous", is_contiguous);
}

}  // namespace circlet::converter
