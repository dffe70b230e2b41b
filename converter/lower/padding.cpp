
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

// PyTorch lists the amounts from the last axis backwards.
Margins margins_of(Expr x, const Sizes& amounts) {
  require(amounts.size() % 2 == 0 && std::ssize(amounts) <= 2 * x.rank(), "the padding does not fit the tensor");
  Margins margins(x.rank());
  for (std::size_t i = 0; 2 * i < amounts.size(); ++i) margins[x.rank() - 1 - i] = {amounts[2 * i], amounts[2 * i + 1]};
  return margins;
}

Expr pad_from_inside(Expr x, const Margins& margins, std::string_view mode) {
  bool only_grows = true;
  for (const Margin& margin : margins) {
    only_grows = only_grows && margin.before.declared() >= 0 && margin.after.declared() >= 0;
  }
  if (mode == "reflect" && only_grows) return mirror_pad(x, margins);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Margin& margin = margins[axis];
    if (margin.before.is(0) && margin.after.is(0)) continue;
    const Size size = x.size(axis), last = size - 1;
    const Expr at = iota(x.builder(), size + (margin.before + margin.after)) - margin.before;
    if (mode == "circular") {
      // What is cut off does not come round again.
      const Size first = larger(Size(0) - margin.before, 0);
      x = gather(x, axis, floor_mod(at - first, size - first + smaller(margin.after, 0)) + first);
    } else {
      x = gather(x, axis, mode == "reflect" ? last - abs(abs(at) - last) : clamp(at, 0, last));
    }
  }
  return x;
}

Expr pad_in_mode(Arguments& args, std::string_view mode) {
  const Expr x = args.tensor("self");
  const Margins margins = margins_of(x, args.sizes(args.either("pad", "padding")));
  const Term value = args.has("value") ? Term(args.operand("value", x.dtype())) : Term(0);
  return mode == "constant" ? pad(x, margins, value) : pad_from_inside(x, margins, mode);
}

}  // namespace

void add_padding(Lowerings& table) {
  table.add("pad", [](Arguments& a) {
    return pad_in_mode(a, a.one_of("mode", {"constant", "reflect", "replicate", "circular"}));
  });
  table.add("constant_pad_nd", [](Arguments& a) { return pad_in_mode(a, "constant"); });
  table.add("reflection_pad1d reflection_pad2d reflection_pad3d",
            [](Arguments& a) { return pad_in_mode(a, "reflect"); });
  table.add("replication_pad1d replication_pad2d replication_pad3d",
            [](Arguments& a) { return pad_in_mode(a, "replicate"); });
}

}  // namespace circlet::converter
