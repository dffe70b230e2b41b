#include "verify/probe/index_ranges.h"

#include <algorithm>
#include <set>

#include "verify/part.h"
#include "verify/probe/probe.h"
#include "verify/thresholds.h"

namespace circlet::verify {
namespace {

bool is_whole(const Side& side, ValueId id) { return !is_floating(side.graph().value(id).type.dtype); }

// The nodes that compute integers from the input, and those that use them as indices.
std::vector<std::size_t> index_users(const Side& source, ValueId input) {
  std::set<std::size_t> nodes;
  for (std::vector<ValueId> open = {input}; !open.empty();) {
    const ValueId id = open.back();
    open.pop_back();
    for (const std::size_t position : source.flow().readers(id)) {
      const std::vector<ValueId>& results = source.node(position).outputs;
      const auto is_unknown = [&](ValueId result) { return source.is_shaped_by_data(result); };
      if (source.home(position).is_inner || source.is_heavy(position) || results.empty() ||
          std::any_of(results.begin(), results.end(), is_unknown) || !source.reads_data(position))
        continue;
      const bool goes_on = is_whole(source, results[0]);
      if ((goes_on || takes_indices(source, position)) && nodes.insert(position).second && goes_on)
        open.insert(open.end(), results.begin(), results.end());
    }
  }
  return {nodes.begin(), nodes.end()};
}

// What else the users read: each other input's sample or first content, and zeros for what is computed from reals.
std::optional<Tensor> stand_in(const Side& source, ValueId id, const SizeBindings& sizes) {
  const Value& value = source.graph().value(id);
  const std::optional<Shape> shape = is_static(value.type.shape) ? value.type.shape : resolve_shape(value, sizes);
  if (!shape || !is_static(*shape)) return std::nullopt;
  const std::vector<ValueId>& inputs = source.graph().inputs;
  const auto position = static_cast<std::size_t>(std::find(inputs.begin(), inputs.end(), id) - inputs.begin());
  Tensor known = position < source.model().sample_inputs.size() ? source.model().sample_inputs[position] : Tensor();
  for (const State& state : source.model().states) {
    if (state.input == position && state.initial.defined()) known = state.initial;
  }
  if (is_whole(source, id) && known.size() > 0)
    return known.shape() == *shape ? known : Tensor::full(value.type.dtype, *shape, known.at(0));
  return Tensor::zeros(value.type.dtype, {}).view(*shape, Shape(shape->size(), 0), 0);
}

}  // namespace

IndexRange reach_of(DType dtype, double reach) {
  if (is_floating(dtype)) reach = std::min(reach, 1 / unit_roundoff(dtype));
  const auto most = static_cast<std::int64_t>(std::min(reach, 0x1p61));
  if (is_floating(dtype)) return {-most, most};
  const std::int64_t share = byte_width(dtype) < 4 ? 1 : 2;
  return {std::max(-most, lowest_integer(dtype) / share), std::min(most, highest_integer(dtype) / share)};
}

IndexRange defined_range(IndexRange limits, std::int64_t known, const std::function<bool(std::int64_t)>& is_defined) {
  known = std::clamp(known, limits.lowest, limits.highest);
  if (!is_defined(known)) return limits;
  const auto furthest = [&](std::int64_t end) {
    // A hash may be defined at the very end and not in between, and a divisor everywhere but at zero.
    if (is_defined(end)) return end;
    std::int64_t inside = known, outside = end;
    for (std::int64_t step = 1; std::abs(outside - inside) > 1; step *= step < INT64_MAX / 4 ? 2 : 1) {
      const std::int64_t stride = std::min(step, std::abs(outside - inside) / 2);
      const std::int64_t next = inside + (end > known ? stride : -stride);
      (is_defined(next) ? inside : outside) = next;
    }
    return inside;
  };
  const std::int64_t highest = furthest(limits.highest);
  return {furthest(limits.lowest), highest, highest < limits.highest};
}

bool takes_indices(const Side& side, std::size_t position) {
  const std::vector<ValueId>& inputs = side.node(position).inputs;
  const Form form = side.form(position);
  return (form == Form::Moves || form == Form::Other) && !side.rearranges(position) &&
         std::any_of(inputs.begin(), inputs.end(), [&](ValueId id) {
           return id != kNoValue && side.holds_data(id) && is_integer(side.graph().value(id).type.dtype);
         });
}

std::optional<IndexRange> infer_index_range(const Side& source, ValueId input, const SizeBindings& sizes) {
  const std::vector<std::size_t> nodes = index_users(source, input);
  if (std::none_of(nodes.begin(), nodes.end(), [&](std::size_t node) { return takes_indices(source, node); }))
    return std::nullopt;
  const auto is_entry = [&](ValueId id) { return source.holds_data(id) && !is_whole(source, id); };
  Part part(source, source.cutter().around(nodes, {}, 0, is_entry));
  std::vector<Tensor> entries;
  std::size_t own = 0;
  for (const ValueId id : part.cut().entries) {
    const std::optional<Tensor> tensor = stand_in(source, id, sizes);
    if (!tensor) return std::nullopt;
    if (id == input) own = entries.size();
    entries.push_back(*tensor);
  }
  if (entries.at(own).size() == 0) return std::nullopt;
  const TensorType type = entries[own].type();
  const IndexRange limits = reach_of(type.dtype, kIntegerReach);
  IndexRange range = defined_range(limits, entries[own].integer(0), [&](std::int64_t value) {
    entries[own] = Tensor::full(type.dtype, type.shape, Scalar::integer(value));
    try {
      part.run(entries);
      return true;
    } catch (const Error& error) {
      if (!is_models_failure(error) && error.kind() != ErrorKind::Limit) throw;
      return false;
    }
  });
  range.distinct = range.is_limited && std::any_of(nodes.begin(), nodes.end(), [&](std::size_t node) {
                     return source.leaves_open(node, Open::RepeatedIndices);
                   });
  return range.is_limited || range.lowest > limits.lowest ? std::optional(range) : std::nullopt;
}

void make_distinct(std::span<std::int64_t> values, const Shape& shape, const IndexRange& range) {
  const std::int64_t places = range.highest + 1;
  if (places <= 0) return;
  const std::int64_t run = std::cmp_less_equal(values.size(), places) ? places : std::min(places, shape.back());
  std::set<std::int64_t> taken;
  for (std::int64_t& value : values) {
    if (std::cmp_equal(taken.size(), run)) taken.clear();
    while (!taken.insert((value % places + places) % places).second) value = (value % places + places + 1) % places;
  }
}

bool must_be_sorted(const Side& source, ValueId id) {
  const std::vector<std::size_t>& readers = source.flow().readers(id);
  return std::any_of(readers.begin(), readers.end(), [&](std::size_t position) {
    const Node& node = source.node(position);
    if (source.rearranges(position)) return must_be_sorted(source, node.outputs[0]);
    const Attribute sequence = node.attributes.get_or("sorted_sequence", node.attributes.get_or("boundaries", {}));
    return sequence.is<Operand>() && node.inputs[sequence.operand().slot] == id;
  });
}

Tensor sorted_rows(const Tensor& tensor) {
  std::vector<double> values = tensor.to_reals();
  const std::int64_t row = tensor.rank() == 0 ? 1 : tensor.shape().back();
  for (auto first = values.begin(); first != values.end(); first += row) {
    std::sort(first, first + row, [](double a, double b) { return std::isnan(b) ? !std::isnan(a) : a < b; });
  }
  return Tensor::of_reals(tensor.dtype(), tensor.shape(), values);
}

}  // namespace circlet::verify
