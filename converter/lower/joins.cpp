#include <algorithm>

#include "converter/expression/channel_order.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

Exprs parts_of(Arguments& args) { return args.operands("tensors", args.result_dtype()); }

Expr cat(Arguments& args) {
  Exprs parts = parts_of(args);
  int rank = 0;
  for (const Expr part : parts) rank = std::max(rank, part.rank());
  // An empty vector may stand among tensors of any rank.
  std::erase_if(parts, [&](Expr part) { return part.rank() != rank; });
  return concatenate(parts, args.axis("dim", rank));
}

Expr cat_raised(Arguments& args, int axis, Expr (*raise)(Expr)) {
  Exprs parts = parts_of(args);
  for (Expr& part : parts) part = raise(part);
  return concatenate(parts, std::min(axis, parts.at(0).rank() - 1));
}

Exprs broadcast_together(Exprs tensors) {
  Sizes sizes;
  for (const Expr tensor : tensors) sizes = broadcast_sizes(sizes, tensor.sizes());
  for (Expr& tensor : tensors) tensor = broadcast_to(tensor, sizes);
  return tensors;
}

Exprs meshgrid(Arguments& args) {
  Exprs vectors = args.tensors("tensors");
  const int count = static_cast<int>(vectors.size());
  const bool swaps = args.has("indexing") && args.one_of("indexing", {"ij", "xy"}) == "xy" && count > 1;
  for (int i = 0; i < count; ++i) vectors[i] = along_axis(flatten(vectors[i]), swaps && i < 2 ? 1 - i : i, count);
  return broadcast_together(vectors);
}

Expr repeat(Arguments& args) {
  const Expr x = args.tensor("self");
  const Sizes repeats = args.sizes(args.either("repeats", "dims"));
  return tile(x, joined(Sizes(std::max<int>(x.rank() - std::ssize(repeats), 0), 1), repeats));
}

// 0 as often as repeats[0] says, then 1 as often as repeats[1] says, and so on.
Expr repeated_positions(Arguments& args, Expr repeats) {
  const Expr ends = cumsum(cast(repeats, DType::Int32), 0);
  const Size total = args.has("output_size") ? args.size("output_size") : Size(pick(ends, 0, -1));
  return sum(cast(unsqueeze(iota(args.builder(), total), 1) >= ends, DType::Int32), {1});
}

Expr repeat_interleave(Arguments& args) {
  const Expr repeats = args.tensor("repeats");
  if (!args.has("self")) return repeated_positions(args, repeats);
  const Expr x = args.has("dim") ? with_rank(args.tensor("self"), 1) : flatten(args.tensor("self"));
  const int axis = args.has("dim") ? args.axis("dim", x.rank()) : 0;
  if (!product(repeats.sizes()).is(1)) return gather(x, axis, repeated_positions(args, repeats));
  args.ignore({"output_size"});
  const Size each(reshape(repeats, {}));
  return gather(x, axis, floor_div(iota(args.builder(), x.size(axis) * each), each));
}

Expr flip(Arguments& args) {
  Expr x = args.tensor("self");
  if (args.integers("dims").empty()) return x;
  for (const std::int64_t axis : args.axes("dims", x.rank())) x = reverse(x, static_cast<int>(axis));
  return x;
}

Expr rolled(Expr x, int axis, const Size& shift) {
  const Size cut = x.size(axis) - shift % x.size(axis);
  return concatenate({slice(x, axis, cut), slice(x, axis, 0, cut)}, axis);
}

Expr roll(Arguments& args) {
  Expr x = args.tensor("self");
  const Sizes shifts = args.sizes("shifts");
  if (args.integers("dims").empty() || x.rank() == 0) return reshape(rolled(flatten(x), 0, shifts.at(0)), x.sizes());
  const Axes axes = args.axes("dims", x.rank());
  for (std::size_t i = 0; i < axes.size(); ++i) x = rolled(x, static_cast<int>(axes[i]), shifts.at(i));
  return x;
}

Expr rotate(Arguments& args) {
  Expr x = args.tensor("self");
  const Axes plane = args.axes("dims", x.rank());
  const int a = static_cast<int>(plane.at(0)), b = static_cast<int>(plane.at(1));
  const std::int64_t turns = (args.size("k") % 4).value();
  if (turns == 1 || turns == 2) x = reverse(x, b);
  if (turns >= 2) x = reverse(x, a);
  return turns % 2 == 1 ? swap_axes(x, a, b) : x;
}

// Channels [groups, rest] become [rest, groups].
Expr regrouped(Expr x, int axis, const Size& groups) {
  if (groups.is(1) || x.size(axis).same_as(groups)) return x;
  const Expr order = reshape(iota(x.builder(), x.size(axis)), {groups, x.size(axis) / groups});
  return gather(x, axis, flatten(swap_axes(order, 0, 1)));
}

// Circle's operators take the position in a block as the slower part of a channel's number; PyTorch's, the faster.
Expr shuffle_pixels(Arguments& args) {
  const Expr input = args.tensor("self");
  const bool to_space = args.has("upscale_factor");
  const std::int64_t block = args.integer(args.either("upscale_factor", "downscale_factor"));
  const int leading = input.axis(-3);
  if (!was_channels_last(input)) {
    const Size channels = input.size(-3), height = input.size(-2), width = input.size(-1);
    const Size batch = product(input.sizes(0, leading)), area = block * block;
    const Expr moved =
        to_space ? transpose(reshape(input, {batch * channels / area, block, block, height, width}), {0, 3, 1, 4, 2})
                 : transpose(reshape(input, {batch * channels, height / block, block, width / block, block}),
                             {0, 2, 4, 1, 3});
    return reshape(moved,
                   joined(input.sizes(0, leading), to_space ? Sizes{channels / area, height * block, width * block}
                                                            : Sizes{channels * area, height / block, width / block}));
  }
  Expr x = channels_last(flatten(input, 0, leading));
  if (to_space) x = regrouped(x, 3, x.size(3) / (block * block));
  x = args.builder().emit(to_space ? "DEPTH_TO_SPACE" : "SPACE_TO_DEPTH", {x}, {{"block_size", block}});
  if (!to_space) x = regrouped(x, 3, block * block);
  return unflatten(channels_first(x), 0, input.sizes(0, leading));
}

Expr triangle(Arguments& args) {
  const Expr x = args.tensor("self");
  const Expr edge = unsqueeze(iota(args.builder(), x.size(-2)), 1) + args.size("diagonal");
  const Expr columns = iota(args.builder(), x.size(-1));
  const Expr kept = args.name_has("tril") ? columns <= edge : columns >= edge;
  return x.dtype() == DType::Bool ? x & kept : select(kept, args.self(), 0);
}

}  // namespace

void add_joins(Lowerings& table) {
  table.add("cat concat concatenate", cat);
  table.add("stack", [](Arguments& a) {
    const Exprs parts = parts_of(a);
    return stack(parts, a.axis("dim", parts.at(0).rank() + 1));
  });
  table.add("hstack", [](Arguments& a) { return cat_raised(a, 1, [](Expr x) { return with_rank(x, 1); }); });
  table.add("vstack row_stack", [](Arguments& a) { return cat_raised(a, 0, [](Expr x) { return with_rank(x, 2); }); });
  table.add("dstack", [](Arguments& a) {
    return cat_raised(a, 2, [](Expr x) { return x.rank() < 3 ? unsqueeze(with_rank(x, 2), 2) : x; });
  });
  table.add("column_stack", [](Arguments& a) {
    return cat_raised(a, 1, [](Expr x) { return x.rank() < 2 ? unsqueeze(flatten(x), 1) : x; });
  });
  table.add("broadcast_tensors", [](Arguments& a) { return broadcast_together(a.tensors("tensors")); });
  table.add("meshgrid", meshgrid);
  table.add("repeat tile", repeat);
  table.add("repeat_interleave", repeat_interleave);

  table.add("flip", flip);
  table.add("flipud", [](Arguments& a) { return reverse(a.tensor("self"), 0); });
  table.add("fliplr", [](Arguments& a) { return reverse(a.tensor("self"), 1); });
  table.add("roll", roll);
  table.add("rot90", rotate);
  table.add("channel_shuffle native_channel_shuffle",
            [](Arguments& a) { return regrouped(a.tensor("self"), 1, a.size("groups")); });
  table.add("pixel_shuffle pixel_unshuffle", shuffle_pixels);
  table.add("tril triu", triangle);
}

}  // namespace circlet::converter
