// Rarer operators that are a few steps of commoner ones.
#include <algorithm>
#include <numbers>

#include "converter/expression/indexing.h"
#include "converter/expression/products.h"
#include "converter/lower/delegate.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

Expr block_diag(Arguments& args) {
  Exprs blocks = args.operands("tensors", args.dtype());
  Size before = 0, after = 0;
  for (Expr& block : blocks) after = after + (block = with_rank(block, 2)).size(1);
  for (Expr& block : blocks) {
    const Size width = block.size(1);
    after = after - width;
    block = pad_axis(block, 1, {std::exchange(before, before + width), after});
  }
  return concatenate(blocks, 0);
}

Expr cartesian_prod(Arguments& args) {
  Exprs columns = args.tensors("tensors");
  const int count = static_cast<int>(columns.size());
  if (count == 1) return columns[0];
  Sizes sizes;
  for (const Expr column : columns) sizes.push_back(column.size(0));
  for (int i = 0; i < count; ++i) columns[i] = flatten(broadcast_to(along_axis(columns[i], i, count), sizes));
  return stack(columns, 1);
}

Expr sum_to_size(Arguments& args) {
  const Expr x = args.self();
  const Sizes sizes = args.sizes("size");
  const int added = x.rank() - static_cast<int>(sizes.size());
  Axes axes = axis_range(0, x.rank());
  std::erase_if(axes, [&](std::int64_t axis) { return axis >= added && !sizes[axis - added].is(1); });
  return reshape(sum(x, axes), sizes);
}

Expr multi_dot(Arguments& args) {
  Expr total;
  for (const Expr factor : args.operands("tensors", args.dtype()))
    total = total.defined() ? matmul(total, factor) : factor;
  return total;
}

Expr nonzero_static(Arguments& args) {
  const Expr found = nonzero(args.operand("self", DType::Bool));
  const Size count = args.size("size");
  return slice(pad_axis(found, 0, {0, count}, args.integer("fill_value")), 0, 0, count);
}

// `turn` goes from 0 to 1 across the window.
Expr window_height(Arguments& args, Expr turn) {
  const Expr wave = cos(turn * (2 * std::numbers::pi));
  if (args.name_has("hann")) return 0.5 - wave * 0.5;
  if (args.name_has("hamming")) return args.real_or("alpha", 0.54) - wave * args.real_or("beta", 0.46);
  if (args.name_has("blackman")) return (wave * 0.16 - 0.5) * wave + 0.34;
  if (args.name_has("bartlett")) return minimum(turn, 1 - turn) * 2;
  const auto bessel = [](Expr x) { return lower_as("aten.i0.default", {{"self", x}}, {})[0]; };
  const Expr beta = Term(args.real_or("beta", 12)).like(turn);
  return bessel(sqrt(turn * (1 - turn) * 4) * beta) / bessel(beta);
}

// A window is a constant, so it is worked out in float64 and rounded once.
Expr window(Arguments& args) {
  const Size length = args.size("window_length");

  const Size period = args.has("periodic") && !args.flag("periodic") ? length - 1 : length;
  const Expr at = cast(iota(args.builder(), length), length.known() ? DType::Float64 : args.dtype());
  return select(equal(args.builder().scalar(length), 1), 1, window_height(args, at / period));
}

Expr triangle_indices(Arguments& args) {
  const std::int64_t rows = args.integer("row"), columns = args.integer("col"), offset = args.integer("offset");
  const bool upper = args.name_has("triu");
  Tensor result = Tensor::zeros(DType::Int64, args.result().shape);
  std::int64_t found = 0;
  for (std::int64_t position = 0; position < element_count(Shape{rows, columns}); ++position) {
    const std::int64_t row = position / columns, column = position % columns;
    if (upper ? column - row < offset : column - row > offset) continue;
    result.set_integer(found, row);
    result.set_integer(result.size() / 2 + found++, column);
  }
  return args.builder().constant(result);
}

Expr pad_sequence(Arguments& args) {
  Exprs sequences = args.operands("sequences", args.result_dtype());
  const bool at_start = args.one_of("padding_side", {"left", "right"}) == "left";
  Size longest = 0;
  for (const Expr sequence : sequences) longest = larger(longest, sequence.size(0));
  for (Expr& sequence : sequences) {
    const Size gap = longest - sequence.size(0);
    sequence = pad_axis(sequence, 0, at_start ? Margin{gap, 0} : Margin{0, gap}, args.real("padding_value"));
  }
  return stack(sequences, args.flag("batch_first") ? 0 : 1);
}

Expr chunk_cat(Arguments& args) {
  Exprs parts = args.operands("tensors", args.result_dtype());
  const Size chunks = args.size("num_chunks");
  const int axis = args.axis("dim", parts.at(0).rank());
  for (Expr& x : parts) {
    const Expr whole = pad_axis(x, axis, {0, ceil_div(x.size(axis), chunks) * chunks - x.size(axis)});
    x = reshape(whole, joined(x.sizes(0, axis), {chunks, -1}));
  }
  return concatenate(parts, axis + 1);
}

Expr vandermonde(Arguments& args) {
  const Expr x = args.operand("x");
  Exprs columns{broadcast_to(Term(1).like(x), x.sizes())};
  const std::int64_t count = (args.has("N") ? args.size("N") : x.size(-1)).value();
  if (count > 4096) refuse("{} columns are too many to unroll", count);
  while (std::ssize(columns) < count) columns.push_back(columns.back() * x);
  if (args.has("increasing") && !args.flag("increasing")) std::reverse(columns.begin(), columns.end());
  return stack(columns, -1);
}

}  // namespace

void add_composites(Lowerings& table) {
  table.add("block_diag", block_diag);
  table.add("cartesian_prod", cartesian_prod);
  table.add("sum_to_size", sum_to_size);
  table.add("linalg_multi_dot", multi_dot);
  table.add("nonzero_static", nonzero_static);
  table.add("hann_window hamming_window blackman_window bartlett_window kaiser_window", window);
  table.add("tril_indices triu_indices", triangle_indices);
  table.add("msort", [](Arguments& a) { return lower_as("aten.sort.default", {{"self", a.self()}}, {{"dim", 0}})[0]; });
  table.add("diagflat", [](Arguments& a) {
    return lower_as("aten.diag_embed.default", {{"self", flatten(a.self())}}, {{"offset", a.integer("offset")}},
                    a.result().shape);
  });
  table.add("linalg_diagonal", [](Arguments& a) {
    return lower_as("aten.diagonal.default", {{"self", a.tensor("A")}},
                    {{"offset", a.integer("offset")}, {"dim1", a.integer("dim1")}, {"dim2", a.integer("dim2")}});
  });
  table.add("_weight_norm_interface", [](Arguments& a) {
    return lower_as("aten._weight_norm.default", {{"v", a.operand("v")}, {"g", a.operand("g")}},
                    {{"dim", a.integer("dim")}});
  });
  table.add("pad_sequence", pad_sequence);
  table.add("_chunk_cat", chunk_cat);
  table.add("vander linalg_vander", vandermonde);
}

}  // namespace circlet::converter
