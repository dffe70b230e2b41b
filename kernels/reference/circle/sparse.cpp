// Operators on tensors that are mostly one value, and on lists of keys.

#include <algorithm>
#include <cmath>
#include <map>

#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/layout.h"

namespace circlet::circle {
namespace {

using Long = std::int64_t;

Long checked(Long index, Long size, std::string_view what) {
  if (index < 0 || index >= size) fail(ErrorKind::Undefined, "{} is {}, outside 0 to {}", what, index, size - 1);
  return index;
}

// Where the coordinates that start at `first` point, in a tensor of this shape.
Long place_of(const Longs& coordinates, Long first, std::span<const Long> shape) {
  Long place = 0;
  for (const Long size : shape) place = place * size + checked(coordinates[first++], size, "an index");
  return place;
}

// The operands are a row of coordinates for each element, the result's shape, the elements, and the value elsewhere.
TensorType sparse_to_dense_rule(const Operands& operands) {
  operands.require_integer(0);
  operands.require_same_dtype(2, 3);
  const Shape &indices = operands.shape(0), shape = operands.sizes(1);
  require(indices.size() <= 2, "the indices have rank {}", indices.size());
  same_size(indices.size() == 2 ? indices[1] : 1, std::ssize(shape), "the numbers of coordinates and of axes");
  if (!operands.shape(2).empty()) same_shape(operands.shape(2), {indices.empty() ? 1 : indices[0]});
  same_size(size_product(operands.shape(3), 0, operands.shape(3).size()), 1, "the default's size and a scalar's");
  return {operands.dtype(2), shape};
}

Tensor sparse_to_dense(Call& call, const TensorType& type) {
  const Longs indices(call.input(0));
  const Tensor& elements = call.input(2);
  Tensor y = broadcast(call.input(3).reshaped({}).widened(), type.shape).clone();
  for (Long i = 0; i < (call.input(0).rank() == 0 ? 1 : call.input(0).shape()[0]); ++i)
    y.set(place_of(indices, i * std::ssize(type.shape), type.shape), elements.at(elements.rank() == 0 ? 0 : i));
  return y;
}

TensorType matrix_diag_rule(const Operands& operands) {
  TensorType type = operands.type(0);
  require(!type.shape.empty(), "the operand is a scalar");
  type.shape.push_back(type.shape.back());
  return type;
}

TensorType set_diag_rule(const Operands& operands) {
  operands.require_same_dtype(0, 1);
  Shape diagonals = operands.shape(0);
  require(diagonals.size() >= 2, "the operand must have rank 2 or more");
  const Long columns = diagonals.back();
  diagonals.pop_back();
  diagonals.back() = std::min(diagonals.back(), columns);
  same_shape(operands.shape(1), diagonals);
  return operands.type(0);
}

Tensor with_diagonals(Tensor matrices, const Tensor& diagonals) {
  const Long columns = matrices.shape().back(), rows = matrices.shape()[matrices.rank() - 2];
  const Long length = diagonals.shape().back();
  for (Long i = 0; i < diagonals.size(); ++i)
    matrices.set(i / length * rows * columns + i % length * (columns + 1), diagonals.at(i));
  return matrices;
}

// The second operand says how much of each sequence is reversed.
TensorType reverse_sequence_rule(const Operands& operands) {
  operands.require_integer(1);
  const Shape& shape = operands.shape(0);
  const std::size_t batch = checked_axis(integer_option(operands.node(), "batch_dim"), shape.size());
  require(batch != checked_axis(integer_option(operands.node(), "seq_dim"), shape.size()), "seq_dim is batch_dim");
  same_shape(operands.shape(1), {shape[batch]});
  return operands.type(0);
}

Tensor reverse_sequence(Call& call, const TensorType& type) {
  const Lanes batches(type.shape, checked_axis(integer_option(call.node(), "batch_dim"), type.shape.size()));
  const Lanes steps(type.shape, checked_axis(integer_option(call.node(), "seq_dim"), type.shape.size()));
  const Longs lengths(call.input(1));
  Integers places = progression(element_count(type.shape), 0, 1);
  for (Long& place : places) {
    const Long length = checked(lengths[place / batches.inner % batches.length], steps.length + 1, "a length");
    const Long step = place / steps.inner % steps.length;
    if (step < length) place += (length - 1 - 2 * step) * steps.inner;
  }
  return pick(call.input(0), {places}).reshaped(type.shape);
}

struct Distinct {
  Integers firsts, numbers;  // where each distinct element first stands, and which of them each element is
};

Distinct distinct(const Tensor& x) {
  std::map<std::pair<double, Long>, Long> known;
  Distinct found;
  for (Long i = 0; i < x.size(); ++i) {
    std::pair<double, Long> key{0, i};  // each NaN is another element
    if (!is_floating(x.dtype())) key.second = x.integer(i);
    if (is_floating(x.dtype()) && !std::isnan(x.real(i))) key = {x.real(i), -1};
    const auto [entry, is_new] = known.try_emplace(key, std::ssize(known));
    if (is_new) found.firsts.push_back(i);
    found.numbers.push_back(entry->second);
  }
  return found;
}

Types unique_rule(const Operands& operands) {
  const Shape& shape = operands.shape(0, 1);
  const Long count = operands.content(0).defined() ? std::ssize(distinct(operands.content(0)).firsts) : kDynamic;
  return {{operands.dtype(0), {count}}, {operands.index_dtype("idx_out_type", DType::Int32), shape}};
}

Tensors unique(Call& call, const Types& types) {
  const Distinct found = distinct(call.input(0));
  return {pick(call.input(0), {found.firsts}), Tensor::of_integers(types[1].dtype, types[1].shape, found.numbers)};
}

// The operands are the keys to look up, the table's sorted keys, and its rows. A key that it lacks gives zeros.
Types lookup_rule(const Operands& operands) {
  for (const std::size_t slot : {0, 1}) operands.require_integer(slot);
  TensorType rows = operands.type(2);
  require(!rows.shape.empty(), "the table is a scalar");
  same_size(rows.shape[0], operands.shape(1, 1)[0], "the numbers of keys and of rows");
  rows.shape[0] = operands.shape(0, 1)[0];
  return {rows, {DType::UInt8, operands.shape(0)}};
}

Tensors look_up(Call& call, const Types& types) {
  const Integers keys = call.input(1).to_integers();
  if (!std::is_sorted(keys.begin(), keys.end())) fail(ErrorKind::Undefined, "the table's keys are not sorted");
  const Long width = size_product(types[0].shape, 1, types[0].shape.size());
  Integers starts, hits;
  for (const Long key : call.input(0).to_integers()) {
    const auto found = std::lower_bound(keys.begin(), keys.end(), key);
    hits.push_back(found != keys.end() && *found == key ? 1 : 0);
    starts.push_back(hits.back() == 1 ? (found - keys.begin()) * width : kOutside);
  }
  return {pick(call.input(2), {starts, progression(width, 0, 1)}).reshaped(types[0].shape),
          Tensor::of_integers(DType::UInt8, types[1].shape, hits)};
}

// The operands are row numbers, their places in a sparse tensor, its shape, their weights, and the table. The rows
// are combined along the sparse tensor's last axis.
TensorType bag_rule(const Operands& operands) {
  for (const std::size_t slot : {0, 1}) operands.require_integer(slot);
  for (const std::size_t slot : {3, 4}) operands.require_floating(slot);
  Shape shape = operands.sizes(2);
  const Shape& table = operands.shape(4);
  require(!shape.empty() && table.size() >= 2, "the sparse tensor or the table has too low a rank");
  same_shape(operands.shape(1), {operands.shape(0, 1)[0], std::ssize(shape)});
  same_shape(operands.shape(3), operands.shape(0));
  shape.pop_back();
  shape.insert(shape.end(), table.begin() + 1, table.end());
  return {operands.dtype(4), shape};
}

Tensor bags(Call& call, const TensorType& type) {
  const Longs rows(call.input(0)), places(call.input(1));
  const Reals weights(call.input(3));
  const Tensor& table = call.input(4);
  const Long rank = call.input(2).size(), width = size_product(table.shape(), 1, table.rank());
  const std::string combiner = enum_option(call.node(), "combiner", "SUM");
  Result<double> y(type);
  std::fill_n(y.data(), y.size(), 0.0);
  std::map<Long, double> totals;
  for (Long i = 0; i < rows.size(); ++i) {
    const Long bag = place_of(places, i * rank, std::span(type.shape).first(static_cast<std::size_t>(rank - 1)));
    const Long row = checked(rows[i], table.shape()[0], "a row number");
    for (Long k = 0; k < width; ++k) y[bag * width + k] += weights[i] * table.real(row * width + k);
    if (combiner != "SUM") totals[bag] += combiner == "MEAN" ? weights[i] : weights[i] * weights[i];
  }
  for (const auto& [bag, total] : totals) {
    for (Long k = 0; k < width; ++k) y[bag * width + k] /= combiner == "MEAN" ? total : std::sqrt(total);
  }
  call.note_terms(rows.size());
  return y.finish();
}

}  // namespace

void define_sparse(Definitions& d) {
  d.add("SPARSE_TO_DENSE", sparse_to_dense_rule, sparse_to_dense);
  d.add("MATRIX_DIAG", matrix_diag_rule, [](Call& call, const TensorType& type) {
    return with_diagonals(Tensor::wide(type.dtype, type.shape), call.input(0));
  });
  d.add("MATRIX_SET_DIAG", set_diag_rule,
        [](Call& call, const TensorType&) { return with_diagonals(call.input(0).widened().clone(), call.input(1)); });
  d.add("REVERSE_SEQUENCE", reverse_sequence_rule, reverse_sequence);
  d.add("UNIQUE", {unique_rule, unique});
  d.add("HASHTABLE_LOOKUP", {lookup_rule, look_up});
  d.add("EMBEDDING_LOOKUP_SPARSE", bag_rule, bags);
}

}  // namespace circlet::circle
