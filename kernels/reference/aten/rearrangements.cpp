// Operators that copy elements to other places.
#include "kernels/reference/aten/arithmetic.h"
#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

Tensors operands(const Arguments& args) {
  Tensors parts = args.tensors("tensors");
  require(!parts.empty(), "the list of tensors is empty");
  for (const Tensor& part : parts) require_rank(part, 0, SIZE_MAX, "tensors");
  return parts;
}

// An empty vector may stand among tensors of any rank, and counts only for the type.
Tensor cat(Tensors parts, std::int64_t dim) {
  DType dtype = parts[0].dtype();
  for (const Tensor& part : parts) dtype = promote_types(dtype, part.dtype());
  std::erase_if(parts, [](const Tensor& part) { return part.shape() == Shape{0}; });
  if (parts.empty()) return Tensor::wide(dtype, {0});
  return converted(concatenated(parts, wrap_axis(dim, parts[0].rank())), dtype);
}

Tensors each(Tensors parts, const std::function<Tensor(const Tensor&)>& change) {
  for (Tensor& part : parts) part = change(part);
  return parts;
}

Tensor stack(const Arguments& args) {
  const Tensors parts = operands(args);
  const std::size_t axis = args.axis("dim", parts[0].rank() + 1);
  return concatenated(each(parts, [=](const Tensor& part) { return unsqueezed(part, axis); }), axis);
}

Tensor hstack(const Arguments& args) {
  const Tensors parts = each(operands(args), [](const Tensor& part) { return with_rank(part, 1); });
  return cat(parts, parts[0].rank() == 1 ? 0 : 1);
}

Tensor flipped(Tensor x, const Shape& dims) {
  for (const std::int64_t dim : dims) {
    const std::size_t axis = wrap_axis(dim, x.rank());
    if (x.rank() > 0) x = narrowed(x, axis, x.shape()[axis] - 1, x.shape()[axis], -1);
  }
  return x;
}

Tensor rot90(const Arguments& args) {
  const Tensor x = args.self();
  const Shape dims = args.per_axis("dims", 2, {0, 1});
  const std::int64_t turns = floor_remainder(args.integer("k"), 4);
  if (turns % 2 == 0) return turns == 0 ? x : flipped(x, dims);
  return transposed(flipped(x, {dims[turns == 1 ? 1 : 0]}), wrap_axis(dims[0], x.rank()), wrap_axis(dims[1], x.rank()));
}

Tensor roll(const Arguments& args) {
  const Shape shifts = args.integers("shifts"), dims = args.integers("dims");
  Tensor x = args.self();
  if (x.size() <= 1) return x;
  if (dims.empty()) x = reshaped(x, {x.size()});
  require(shifts.size() == std::max<std::size_t>(dims.size(), 1), "the shifts and dimensions do not pair up");
  for (std::size_t i = 0; i < shifts.size(); ++i) {
    const std::size_t axis = dims.empty() ? 0 : wrap_axis(dims[i], x.rank());
    const std::int64_t size = x.shape()[axis], moved = floor_remainder(shifts[i], size);
    x = concatenated({narrowed(x, axis, size - moved, moved), narrowed(x, axis, 0, size - moved)}, axis);
  }
  return reshaped(x, args.self().shape());
}

Tensor tiled(const Tensor& self, Shape repeats) {
  Tensor x = with_rank(self, repeats.size());
  repeats = joined(Shape(x.rank() - repeats.size(), 1), repeats);
  for (std::size_t axis = 0; axis < repeats.size(); ++axis) {
    if (repeats[axis] == 1) continue;
    Shape shape = x.shape();
    Shape spread = unsqueezed(x, axis).shape();
    spread[axis] = repeats[axis];
    shape[axis] = element_count(part_of(spread, axis, axis + 2));
    x = reshaped(expanded(unsqueezed(x, axis), spread), shape);
  }
  return x;
}

// Each index, as many times as `repeats` says.
std::vector<std::int64_t> repeated_indices(const Arguments& args, const Tensor& repeats) {
  const std::vector<std::int64_t> counts = repeats.to_integers();
  std::int64_t total = 0;
  for (const std::int64_t count : counts) {
    if (count < 0 || __builtin_add_overflow(total, count, &total)) {
      fail(ErrorKind::Undefined, "an element cannot be repeated {} times", count);
    }
  }
  if (total != args.integer_or("output_size", total))
    fail(ErrorKind::Undefined, "the repeats add up to {}, not to output_size", total);
  std::vector<std::int64_t> indices = offsets_of({total}, {0});
  auto next = indices.begin();
  for (std::size_t i = 0; i < counts.size(); ++i) next = std::fill_n(next, counts[i], i);
  return indices;
}

Tensor repeat_interleave(const Arguments& args) {
  const Tensor repeats = args.tensor("repeats");
  if (!args.has("self")) {
    const std::vector<std::int64_t> indices = repeated_indices(args, repeats);
    return Tensor::of_integers(repeats.dtype(), {std::ssize(indices)}, indices);
  }
  const Tensor x = args.has("dim") ? with_rank(args.self(), 1) : reshaped(args.self(), {args.self().size()});
  const std::size_t axis = wrap_axis(args.integer_or("dim", 0), x.rank());
  return taken_along(x, axis, repeated_indices(args, expanded(repeats, {x.shape()[axis]})));
}

// Splits the last three axes as `split`, reorders those parts, and joins them as `merged`.
Tensor shuffled(const Tensor& x, const Shape& split, const Axes& order, const Shape& merged) {
  const Shape batch = part_of(x.shape(), 0, x.rank() - 3);
  return reshaped(permuted(reshaped(x, joined({element_count(batch)}, split)), order), joined(batch, merged));
}

Tensor pixel_shuffle(const Arguments& args) {
  const Tensor x = args.self();
  require_rank(x, 3, SIZE_MAX, "self");
  const bool up = args.has("upscale_factor");
  const std::int64_t r = args.integer(up ? "upscale_factor" : "downscale_factor");
  require(r > 0 && r < (1 << 15), "the factor cannot be {}", r);
  const Shape last = part_of(x.shape(), x.rank() - 3, x.rank());
  const std::int64_t c = last[0], h = last[1], w = last[2];
  return up ? shuffled(x, {c / (r * r), r, r, h, w}, {0, 1, 4, 2, 5, 3}, {c / (r * r), times(h, r), times(w, r)})
            : shuffled(x, {c, h / r, r, w / r, r}, {0, 1, 3, 5, 2, 4}, {times(c, r * r), h / r, w / r});
}

Tensor channel_shuffle(const Arguments& args) {
  const Tensor x = args.self();
  require_rank(x, 3, SIZE_MAX, "self");
  const std::int64_t groups = args.integer("groups");
  require(groups > 0, "there must be at least one group");
  const Shape split{x.shape()[0], groups, x.shape()[1] / groups, element_count(part_of(x.shape(), 2, x.rank()))};
  return reshaped(transposed(reshaped(x, split), 1, 2), x.shape());
}

Tensor triangle(const Arguments& args, bool upper) {
  const Tensor x = args.self();
  require_rank(x, 2, SIZE_MAX, "self");
  if (x.size() == 0) return x;
  const Shape plane = part_of(x.shape(), x.rank() - 2, x.rank());
  const Tensor diagonals = Tensor::of_integers(DType::Int64, plane, offsets_of(plane, {-1, 1}));
  const Tensor kept = zip_test(diagonals, args.term("diagonal"),
                               [=](auto own, auto edge) { return upper ? own >= edge : own <= edge; });
  return where(kept, x, Tensor::zeros(x.dtype(), {}));
}

Tensor diag_embed(const Tensor& x, std::int64_t offset, std::int64_t dim1, std::int64_t dim2) {
  require_rank(x, 1, SIZE_MAX, "self");
  const std::size_t rows = wrap_axis(dim1, x.rank() + 1), columns = wrap_axis(dim2, x.rank() + 1);
  require(rows != columns, "a diagonal needs two different dimensions");
  Shape shape = part_of(x.shape(), 0, x.rank() - 1);
  for (const std::size_t axis : {std::min(rows, columns), std::max(rows, columns)}) {
    shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), x.shape().back() + std::abs(offset));
  }
  Tensor result = Tensor::wide(x.dtype(), shape);
  diagonal_of(result, offset, rows, columns).assign(x);
  return result;
}

Tensors broadcast_together(const Tensors& parts) {
  Shape shape;
  for (const Tensor& part : parts) shape = broadcast_shapes(shape, part.shape());
  return each(parts, [&](const Tensor& part) { return expanded(part, shape); });
}

Tensors meshgrid(const Arguments& args) {
  Tensors parts = operands(args);
  const bool swapped = args.text("indexing") == "xy" && parts.size() > 1;
  for (std::size_t i = 0; i < parts.size(); ++i)
    parts[i] = along_axis(parts[i], swapped && i < 2 ? 1 - i : i, parts.size());
  return broadcast_together(parts);
}

Tensor cartesian_prod(const Arguments& args) {
  const Tensors columns = each(meshgrid(args), [](const Tensor& grid) { return along_axis(grid, 0, 2); });
  return columns.size() == 1 ? selected(columns[0], 1, 0) : concatenated(columns, 1);
}

Tensor block_diag(const Arguments& args) {
  const Tensors blocks = each(operands(args), [](const Tensor& block) { return with_rank(block, 2); });
  std::int64_t before = 0, after = 0;
  for (const Tensor& block : blocks) after = plus(after, block.shape().back());
  const auto widen = [&](const Tensor& block) {
    after -= block.shape().back();
    return padded(block, {std::exchange(before, before + block.shape().back())}, {after}, Scalar::integer(0));
  };
  return concatenated(each(blocks, widen), 0);
}

// Keeps the first elements in memory order; PyTorch leaves any new ones unset.
Tensor resize(const Arguments& args) {
  const Shape shape = args.has("the_template") ? args.tensor("the_template").shape() : args.integers("size");
  const Tensor flat = reshaped(args.self(), {args.self().size()});
  if (element_count(shape) <= flat.size()) return reshaped(narrowed(flat, 0, 0, element_count(shape)), shape);
  return reshaped(padded(flat, {0}, {element_count(shape) - flat.size()}, Scalar::integer(0)), shape);
}

Tensor pad_sequence(const Arguments& args) {
  Tensors sequences = args.tensors("sequences");
  std::int64_t longest = 0;
  for (const Tensor& sequence : sequences) {
    require_rank(sequence, 1, SIZE_MAX, "a sequence");
    longest = std::max(longest, sequence.shape()[0]);
  }
  const std::size_t batch_axis = args.flag("batch_first") ? 0 : 1;
  for (Tensor& sequence : sequences) {
    const std::int64_t lacking = longest - sequence.shape()[0],
                       before = args.text("padding_side") == "left" ? lacking : 0;
    sequence =
        moved_back(padded(moved_last(sequence, 0), {before}, {lacking - before}, args.scalar("padding_value")), 0);
    sequence = unsqueezed(sequence, batch_axis);
  }
  return concatenated(sequences, batch_axis);
}

// Each tensor is padded to a whole number of chunks, and each chunk is flattened.
Tensor chunk_cat(const Arguments& args) {
  Tensors parts = operands(args);
  const std::int64_t chunks = args.integer("num_chunks");
  require(chunks > 0 && !parts.empty(), "there must be a tensor and a chunk");
  const std::size_t axis = args.axis("dim", parts[0].rank());
  for (Tensor& part : parts) {
    require_rank(part, axis + 1, SIZE_MAX, "a tensor");
    const std::int64_t lacking = (chunks - part.shape()[axis] % chunks) % chunks;
    part = moved_back(padded(moved_last(part, axis), {0}, {lacking}, Scalar::integer(0)), axis);
    part = reshaped(part, joined(part_of(part.shape(), 0, axis), {chunks, -1}));
  }
  return concatenated(parts, axis + 1);
}

}  // namespace

void add_rearrangements(Registry& registry) {
  constexpr Numerics kMoves = Numerics::Moves;
  registry.add("cat concat concatenate", kMoves,
               [](const Arguments& args) { return cat(operands(args), args.integer("dim")); });
  registry.add("stack", kMoves, stack);
  registry.add("hstack", kMoves, hstack);
  registry.add("vstack row_stack", kMoves, [](const Arguments& args) {
    return cat(each(operands(args), [](const Tensor& part) { return with_rank(part, 2); }), 0);
  });
  registry.add("dstack", kMoves, [](const Arguments& args) {
    return cat(each(operands(args),
                    [](const Tensor& part) { return part.rank() < 3 ? unsqueezed(with_rank(part, 2), 2) : part; }),
               2);
  });
  registry.add("column_stack", kMoves, [](const Arguments& args) {
    return cat(each(operands(args), [](const Tensor& part) { return part.rank() < 2 ? along_axis(part, 0, 2) : part; }),
               1);
  });
  registry.add("flip", kMoves, [](const Arguments& args) { return flipped(args.self(), args.integers("dims")); });
  registry.add("flipud", kMoves, [](const Arguments& args) { return flipped(args.self(), {0}); });
  registry.add("fliplr", kMoves, [](const Arguments& args) { return flipped(args.self(), {1}); });
  registry.add("rot90", kMoves, rot90);
  registry.add("roll", kMoves, roll);
  registry.add("repeat", kMoves, [](const Arguments& args) { return tiled(args.self(), args.integers("repeats")); });
  registry.add("tile", kMoves, [](const Arguments& args) { return tiled(args.self(), args.integers("dims")); });
  registry.add("repeat_interleave", kMoves, repeat_interleave);
  registry.add("pixel_shuffle pixel_unshuffle", kMoves, pixel_shuffle);
  registry.add("channel_shuffle native_channel_shuffle", kMoves, channel_shuffle);
  registry.add("tril", kMoves, [](const Arguments& args) { return triangle(args, false); });
  registry.add("triu", kMoves, [](const Arguments& args) { return triangle(args, true); });
  registry.add("diag_embed", kMoves, [](const Arguments& args) {
    return diag_embed(args.self(), args.integer("offset"), args.integer("dim1"), args.integer("dim2"));
  });
  registry.add("diag", kMoves, [](const Arguments& args) {
    const std::int64_t offset = args.integer("diagonal");
    return args.self().rank() == 1 ? diag_embed(args.self(), offset, 0, 1) : diagonal_of(args.self(), offset, 0, 1);
  });
  registry.add("broadcast_tensors", kMoves, [](const Arguments& args) { return broadcast_together(operands(args)); });
  registry.add("meshgrid", kMoves, meshgrid);
  registry.add("cartesian_prod", kMoves, cartesian_prod);
  registry.add("block_diag", kMoves, block_diag);
  registry.add("diagflat", kMoves, [](const Arguments& args) {
    return diag_embed(reshaped(args.self(), {args.self().size()}), args.integer("offset"), 0, 1);
  });
  registry.add("resize resize_as", kMoves, resize);
  registry.add("copy", {Numerics::Steps, Form::ReadsShape}, [](const Arguments& args) {
    return expanded(converted(args.tensor("src"), args.self().dtype()), args.self().shape());
  });
  registry.add("pad_sequence", kMoves, pad_sequence);
  registry.add("_chunk_cat", kMoves, chunk_cat);
}

}  // namespace circlet::aten
