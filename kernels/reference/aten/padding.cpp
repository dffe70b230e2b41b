#include <algorithm>

#include "kernels/reference/aten/registry.h"
#include "kernels/reference/aten/strided.h"

namespace circlet::aten {
namespace {

// Where a position outside an axis of `size` elements takes its value from.
std::int64_t source_of(std::int64_t position, std::int64_t size, std::string_view mode) {
  if (mode == "replicate") return std::clamp<std::int64_t>(position, 0, std::max<std::int64_t>(size - 1, 0));
  if (position >= 0 && position < size) return position;
  if (mode == "reflect") return position < 0 ? -position : 2 * (size - 1) - position;
  require(mode == "circular", "'{}' is no padding mode", printable(mode));
  return position < 0 ? position + size : position - size;
}

// `amounts` holds a pair for each padded axis, the last axis first.
Tensor pad(Tensor x, const Shape& amounts, std::string_view mode, Scalar value = Scalar::integer(0)) {
  require(amounts.size() % 2 == 0 && amounts.size() / 2 <= x.rank(), "{} amounts cannot pad a tensor of rank {}",
          amounts.size(), x.rank());
  Shape before, after;
  for (std::size_t pair = amounts.size() / 2; pair-- > 0;) {
    before.push_back(amounts[2 * pair]);
    after.push_back(amounts[2 * pair + 1]);
  }
  if (mode == "constant") return padded(x, before, after, value);
  for (std::size_t i = 0; i < before.size(); ++i) {
    const std::size_t axis = x.rank() - before.size() + i;
    if (mode == "circular") {  // this mode alone crops before it pads
      const std::int64_t front = std::min<std::int64_t>(before[i], 0), back = std::min<std::int64_t>(after[i], 0);
      x = narrowed(x, axis, -front, x.shape()[axis] + front + back);
      before[i] -= front;
      after[i] -= back;
    }
    const std::int64_t size = x.shape()[axis];
    std::vector<std::int64_t> sources = offsets_of({size + before[i] + after[i]}, {1});
    for (std::int64_t& source : sources) {
      source = source_of(source - before[i], size, mode);
      require(source >= 0 && source < size, "the padding is too wide for a dimension of size {}", size);
    }
    x = taken_along(x, axis, sources);
  }
  return x;
}

Scalar fill_value(const Arguments& args) { return args.has("value") ? args.scalar("value") : Scalar::integer(0); }

}  // namespace

void add_padding(Registry& registry) {
  registry.add("pad", Numerics::Moves, [](const Arguments& args) {
    return pad(args.self(), args.integers("pad"), args.text("mode"), fill_value(args));
  });
  registry.add("constant_pad_nd", Numerics::Moves, [](const Arguments& args) {
    return pad(args.self(), args.integers("pad"), "constant", fill_value(args));
  });
  registry.add("reflection_pad1d reflection_pad2d reflection_pad3d", Numerics::Moves,
               [](const Arguments& args) { return pad(args.self(), args.integers("padding"), "reflect"); });
  registry.add("replication_pad1d replication_pad2d replication_pad3d", Numerics::Moves,
               [](const Arguments& args) { return pad(args.self(), args.integers("padding"), "replicate"); });
}

}  // namespace circlet::aten
