// Operators that read and write elements by index.
#include <algorithm>
#include <cmath>

#include "kernels/reference/onnx/arrays.h"
#include "kernels/reference/onnx/operators.h"

namespace circlet::onnx {
namespace {

using Whole = std::int64_t;

TensorType gather_type(const Arguments& args) {
  args.require_indices(1);
  const int axis = args.axis(0);
  return {args.dtype(),
          joined(part_of(args.shape(), 0, axis), args.shape(1), part_of(args.shape(), axis + 1, args.rank()))};
}

Tensor gather(const Arguments& args) {
  const int axis = args.axis(0);
  const Whole size = args.shape()[axis];
  return gathered(args[0], axis,
                  zip_integers(args[1], args[1], [=](Whole at, Whole) { return checked_index(at, size); }));
}

void check_element_indices(const Arguments& args) {
  args.require_indices(1);
  require(args.rank(1) == args.rank(), "its indices must have the rank of its data");
  for (int axis = 0; axis < args.rank(); ++axis) {
    require(axis == args.axis(0) || is_open(args.shape()[axis]) || args.shape(1)[axis] <= args.shape()[axis],
            "its indices are larger than its data along axis {}", axis);
  }
}

// For each index, the row-major position in the data that it stands for.
Tensor element_positions(const Arguments& args) {
  const int axis = args.axis(0);
  const Shape strides = row_major_strides(args.shape());
  const Wholes indices(args[1]);
  Tensor positions = Tensor::zeros(DType::Int64, args.shape(1));
  Whole* out = wholes_of(positions);
  Shape place(args.rank());
  for (Whole i = 0; i < positions.size(); ++i, advance(place, args.shape(1))) {
    for (int k = 0; k < args.rank(); ++k) {
      out[i] += strides[k] * (k == axis ? checked_index(indices[i], args.shape()[k]) : place[k]);
    }
  }
  return positions;
}

TensorType gather_elements_type(const Arguments& args) {
  check_element_indices(args);
  return {args.dtype(), args.shape(1)};
}

// How many axes of the data a tuple of indices reaches, those of the batch included.
int indexed_axes(const Arguments& args) {
  args.require_indices(1);
  const Whole batch = args.integer("batch_dims", 0);
  require(batch >= 0 && batch < std::min(args.rank(0), args.rank(1)), "it cannot have {} batch axes", batch);
  const Whole depth = args.shape(1).back();
  if (is_open(depth)) throw UnknownRank{};
  require(batch + depth <= args.rank(), "its indices have {} entries, which is more than its data has axes", depth);
  for (Whole axis = 0; axis < batch; ++axis) agreed(args.shape(0)[axis], args.shape(1)[axis]);
  return static_cast<int>(batch + depth);
}

TensorType gather_tuples_type(const Arguments& args) {
  const int indexed = indexed_axes(args);
  return {args.dtype(),
          joined(part_of(args.shape(1), 0, args.rank(1) - 1), part_of(args.shape(), indexed, args.rank()))};
}

// For each tuple, the row-major position of its slice among the indexed axes.
Tensor tuple_positions(const Arguments& args) {
  const int batch = static_cast<int>(args.integer("batch_dims", 0)), indexed = indexed_axes(args);
  Tensor positions = Tensor::zeros(DType::Int64, part_of(args.shape(1), 0, args.rank(1) - 1));
  const Whole per_batch = product(positions.shape(), batch, args.rank(1) - 1);
  const Wholes indices(args[1]);
  for (Whole i = 0, next = 0; i < positions.size(); ++i) {
    Whole at = i / per_batch;
    for (int axis = batch; axis < indexed; ++axis) {
      at = at * args.shape()[axis] + checked_index(indices[next++], args.shape()[axis]);
    }
    wholes_of(positions)[i] = at;
  }
  return positions;
}

Tensor gather_tuples(const Arguments& args) {
  const int indexed = indexed_axes(args);
  const Shape slices = joined({product(args.shape(), 0, indexed)}, part_of(args.shape(), indexed, args.rank()));
  return gathered(args[0].reshaped(slices), 0, tuple_positions(args));
}

std::string reduction_of(const Arguments& args) {
  return args.choice("reduction", {"none", "add", "mul", "max", "min"});
}

bool replaces(const Node& node) { return node.attributes.get_or("reduction", "none") == Attribute("none"); }

Scalar combined(Scalar old, Scalar update, std::string_view reduction) {
  if (reduction == "none") return update;
  if (!old.is_real()) {
    const Whole a = old.as_integer(), b = update.as_integer();
    if (reduction == "add") return Scalar::integer(wrapping_sum(a, b));
    if (reduction == "mul") return Scalar::integer(wrapping_product(a, b));
    return Scalar::integer(reduction == "max" ? std::max(a, b) : std::min(a, b));
  }
  const double a = old.as_real(), b = update.as_real();
  if (reduction == "add") return Scalar::real(a + b);
  if (reduction == "mul") return Scalar::real(a * b);
  return std::isnan(b) || (reduction == "max" ? b > a : b < a) ? update : old;
}

// Each position takes the next `run` elements of the updates.
Tensor scattered(const Arguments& args, const Tensor& positions, Whole run) {
  const std::string reduction = reduction_of(args);
  const Tensor updates = args[2].contiguous();
  const Wholes at(positions);
  Tensor result = args[0].widened().clone();
  for (Whole i = 0; i < updates.size(); ++i) {
    const Whole place = at[i / run] * run + i % run;
    result.set(place, combined(result.at(place), updates.at(i), reduction));
  }
  if (reduction != "none") args.note_terms(positions.size() * run / result.size());
  return result;
}

TensorType scatter_type(const Arguments& args, const Shape& updates) {
  reduction_of(args);
  args.fact(2);
  args.require_same_dtype({0, 2});
  args.require_shape(2, updates);
  return args.type();
}

TensorType scatter_elements_type(const Arguments& args) { return scatter_type(args, gather_elements_type(args).shape); }

Tensor scatter_tuples(const Arguments& args) {
  return scattered(args, tuple_positions(args), product(args.shape(), indexed_axes(args), args.rank()));
}

TensorType cache_update_type(const Arguments& args) {
  const int axis = args.axis(-2);
  require(axis > 0, "its axis cannot be the batch's");
  args.choice("mode", {"linear", "circular"});
  args.fact(1);
  args.require_same_dtype({0, 1});
  args.require_shape(1, with_size(args.shape(), axis, kDynamic));
  args.require_indices(2);
  args.require_shape(2, {args.shape()[0]});
  return args.type();
}

Tensor cache_update(const Arguments& args) {
  const int axis = args.axis(-2);
  const Whole size = args.shape()[axis];
  const bool wraps = args.choice("mode", {"linear", "circular"}) == "circular";
  const Tensor cache = args[0].widened().clone();
  for (Whole sample = 0; sample < args.shape()[0]; ++sample) {
    const Whole first = args.has(2) ? args[2].integer(sample) : 0;
    if (first < 0 || (!wraps && first > size - args.shape(1)[axis])) {
      fail(ErrorKind::Undefined, "the update at {} does not fit a cache of {}", first, size);
    }
    for (Whole step = 0; step < args.shape(1)[axis]; ++step) {
      picked(picked(cache, axis, (first % size + step) % size), 0, sample)
          .assign(picked(picked(args[1], axis, step), 0, sample));
    }
  }
  return cache;
}

Tensor true_positions(const Tensor& x) {
  const Reals elements(x);
  Integers positions;
  for (Whole i = 0; i < x.size(); ++i) {
    if (elements[i] != 0) positions.push_back(i);
  }
  return Tensor::of_integers(DType::Int64, {std::ssize(positions)}, positions);
}

TensorType nonzero_type(const Arguments& args) {
  if (args.rank() == 0) refuse("a scalar operand is not supported, since runtimes disagree on its result");
  return {DType::Int64, {args.rank(), kDynamic}};
}

Tensor nonzero(const Arguments& args) {
  const Tensor positions = unsqueezed(true_positions(args[0]), 0);
  const auto column = [&](const Shape& entries) {
    return Tensor::of_integers(DType::Int64, {args.rank(), 1}, entries);
  };
  return zip_integers(zip_integers(positions, column(row_major_strides(args.shape())), std::divides()),
                      column(args.shape()), std::modulus());
}

TensorType compress_type(const Arguments& args) {
  require(args.dtype(1) == DType::Bool && args.rank(1) == 1, "its condition must be a vector of bools");
  const Whole count = args.knows(1) ? true_positions(args[1]).size() : kDynamic;
  return {args.dtype(), args.has_attribute("axis") ? with_size(args.shape(), args.axis(0), count) : Shape{count}};
}

Tensor compress(const Arguments& args) {
  const bool has_axis = args.has_attribute("axis");
  const Tensor x = has_axis ? args[0] : args[0].reshaped({args[0].size()}), positions = true_positions(args[1]);
  const int axis = has_axis ? args.axis(0) : 0;
  checked_index(positions.integer(positions.size() - 1), x.shape()[axis]);
  return gathered(x, axis, positions);
}

TensorType one_hot_type(const Arguments& args) {
  args.require_shape(2, {2});
  const Whole depth = args.knows(1) ? args.scalar(1).as_integer() : kDynamic;
  require(!args.knows(1) || depth > 0, "its depth must be positive");
  Shape shape = args.shape();
  shape.insert(shape.begin() + axis_in(args.integer("axis", -1), shape.size() + 1), depth);
  return {args.dtype(2), shape};
}

Tensor one_hot(const Arguments& args) {
  const int axis = axis_in(args.integer("axis", -1), args.shape().size() + 1);
  const Whole depth = args.result().shape[axis];
  const Wholes indices(args[0]);
  Tensor is_on = Tensor::zeros(DType::Int64, joined(args.shape(), {depth}));
  for (Whole i = 0; i < args[0].size(); ++i) {
    if (indices[i] >= -depth && indices[i] < depth) wholes_of(is_on)[i * depth + checked_index(indices[i], depth)] = 1;
  }
  return gathered(args[2], 0, moved_axis(is_on, args.rank(), axis));
}

}  // namespace

void add_indexing(Operators& table) {
  using enum Numerics;
  constexpr Traits kScatters = Traits(Sums, Form::Moves).only_if(replaces).leaving(Open::RepeatedIndices);
  table["Gather"] = {2, "axis", Moves, gather_type, gather};
  table["GatherElements"] = {2, "axis", Moves, gather_elements_type, [](const Arguments& args) {
                               return gathered(args[0].reshaped({args[0].size()}), 0, element_positions(args));
                             }};
  table["GatherND"] = {2, "batch_dims", Moves, gather_tuples_type, gather_tuples};
  table["Scatter"] =
      table["ScatterElements"] = {3, "axis reduction", kScatters, scatter_elements_type,
                                  [](const Arguments& args) { return scattered(args, element_positions(args), 1); }};
  table["ScatterND"] = {3, "reduction", kScatters,
                        [](const Arguments& args) { return scatter_type(args, gather_tuples_type(args).shape); },
                        scatter_tuples};
  table["TensorScatter"] = {3, "axis mode", Moves, cache_update_type, cache_update};
  table["NonZero"] = {1, "", Steps, nonzero_type, nonzero};
  table["Compress"] = {2, "axis", Moves, compress_type, compress};
  table["OneHot"] = {3, "axis", Steps, one_hot_type, one_hot};
}

}  // namespace circlet::onnx
