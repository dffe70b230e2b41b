#include "converter/expression/products.h"
#include "converter/expression/special.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

enum Interpolation { kLinear, kNearest, kCubic };
enum Outside { kZeros, kBorder, kMirror };

// A pixel for each point of the grid, and its share in that point's value.
struct Neighbour {
  Expr position, share;
};

// Where a coordinate beyond the image is read from.
Expr folded_in(Expr at, const Size& size, std::int64_t outside, bool aligns_corners) {
  if (outside == kZeros) return at;
  if (outside == kMirror) {
    const double overhang = aligns_corners ? 0 : 0.5;
    const Size span = larger(aligns_corners ? size - 1 : size, 1);
    at = (span - abs(floor_mod(at + overhang, span * 2) - span)) - overhang;
  }
  return clamp(at, 0, size - 1);
}

std::vector<Neighbour> neighbours_along(Arguments& args, Expr coordinate, const Size& size) {
  const std::int64_t interpolation = args.integer("interpolation_mode"), outside = args.integer("padding_mode");
  require(interpolation >= kLinear && interpolation <= kCubic && outside >= kZeros && outside <= kMirror,
          "a mode is unknown");
  const bool corners = args.flag("align_corners");
  Expr at = corners ? (coordinate + 1) * 0.5 * (size - 1) : ((coordinate + 1) * size - 1) * 0.5;
  if (interpolation != kCubic) at = folded_in(at, size, outside, corners);

  std::vector<Neighbour> all;
  const auto add = [&](Expr pixel, const Term& share) {
    const Expr inside = clamp(pixel, 0, size - 1);
    all.push_back({cast(inside, DType::Int32), select(equal(inside, pixel), share.like(at), 0)});
  };
  const Expr below = floor(at), fraction = at - below;
  if (interpolation == kNearest) {
    add(round_even(at), 1);
  } else if (interpolation == kLinear) {
    add(below, 1 - fraction);
    add(below + 1, fraction);
  } else {
    for (int tap = -1; tap <= 2; ++tap)
      add(folded_in(below + tap, size, outside, corners), cubic_weight(fraction - tap, -0.75));
  }
  return all;
}

Expr grid_sample(Arguments& args) {
  const Expr x = args.self(), grid = args.operand("grid");
  const int count = x.rank() - 2;
  require(count == 2 || count == 3, "an input of rank {} cannot be sampled", x.rank());
  std::vector<Neighbour> corners{
      {along_axis(iota(args.builder(), x.size(0)), 0, count + 1), args.builder().number(x.dtype(), 1)}};
  for (int axis = 0; axis < count; ++axis) {
    const Size size = x.size(2 + axis);
    std::vector<Neighbour> finer;
    for (const Neighbour& own : neighbours_along(args, pick(grid, -1, count - 1 - axis), size)) {
      for (const Neighbour& outer : corners)
        finer.push_back({outer.position * size + own.position, outer.share * own.share});
    }
    corners = finer;
  }
  const Expr pixels = flatten(channels_last(x), 0, count + 1);
  Expr total;
  for (const Neighbour& corner : corners) {
    const Expr term = gather(pixels, 0, corner.position) * unsqueeze(corner.share, -1);
    total = total.defined() ? total + term : term;
  }
  return channels_first(total);
}

Expr affine_grid(Arguments& args) {
  const Expr theta = args.operand("theta");
  const Sizes size = args.sizes("size");
  require(size.size() == 4 || size.size() == 5, "a size of {} entries is no image's", size.size());
  const Sizes spatial(size.begin() + 2, size.end());
  const int count = static_cast<int>(spatial.size());
  Exprs columns;
  for (int axis = count; axis-- > 0;) {
    const Size length = spatial[axis], span = args.flag("align_corners") ? larger(length - 1, 1) : length;
    const Expr line = cast(iota(args.builder(), length) * 2 + (1 - length), theta.dtype()) / span;
    columns.push_back(flatten(broadcast_to(along_axis(line, axis, count), spatial)));
  }
  columns.push_back(broadcast_to(args.builder().number(theta.dtype(), 1), {product(spatial)}));
  return unflatten(matmul(stack(columns, 1), swap_axes(theta, 1, 2)), 1, spatial);
}

}  // namespace

void add_grid_sampling(Lowerings& table) {
  table.add("grid_sampler grid_sampler_2d grid_sampler_3d", grid_sample);
  table.add("affine_grid_generator", affine_grid);
}

}  // namespace circlet::converter
