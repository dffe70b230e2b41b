// Operators whose positions come from data. No index wraps, and each is checked.

#include <algorithm>
#include <cmath>

#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/layout.h"

namespace circlet::circle {
namespace {

using Long = std::int64_t;

Long checked_index(Long index, Long position, std::size_t axis, Long size) {
  if (index >= 0 && index < size) return index;
  throw Error(ErrorKind::Undefined,
              fmt::format("element {} of the indices is {}, but axis {} has size {}", position, index, axis, size),
              fmt::format("Indices must be from 0 to {}; Circle does not wrap negative ones. Check the inputs that "
                          "produce this index.",
                          size - 1));
}

Shape spliced(const Shape& head, std::size_t head_end, const Shape& tail, std::size_t tail_begin) {
  Shape shape(head.begin(), head.begin() + static_cast<Long>(head_end));
  shape.insert(shape.end(), tail.begin() + static_cast<Long>(tail_begin), tail.end());
  return shape;
}

std::size_t batch_axes(const Node& node, std::size_t indices_rank) {
  const Long given = integer_option(node, "batch_dims");
  return given < 0 ? checked_axis(given, indices_rank) : checked_axis(given, indices_rank + 1);
}

TensorType gather_rule(const Operands& operands) {
  const Shape &params = operands.shape(0), &indices = operands.shape(1);
  operands.require_integer(1);
  const std::size_t axis = checked_axis(integer_option(operands.node(), "axis"), params.size());
  const std::size_t batches = batch_axes(operands.node(), indices.size());
  require(batches <= axis, "batch_dims is {}, past axis {}", batches, axis);
  for (std::size_t i = 0; i < batches; ++i) same_size(params[i], indices[i], "the batch sizes");
  const Shape front = spliced(params, axis, indices, batches);
  return {operands.dtype(0), spliced(front, front.size(), params, axis + 1)};
}

// Decodes only the rows that are read, which start at these elements.
Tensor decoded_rows(const Tensor& table, const Integers& starts, Long length) {
  Tensor rows = allocate_like(table, {std::ssize(starts), length});
  for (Long row = 0; row < std::ssize(starts); ++row) {
    rows.view({length}, {1}, row * length).assign(table.view({length}, {1}, table.offset() + starts.data()[row]));
  }
  return rows;
}

Tensor gather_along(const Tensor& params, const Tensor& given, std::size_t axis, std::size_t batch_rank,
                    const Shape& shape) {
  const Lanes lanes(params.shape(), axis);
  const Longs indices(given);
  const Long batches = size_product(params.shape(), 0, batch_rank), per_batch = indices.size() / batches;
  Offsets offsets{progression(lanes.outer, 0, lanes.length * lanes.inner), {}, progression(lanes.inner, 0, 1)};
  Integers& chosen = offsets[1];
  for (Long i = 0; i < indices.size(); ++i)
    chosen.push_back(checked_index(indices[i], i, axis, lanes.length) * lanes.inner);
  if (params.encoding() != nullptr && params.is_contiguous() && lanes.outer == 1)
    return decoded_rows(params, chosen, lanes.inner).reshaped(shape);
  if (batches == 1) return pick(params, offsets).reshaped(shape);

  Integers starts = progression(size_product(lanes.outer, per_batch), 0, 1);
  for (Long& start : starts) {
    const Long row = start / per_batch, batch = row / (lanes.outer / batches);
    start = offsets[0].data()[row] + chosen.data()[batch * per_batch + start % per_batch];
  }
  return pick(params, {starts, offsets[2]}).reshaped(shape);
}

Tensor gather(Call& call, const TensorType& type) {
  return gather_along(call.input(0), call.input(1),
                      checked_axis(integer_option(call.node(), "axis"), call.input(0).rank()),
                      batch_axes(call.node(), call.input(1).rank()), type.shape);
}

// The operands are the row numbers and the table.
TensorType embedding_rule(const Operands& operands) {
  operands.require_integer(0);
  require(!operands.shape(1).empty(), "the table is a scalar");
  return {operands.dtype(1), spliced(operands.shape(0, 1), 1, operands.shape(1), 1)};
}

// What indices [..., depth] select from `shape`.
Shape selected_shape(const Operands& operands, std::size_t slot, const Shape& shape) {
  const Shape& indices = operands.shape(slot);
  operands.require_integer(slot);
  require(!indices.empty() && indices.back() >= 0 && indices.back() <= std::ssize(shape),
          "the last axis of the indices must have a fixed size of at most {}", shape.size());
  return spliced(indices, indices.size() - 1, shape, static_cast<std::size_t>(indices.back()));
}

// Where in `shape` each row of coordinates points.
Integers coordinate_offsets(const Tensor& given, const Shape& shape) {
  const Longs indices(given);
  const Shape steps = element_steps(shape);
  Integers offsets = progression(size_product(given.shape(), 0, given.rank() - 1), 0, 0);
  Long position = 0;
  for (Long& offset : offsets) {
    for (std::size_t axis = 0; static_cast<Long>(axis) < given.shape().back(); ++axis, ++position) {
      offset += checked_index(indices[position], position, axis, shape[axis]) * steps[axis];
    }
  }
  return offsets;
}

Tensor gather_nd(Call& call, const TensorType& type) {
  Integers starts = coordinate_offsets(call.input(1), call.input(0).shape());
  const Long length = element_count(type.shape) / std::ssize(starts);
  return pick(call.input(0), {std::move(starts), progression(length, 0, 1)}).reshaped(type.shape);
}

// Folds equal slices of `updates` into the result at `starts`, skipping kOutside.
template <typename T>
Tensor scatter(Call& call, const TensorType& type, const Tensor& updates, const Integers& starts, T initial,
               T (*fold)(T, T)) {
  const Elements<T> values(updates);
  Result<T> y(type);
  std::fill_n(y.data(), y.size(), initial);
  const Long length = starts.empty() ? 0 : values.size() / std::ssize(starts);
  const T* from = values.data();
  std::map<Long, Long> hits;
  for (const Long start : starts) {
    if (start != kOutside) {
      std::transform(y.data() + start, y.data() + start + length, from, y.data() + start, fold);
      call.note_terms(std::max(call.terms(), ++hits[start]));
    }
    from += length;
  }
  return y.finish();
}

enum class Fold { Sum, Product, Maximum, Minimum };

Tensor scatter(Call& call, const TensorType& type, const Tensor& updates, const Integers& starts, Fold fold) {
  const auto choice = static_cast<std::size_t>(fold);
  if (is_floating(type.dtype)) {
    constexpr double (*kFolds[])(double, double) = {
        [](double a, double b) { return a + b; }, [](double a, double b) { return a * b; },
        [](double a, double b) { return std::max(a, b); }, [](double a, double b) { return std::min(a, b); }};
    const double initial[] = {0, 1, -highest_real(type.dtype), highest_real(type.dtype)};
    return scatter(call, type, updates, starts, initial[choice], kFolds[choice]);
  }
  using Bits = std::uint64_t;
  constexpr Long (*kFolds[])(Long, Long) = {
      [](Long a, Long b) { return static_cast<Long>(static_cast<Bits>(a) + static_cast<Bits>(b)); },
      [](Long a, Long b) { return static_cast<Long>(static_cast<Bits>(a) * static_cast<Bits>(b)); },
      [](Long a, Long b) { return std::max(a, b); }, [](Long a, Long b) { return std::min(a, b); }};
  const Long initial[] = {0, 1, lowest_integer(type.dtype), highest_integer(type.dtype)};
  return scatter(call, type, updates, starts, initial[choice], kFolds[choice]);
}

// The operands are indices, updates and the result's shape. Updates at one place add up.
TensorType scatter_nd_rule(const Operands& operands) {
  const Shape shape = operands.sizes(2);
  same_shape(operands.shape(1), selected_shape(operands, 0, shape));
  return {operands.dtype(1), shape};
}

// The operands are data, a segment for each of its slices, and in the unsorted forms the number of segments.
TensorType segment_rule(const Operands& operands) {
  const Shape &data = operands.shape(0), &ids = operands.shape(1);
  operands.require_integer(1);
  require(ids.size() <= data.size(), "the segment ids have a higher rank than the data");
  same_shape(ids, spliced(data, ids.size(), {}, 0));
  Long segments = kDynamic;
  if (operands.node().op != "SEGMENT_SUM") {
    if (const auto count = operands.integer(2)) segments = checked_index(*count, 0, 0, INT32_MAX);
  } else if (const auto known = operands.integers(1)) {
    segments = known->empty() ? 0 : checked_index(known->back(), std::ssize(*known) - 1, 0, INT32_MAX) + 1;
  }
  return {operands.dtype(0), spliced({segments}, 1, data, ids.size())};
}

Tensor fold_segments(Call& call, const TensorType& type, Fold fold) {
  const Long length = size_product(type.shape, 1, type.shape.size());
  Integers starts = call.input(1).to_integers();
  Long position = 0;
  for (Long& id : starts) {
    id = id < 0 ? kOutside : checked_index(id, position, 0, type.shape[0]) * length;
    ++position;
  }
  return scatter(call, type, call.input(0), starts, fold);
}

TensorType where_rule(const Operands& operands) {
  Long count = kDynamic;
  if (operands.content(0).defined()) {
    const Tensor condition = operands.content(0).cast(DType::Bool);
    count = std::count(condition.values<std::uint8_t>().begin(), condition.values<std::uint8_t>().end(), 1);
  }
  return {DType::Int64, {count, std::ssize(operands.shape(0))}};
}

// The coordinates of the nonzero elements.
Tensor where(Call& call, const TensorType& type) {
  const Longs condition(call.input(0).cast(DType::Bool));
  const Shape &shape = call.input(0).shape(), steps = element_steps(shape);
  Result<Long> y(type);
  Long* to = y.data();
  for (Long i = 0; i < condition.size(); ++i) {
    for (std::size_t axis = 0; condition[i] != 0 && axis < shape.size(); ++axis) *to++ = i / steps[axis] % shape[axis];
  }
  return y.finish();
}

}  // namespace

void define_indexing(Definitions& d) {
  d.add("GATHER", gather_rule, gather);
  d.add("EMBEDDING_LOOKUP", embedding_rule, [](Call& call, const TensorType& type) {
    return gather_along(call.input(1), call.input(0), 0, 0, type.shape);
  });
  const auto gather_nd_rule = [](const Operands& operands) {
    return TensorType{operands.dtype(0), selected_shape(operands, 1, operands.shape(0))};
  };
  d.add("GATHER_ND", gather_nd_rule, gather_nd);
  d.add("SCATTER_ND", scatter_nd_rule, [](Call& call, const TensorType& type) {
    return scatter(call, type, call.input(1), coordinate_offsets(call.input(0), type.shape), Fold::Sum);
  });
  d.add("WHERE", where_rule, where);

  const auto segments = [&](const char* op, Fold fold) {
    d.add(op, segment_rule, [=](Call& call, const TensorType& type) { return fold_segments(call, type, fold); });
  };
  segments("SEGMENT_SUM", Fold::Sum);
  segments("UNSORTED_SEGMENT_SUM", Fold::Sum);
  segments("UNSORTED_SEGMENT_PROD", Fold::Product);
  segments("UNSORTED_SEGMENT_MAX", Fold::Maximum);
  segments("UNSORTED_SEGMENT_MIN", Fold::Minimum);
}

}  // namespace circlet::circle
