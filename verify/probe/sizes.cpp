#include "verify/probe/sizes.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/error.h"
#include "verify/part.h"
#include "verify/segments/evidence.h"

namespace circlet::verify {
namespace {

constexpr std::int64_t kUntracedSize = 3, kLargestSize = std::int64_t{1} << 24U;
// In elements of all the source's tensors: for one set of sizes, and for all but those that every model gets.
constexpr double kMostElements = 0x1p27, kSpareElements = 0x1p28;
constexpr std::size_t kMostSets = 64;

const Value& input_value(const Model& source, std::size_t position) {
  return source.entry().value(source.entry().inputs[position]);
}

// The integers with which a graph computes on sizes, or on positions that follow from them.
void collect_size_constants(const Side& side, std::set<double>& numbers) {
  Cut cut;
  for (std::size_t position = 0; position < side.graph().nodes.size(); ++position) {
    const std::vector<ValueId>& results = side.node(position).outputs;
    if (side.varies(position) && !side.reads_data(position)) cut.nodes.push_back(position);
    if (results.empty() || !side.only_moves(position) || side.rearranges(position) ||
        is_static(side.graph().value(results[0]).type.shape))
      continue;
    // The ends of a slice.
    for (const auto& [name, option] : side.node(position).attributes) {
      if (option.is<std::int64_t>() && name != "dim" && name != "axis") numbers.insert(option.real());
    }
  }
  collect_constants(side, cut, numbers);
}

// A Circle file does not say which dynamic sizes go together, so all of them move alike, under this name.
constexpr const char* kEverySize = "";

class Chooser {
 public:
  Chooser(const Model& source, const std::vector<Shape>& allowed) : source_(source), allowed_(allowed) {
    std::vector<Shape> shapes = allowed;
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      const auto& expressions = input_value(source, i).aten.sizes;
      for (std::size_t axis = 0; axis < shapes[i].size(); ++axis) {
        if (shapes[i][axis] != kDynamic) continue;
        const bool is_symbolic = axis < expressions.size() && expressions[axis] != nullptr;
        shapes[i][axis] = is_symbolic ? expressions[axis]->hint.value_or(kUntracedSize) : kUntracedSize;
        if (!is_symbolic) traced_[kEverySize] = kUntracedSize;
      }
    }
    const SizeBindings symbols = in_file(source.path, [&] { return bind_sizes(source, shapes); });
    traced_.insert(symbols.begin(), symbols.end());
    chosen_.push_back({shapes, symbols});
  }

  const SizeBindings& traced() const { return traced_; }
  std::vector<InputSizes> take() { return std::move(chosen_); }

  SizeRange range_of(const std::string& symbol) const {
    const auto declares = [&](const SizeRange& range) {
      return range.size->function == "Symbol" && range.size->symbol == symbol;
    };
    const auto found = std::find_if(source_.size_ranges.begin(), source_.size_ranges.end(), declares);
    return found == source_.size_ranges.end() ? SizeRange() : *found;
  }

  // Takes the nearest sizes above these, or else below, that keep the source's constraints. Returns false if they cost
  // too much.
  bool add(const SizeBindings& changed, bool is_spare) {
    constexpr std::int64_t kFurthest = 16;
    for (std::int64_t step = 0; step < 2 * kFurthest; ++step) {
      const std::optional<InputSizes> sizes = bind(changed, step < kFurthest ? step : kFurthest - 1 - step);
      if (!sizes) continue;
      const auto is_same = [&](const InputSizes& known) { return known.shapes == sizes->shapes; };
      if (std::any_of(chosen_.begin(), chosen_.end(), is_same)) return true;
      const double elements = cost(*sizes);
      if (is_spare && (elements > std::min(kMostElements, spare_) || chosen_.size() == kMostSets)) return false;
      spare_ -= is_spare ? elements : 0;
      chosen_.push_back(*sizes);
      break;
    }
    return true;
  }

 private:
  std::optional<InputSizes> bind(const SizeBindings& changed, std::int64_t offset) const {
    SizeBindings symbols = traced_;
    for (const auto& [symbol, size] : changed) {
      // An export says "at least 2" of every size, and takes 1 all the same.
      const SizeRange range = range_of(symbol);
      const std::int64_t lowest = range.lowest.value_or(1) <= 2 ? 1 : *range.lowest;
      symbols[symbol] = std::max(lowest, std::min(std::min(size, range.highest.value_or(size)) + offset,
                                                  range.highest.value_or(kLargestSize)));
    }
    InputSizes sizes{allowed_};
    for (std::size_t i = 0; i < allowed_.size(); ++i) {
      const Shape resolved = resolve_shape(input_value(source_, i), symbols).value_or(allowed_[i]);
      for (std::size_t axis = 0; axis < resolved.size(); ++axis) {
        if (allowed_[i][axis] == kDynamic)
          sizes.shapes[i][axis] = resolved[axis] != kDynamic ? resolved[axis] : symbols[kEverySize];
        if (sizes.shapes[i][axis] < 0) return std::nullopt;
      }
    }
    try {
      sizes.symbols = bind_sizes(source_, sizes.shapes);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::BadInput) throw;
      return std::nullopt;
    }
    return sizes;
  }

  double cost(const InputSizes& sizes) const {
    constexpr double kElementsPerNode = 4096;
    std::int64_t longest = 1;
    for (const Shape& shape : sizes.shapes)
      longest = std::max(longest, shape.empty() ? 1 : *std::max_element(shape.begin(), shape.end()));
    double elements = 0;
    for (const Value& value : source_.entry().values) {
      double count = value.is_constant() ? 0.1 : 1;
      for (const std::int64_t size : resolve_shape(value, sizes.symbols).value_or(value.type.shape))
        count *= static_cast<double>(size == kDynamic ? longest : size);
      elements += count + kElementsPerNode;
    }
    return elements;
  }

  const Model& source_;
  const std::vector<Shape>& allowed_;
  SizeBindings traced_;
  std::vector<InputSizes> chosen_;
  double spare_ = kSpareElements;
};

}  // namespace

std::vector<std::int64_t> telling_sizes(const Graphs& graphs) {
  std::set<double> numbers, constants;
  for (const Side* side : {&graphs.source, &graphs.candidate}) collect_size_constants(*side, numbers);
  for (const double number : numbers) {
    if (std::abs(number) >= 2 && std::abs(number) < kLargestSize && number == std::round(number))
      constants.insert(std::abs(number));
  }
  std::vector<std::int64_t> sizes;
  for (const auto& [times, plus] : {std::pair(1, 2), {1, 0}, {1, 1}, {1, -1}, {2, 0}, {2, 1}, {2, -1}}) {
    for (auto constant = constants.rbegin(); constant != constants.rend(); ++constant)
      sizes.push_back(times * std::llround(*constant) + plus);
  }
  return sizes;
}

std::vector<InputSizes> choose_sizes(const Model& source, const std::vector<Shape>& allowed,
                                     const std::vector<std::int64_t>& telling) {
  Chooser chooser(source, allowed);
  const auto every = [&](auto size_for) {
    SizeBindings sizes = chooser.traced();
    std::int64_t ordinal = 0;
    for (auto& entry : sizes)
      entry.second = size_for(std::clamp<std::int64_t>(entry.second, 0, kLargestSize), ordinal++);
    return sizes;
  };
  if (chooser.traced().empty()) return chooser.take();
  chooser.add(every([](std::int64_t, std::int64_t) { return 1; }), false);
  chooser.add(every([](std::int64_t traced, std::int64_t ordinal) { return traced + 1 + ordinal; }), false);
  chooser.add(every([](std::int64_t traced, std::int64_t) { return 2 * traced + 3; }), true);
  for (std::size_t i = 0; i <= telling.size(); ++i) {
    for (const auto& [symbol, traced] : chooser.traced()) {
      // The declared end comes after one size past each constant, and where it costs too much, half of it, and so on.
      std::int64_t end =
          i == telling.size() / 7 ? std::min(chooser.range_of(symbol).highest.value_or(0), kLargestSize) : 0;
      while (end > 2 * traced && !chooser.add({{symbol, end}}, true)) end /= 2;
      if (end > 0) chooser.add({{symbol, end}}, true);
      chooser.add({{symbol, i < telling.size() ? telling[i] : 1}}, true);
    }
  }
  return chooser.take();
}

}  // namespace circlet::verify
