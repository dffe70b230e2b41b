#include <algorithm>

#include "converter/expression/indexing.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

Expr self(Arguments& args) { return args.tensor("self"); }

// A size of -1 that the export has worked out need not be computed again.
Sizes settled(Arguments& args, Sizes sizes) {
  const Shape recorded = args.knows_result_shape() ? args.result().shape : Shape();
  for (std::size_t axis = 0; axis < std::min(sizes.size(), recorded.size()); ++axis) {
    if (recorded[axis] != kDynamic) sizes[axis] = recorded[axis];
  }
  return sizes;
}

Expr view(Arguments& args) {
  args.ignore({"stride"});
  return reshape(self(args), settled(args, args.sizes(args.either("size", "shape"))));
}

Expr view_as_type(Arguments& args) {
  const DType from = self(args).dtype(), to = args.result_dtype();
  if (from != to && !(is_integer(from) && is_integer(to) && byte_width(from) == byte_width(to))) {
    refuse("Circle cannot read the bits of {} as {}", dtype_name(from), dtype_name(to));
  }
  return self(args);
}

Expr expand(Arguments& args) {
  const Expr x = self(args);
  Sizes sizes = settled(args, args.sizes("size"));
  args.ignore({"implicit"});
  for (int back = 1; back <= std::min<int>(x.rank(), std::ssize(sizes)); ++back) {
    if (sizes[sizes.size() - back].is(-1)) sizes[sizes.size() - back] = x.size(-back);
  }
  return broadcast_to(x, sizes);
}

Expr squeeze_ones(Arguments& args) {
  const Expr x = self(args);
  const bool is_empty_list = args.has("dim") && args.integers("dim").empty();
  Axes axes = is_empty_list ? Axes() : args.axes("dim", x.rank());
  std::erase_if(axes, [&](std::int64_t axis) { return x.dim(axis) != 1; });
  return squeeze(x, axes);
}

Exprs at_least(Arguments& args) {
  const int rank = args.name_has("1d") ? 1 : args.name_has("2d") ? 2 : 3;
  Exprs all = args.has("tensors") ? args.tensors("tensors") : Exprs{self(args)};
  for (Expr& x : all) x = rank == 3 && x.rank() < 3 ? unsqueeze(with_rank(x, 2), 2) : with_rank(x, rank);
  return all;
}

Expr unflatten_axis(Arguments& args) {
  const Expr x = self(args);
  const int axis = args.axis("dim", x.rank());
  return reshape(x, settled(args, joined(x.sizes(0, axis), args.sizes("sizes"), x.sizes(axis + 1, x.rank()))));
}

Expr swap(Arguments& args) {
  const Expr x = self(args);
  const int a = args.axis(args.either("dim0", "axis0"), x.rank()),
            b = args.axis(args.either("dim1", "axis1"), x.rank());
  return a == b ? x : swap_axes(x, a, b);
}

Expr move_axes(Arguments& args) {
  const Expr x = self(args);
  const Axes from = args.axes("source", x.rank()), to = args.axes("destination", x.rank());
  require(from.size() == to.size(), "source and destination differ in length");
  Axes order(x.rank(), -1), others = axis_range(0, x.rank());
  for (std::size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  std::erase_if(others, [&](std::int64_t axis) { return contains(from, axis); });
  std::size_t next = 0;
  for (std::int64_t& axis : order) axis = axis < 0 && next < others.size() ? others[next++] : axis;
  return transpose(x, order);
}

Expr reverse_axes(Arguments& args) {
  Axes order = axis_range(0, self(args).rank());
  std::reverse(order.begin(), order.end());
  return transpose(self(args), order);
}

Expr slice_of(Arguments& args) {
  const Expr x = self(args);
  const Size begin = args.has("start") ? args.size("start") : 0, end = args.has("end") ? args.size("end") : kToTheEnd;
  return slice(x, args.axis("dim", x.rank()), begin, end, args.integer("step"));
}

Expr narrow(Arguments& args) {
  const Expr x = self(args);
  const int axis = args.axis("dim", x.rank());
  const Size begin = wrapped(args.size("start"), x.size(axis));
  return slice(x, axis, begin, begin + args.size("length"));
}

Expr unfold(Arguments& args) {
  const Expr x = with_rank(self(args), 1);
  const int axis = args.axis("dimension", x.rank());
  const Size size = args.size("size"), step = args.size("step");
  const Expr starts = iota(args.builder(), (x.size(axis) - size) / step + 1) * step;
  const Expr windows = move_axis(gather(x, axis, unsqueeze(starts, 1) + iota(args.builder(), size)), axis + 1, -1);
  return self(args).rank() == 0 ? flatten(windows) : windows;
}

Exprs split_into(Arguments& args) {
  const Expr x = self(args);
  const int axis = args.has("dim")           ? args.axis("dim", x.rank())
                   : args.name_has("dsplit") ? 2
                                             : (args.name_has("hsplit") && x.rank() > 1 ? 1 : 0);
  const Size total = x.size(axis);
  const auto count = static_cast<std::int64_t>(args.result_count());
  if (args.has("indices")) {
    const Sizes cuts = joined({0}, args.sizes("indices"), {kToTheEnd});
    Exprs parts;
    for (std::size_t i = 0; i + 1 < cuts.size(); ++i) parts.push_back(slice(x, axis, cuts[i], cuts[i + 1]));
    return parts;
  }
  Sizes lengths;
  if (args.has("sections")) {
    const Size sections = args.size("sections");
    for (std::int64_t i = 0; i < count; ++i) lengths.push_back((total + (count - 1 - i)) / sections);
  } else if (const auto name = args.either("split_sizes", "split_size");
             args.has(name) && args.raw(name).is<Attribute::List>()) {
    lengths = args.sizes(name);
  } else {
    const Size each = args.has("chunks") ? ceil_div(total, args.size("chunks")) : args.size("split_size");
    lengths.assign(count - 1, each);
    lengths.push_back(total - each * (count - 1));
  }
  return split(x, axis, lengths);
}

Exprs unbind(Arguments& args) {
  const Expr x = self(args);
  const int axis = args.axis("dim", x.rank());
  Exprs parts;
  for (std::size_t i = 0; i < args.result_count(); ++i) {
    parts.push_back(args.is_needed(i) ? pick(x, axis, static_cast<std::int64_t>(i)) : Expr());
  }
  return parts;
}

}  // namespace

void add_views(Lowerings& table) {
  table.add("alias clone contiguous detach lift_fresh positive real conj resolve_conj resolve_neg _to_copy", self);
  table.add("to type_as", [](Arguments& a) {
    a.ignore({"other", "copy"});
    return self(a);
  });
  table.add("copy", [](Arguments& a) { return broadcast_to(a.operand("src", a.result_dtype()), self(a).sizes()); });

  table.add("view reshape _unsafe_view _reshape_alias", view);
  table.add("view.dtype view_copy.dtype", view_as_type);
  table.add("view_as reshape_as", [](Arguments& a) { return reshape(self(a), a.tensor("other").sizes()); });
  table.add("ravel", [](Arguments& a) { return flatten(self(a)); });
  table.add("flatten", [](Arguments& a) {
    const Expr x = with_rank(self(a), 1);
    return flatten(x, a.axis("start_dim", x.rank()), a.axis("end_dim", x.rank()) + 1);
  });
  table.add("unflatten", unflatten_axis);
  table.add("squeeze", squeeze_ones);
  table.add("unsqueeze", [](Arguments& a) { return unsqueeze(self(a), a.axis("dim", self(a).rank() + 1)); });
  table.add("atleast_1d atleast_2d atleast_3d", at_least);
  table.add("expand broadcast_to", expand);
  table.add("expand_as", [](Arguments& a) { return broadcast_to(self(a), a.tensor("other").sizes()); });

  table.add("permute", [](Arguments& a) { return transpose(self(a), a.axes("dims", self(a).rank())); });
  table.add("transpose swapaxes swapdims", swap);
  table.add("movedim moveaxis", move_axes);
  table.add("t numpy_T matrix_H", reverse_axes);
  table.add("mT mH adjoint", [](Arguments& a) { return self(a).rank() < 2 ? self(a) : swap_axes(self(a), -1, -2); });

  table.add("slice", slice_of);
  table.add("narrow", narrow);
  table.add("select", [](Arguments& a) { return pick(self(a), a.axis("dim", self(a).rank()), a.size("index")); });
  table.add("unfold", unfold);
  table.add("unbind", unbind);
  table.add("split unsafe_split split_with_sizes unsafe_split_with_sizes chunk unsafe_chunk", split_into);
  table.add("tensor_split hsplit vsplit dsplit", split_into);
}

}  // namespace circlet::converter
