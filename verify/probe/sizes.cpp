#include "verify/probe/sizes.h"

#include <algorithm>

#include "runtime/core/error.h"

namespace circlet::verify {
namespace {

enum class Choice { Traced, Least, Next, Larger, Most };
constexpr std::array kChoices = {Choice::Traced, Choice::Least, Choice::Next, Choice::Larger, Choice::Most};
constexpr std::int64_t kUntracedSize = 3;

std::int64_t pick(Choice choice, std::int64_t traced, std::int64_t lowest, std::optional<std::int64_t> highest,
                  std::int64_t ordinal) {
  constexpr std::int64_t kLargestTraced = std::int64_t{1} << 40U;
  traced = std::clamp<std::int64_t>(traced, 0, kLargestTraced);
  const std::int64_t affordable = std::max<std::int64_t>(4 * traced, 32);
  const std::array<std::int64_t, kChoices.size()> sizes = {traced, 1, traced + 1 + ordinal, 2 * traced + 3,
                                                           highest ? affordable : traced - 1};
  const std::int64_t size = sizes[static_cast<std::size_t>(choice)];
  if (choice == Choice::Traced) return size;
  return std::min(std::max({size, lowest, std::int64_t{1}}),
                  std::min(highest.value_or(INT64_MAX), affordable + ordinal));
}

const Value& input_value(const Model& source, std::size_t position) {
  return source.entry().value(source.entry().inputs[position]);
}

// The inputs' shapes on the samples, with any sizes that the candidate fixes.
std::vector<Shape> traced_shapes(const Model& source, std::vector<Shape> shapes) {
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const auto& expressions = input_value(source, i).aten.sizes;
    for (std::size_t axis = 0; axis < shapes[i].size(); ++axis) {
      if (shapes[i][axis] != kDynamic) continue;
      const bool is_symbolic = axis < expressions.size() && expressions[axis] != nullptr;
      shapes[i][axis] = is_symbolic ? expressions[axis]->hint.value_or(kUntracedSize) : kUntracedSize;
    }
  }
  return shapes;
}

// A Circle file does not say which dynamic sizes go together, so all of them move alike.
InputSizes circle_sizes(std::vector<Shape> shapes, Choice choice) {
  for (Shape& shape : shapes) std::replace(shape.begin(), shape.end(), kDynamic, pick(choice, kUntracedSize, 1, {}, 0));
  return {std::move(shapes)};
}

InputSizes symbolic_sizes(const Model& source, const std::vector<Shape>& allowed, Choice choice) {
  InputSizes sizes{traced_shapes(source, allowed)};
  sizes.symbols = bind_sizes(source, sizes.shapes);
  if (choice == Choice::Traced) return sizes;
  std::int64_t ordinal = 0;
  for (auto& entry : sizes.symbols) {
    const auto declares = [&](const SizeRange& range) {
      return range.size->function == "Symbol" && range.size->symbol == entry.first;
    };
    const auto found = std::find_if(source.size_ranges.begin(), source.size_ranges.end(), declares);
    const SizeRange range = found == source.size_ranges.end() ? SizeRange() : *found;
    entry.second = pick(choice, entry.second, range.lowest.value_or(2), range.highest, ordinal++);
  }
  for (std::size_t i = 0; i < allowed.size(); ++i) {
    const Shape resolved = resolve_shape(input_value(source, i), sizes.symbols).value_or(sizes.shapes[i]);
    for (std::size_t axis = 0; axis < resolved.size(); ++axis) {
      if (allowed[i][axis] == kDynamic) sizes.shapes[i][axis] = resolved[axis];
    }
  }
  sizes.symbols = bind_sizes(source, sizes.shapes);
  return sizes;
}

}  // namespace

std::vector<InputSizes> choose_sizes(const Model& source, const std::vector<Shape>& allowed) {
  std::vector<InputSizes> chosen;
  for (const Choice choice : kChoices) {
    try {
      InputSizes sizes =
          source.dialect == Dialect::Aten ? symbolic_sizes(source, allowed, choice) : circle_sizes(allowed, choice);
      const auto is_same = [&](const InputSizes& known) { return known.shapes == sizes.shapes; };
      if (std::none_of(chosen.begin(), chosen.end(), is_same)) chosen.push_back(std::move(sizes));
    } catch (Error& error) {
      // Other sizes may break a constraint between inputs; the first must hold.
      if (choice == Choice::Traced || error.kind() != ErrorKind::BadInput) throw error.in_file(source.path);
    }
  }
  return chosen;
}

}  // namespace circlet::verify
