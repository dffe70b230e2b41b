// Cutting images into patches, putting them together again, and undoing a max pool.
#include "converter/expression/indexing.h"
#include "converter/expression/products.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

struct Patches {
  Patches(Arguments& args, const Sizes& image) {
    const Integers sizes = args.integers("kernel_size", 2), strides = args.integers("stride", 2);
    const Integers dilations = args.integers("dilation", 2), padding = args.integers("padding", 2);
    Exprs lines;
    for (int i = 0; i < 2; ++i) {
      require(sizes[i] > 0 && strides[i] > 0 && dilations[i] > 0,
              "kernel sizes, strides and dilations must be positive");
      const Window window{sizes[i], strides[i], dilations[i], {padding[i], padding[i]}};
      margins.push_back(window.margin);
      padded.push_back(image.at(i) + 2 * padding[i]);
      lines.push_back(unsqueeze(iota(args.builder(), window.size) * window.dilation, 1) +
                      iota(args.builder(), window.steps(image[i])) * window.stride);
    }
    const Expr rows = reshape(lines[0] * padded[1], {lines[0].size(0), 1, lines[0].size(1), 1});
    positions = flatten(flatten(rows + unsqueeze(lines[1], 1), 2, 4), 0, 2);
  }

  Margins margins{{}, {}};  // of [batch, channels, height, width]
  Sizes padded;
  Expr positions;  // [taps, patches], in the flattened, padded plane
};

Expr im2col(Arguments& args) {
  const Expr input = args.tensor("self"), x = with_rank(input, 4);
  const Patches patches(args, x.sizes(2, 4));
  const Expr columns = flatten(gather(flatten(pad(x, patches.margins), 2, 4), 2, patches.positions), 1, 3);
  return squeeze(columns, axis_range(0, 4 - input.rank()));
}

Expr col2im(Arguments& args) {
  const Expr input = args.self(), x = with_rank(input, 3);
  Patches patches(args, args.sizes("output_size"));
  const Expr targets = flatten(patches.positions);
  const Sizes planes{x.size(0), x.size(1) / patches.positions.size(0)};
  const Expr blank = broadcast_to(Term(0).like(x), joined(planes, {product(patches.padded)}));
  const Expr sums = scatter_slices(blank, 2, targets, reshape(x, joined(planes, {targets.size(0)})), Combine::Add);
  for (Margin& margin : patches.margins) margin = {Size(0) - margin.before, Size(0) - margin.after};
  return squeeze(pad(unflatten(sums, 2, patches.padded), patches.margins), axis_range(0, 3 - input.rank()));
}

// Whether the indices come straight from a max pool whose windows do not overlap, so that none occurs twice.
bool has_distinct_indices(Arguments& args, int count) {
  std::optional<Arguments> pool = args.producer("indices");
  if (!pool || !pool->name_has("_with_indices") ||
      pool->integers("kernel_size").size() != static_cast<std::size_t>(count))
    return false;
  const Integers sizes = pool->integers("kernel_size", count), dilations = pool->integers("dilation", count);
  const Integers strides = pool->integers("stride").empty() ? sizes : pool->integers("stride", count);
  for (int i = 0; i < count; ++i) {
    if (Window{sizes[i], strides[i], dilations[i], {}}.extent() > strides[i]) return false;
  }
  return true;
}

Expr max_unpool(Arguments& args) {
  args.ignore({"stride", "padding"});  // they only settled the output's size
  const Sizes sizes = args.sizes("output_size");
  const Expr x = args.self();
  const int count = static_cast<int>(sizes.size()), first = x.rank() - count;
  const Expr blank = broadcast_to(Term(0).like(x), joined(x.sizes(0, first), {product(sizes)}));
  // Adding needs no search for each place's last writer.
  const Expr written =
      scatter_along(blank, first, flatten(args.tensor("indices"), first, x.rank()), flatten(x, first, x.rank()),
                    has_distinct_indices(args, count) ? Combine::Add : Combine::Replace);
  return unflatten(written, first, sizes);
}

}  // namespace

void add_patches(Lowerings& table) {
  table.add("im2col", im2col);
  table.add("col2im", col2im);
  table.add("max_unpool2d max_unpool3d", max_unpool);
}

}  // namespace circlet::converter
