// StableHLO's padding, windows, gather and scatter, after its specification, and the two builtins made for them.

#include <algorithm>
#include <cmath>

#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/evaluation.h"
#include "kernels/reference/circle/layout.h"
#include "runtime/core/limits.h"

namespace circlet::circle {
namespace {

using Long = std::int64_t;

Integers list_option(const Node& node, std::string_view name) {
  Integers values = node.attributes.get_or(name, Attribute::List()).integers();
  for (const Long value : values)
    require(value >= INT32_MIN && value <= INT32_MAX, "the option '{}' holds {}", name, value);
  return values;
}

// One entry for each axis, none below `least`; an absent list has `least` everywhere.
Integers for_each_axis(Integers values, std::size_t rank, Long least, std::string_view what) {
  if (values.empty()) values.resize(rank, std::max<Long>(least, 0));
  require(values.size() == rank, "there are {} {} for {} axes", values.size(), what, rank);
  for (const Long value : values) require(value >= least && value <= INT32_MAX, "one of the {} is {}", what, value);
  return values;
}

void require_scalar_like_data(const Operands& operands, std::size_t slot) {
  operands.require_same_dtype(0, slot);
  same_size(size_product(operands.shape(slot), 0, operands.shape(slot).size()), 1, "an operand's size and a scalar's");
}

// Steps through every index of a shape, in row-major order.
bool advance(Shape& index, const Shape& shape) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

// Elements are moved `spacing` apart, and then the edges grow, or shrink where negative.
struct Spreading {
  Integers low, high, spacing;

  Shape shape_of(Shape shape) const {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == kDynamic) continue;
      const Long spread = shape[axis] == 0 ? 0 : size_sum(size_product(shape[axis] - 1, spacing[axis]), 1);
      shape[axis] = std::max<Long>(spread + low[axis] + high[axis], 0);
    }
    return shape;
  }

  Tensor apply(const Tensor& x, const Tensor& fill) const {
    const Shape shape = shape_of(x.shape()), steps = element_steps(x.shape());
    require_within_limit({DType::Float64, shape});
    if (element_count(shape) == 0) return Tensor::wide(x.dtype(), shape);
    Offsets offsets;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      for (Long& at : offsets.emplace_back(progression(shape[axis], -low[axis], 1))) {
        const bool is_element = at >= 0 && at % spacing[axis] == 0 && at / spacing[axis] < x.shape()[axis];
        at = is_element ? at / spacing[axis] * steps[axis] : kOutside;
      }
    }
    return pick(x.widened(), offsets, fill.at(0));
  }
};

Spreading padding_of(const Node& node, std::size_t rank) {
  Integers spacing = for_each_axis(list_option(node, "interior_padding"), rank, 0, "interior paddings");
  for (Long& each : spacing) ++each;
  return {for_each_axis(list_option(node, "edge_padding_low"), rank, INT32_MIN, "paddings"),
          for_each_axis(list_option(node, "edge_padding_high"), rank, INT32_MIN, "paddings"), spacing};
}

Spreading dilation_of(Integers spacing, std::size_t rank) {
  return {Integers(rank), Integers(rank), for_each_axis(std::move(spacing), rank, 1, "dilations")};
}

TensorType pad_rule(const Operands& operands) {
  require_scalar_like_data(operands, 1);
  return {operands.dtype(0), padding_of(operands.node(), operands.shape(0).size()).shape_of(operands.shape(0))};
}

// The operands are the tensor, the spacing along each axis, and the value between.
TensorType dilate_rule(const Operands& operands) {
  require_scalar_like_data(operands, 2);
  const std::size_t rank = operands.shape(0).size();
  const std::optional<Integers> spacing = operands.integers(1);
  return {operands.dtype(0), spacing ? dilation_of(*spacing, rank).shape_of(operands.shape(0)) : Shape(rank, kDynamic)};
}

struct Sliding {
  Sliding(Integers window, Integers step, Integers spacing, std::size_t rank)
      : sizes(for_each_axis(std::move(window), rank, 1, "window sizes")),
        strides(for_each_axis(std::move(step), rank, 1, "strides")),
        dilations(for_each_axis(std::move(spacing), rank, 1, "dilations")) {}

  Shape shape_of(Shape shape) const {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const Long reach = (sizes[axis] - 1) * dilations[axis] + 1;
      if (shape[axis] != kDynamic) shape[axis] = shape[axis] < reach ? 0 : (shape[axis] - reach) / strides[axis] + 1;
    }
    return shape;
  }

  // Folds the windows' elements into `first`, one tap of all windows at a time.
  Tensor fold(const Tensor& x, const Tensor& first,
              const std::function<Tensor(const Tensor&, const Tensor&)>& combine) const {
    const Shape shape = shape_of(x.shape()), steps = element_steps(x.shape());
    Tensor folded = broadcast(first.reshaped({}), shape);
    Shape tap(shape.size());
    do {
      check_interrupt();
      Offsets offsets;
      for (std::size_t axis = 0; axis < shape.size(); ++axis)
        offsets.push_back(
            progression(shape[axis], tap[axis] * dilations[axis] * steps[axis], strides[axis] * steps[axis]));
      folded = combine(folded, pick(x, offsets));
    } while (advance(tap, sizes));
    return folded;
  }

  Integers sizes, strides, dilations;
};

// The operands are the tensor, the first value, and the windows' sizes, strides and dilations.
TensorType reduce_window_rule(const Operands& operands) {
  require_scalar_like_data(operands, 1);
  const std::size_t rank = operands.shape(0).size();
  const auto sizes = operands.integers(2), strides = operands.integers(3), dilations = operands.integers(4);
  if (!sizes || !strides || !dilations) return {operands.dtype(0), Shape(rank, kDynamic)};
  return {operands.dtype(0), Sliding(*sizes, *strides, *dilations, rank).shape_of(operands.shape(0))};
}

Tensor reduce_window(const std::map<std::string, Definition>& functions, Call& call) {
  const auto function = functions.find(enum_option(call.node(), "reduce_function", "UNSUPPORTED"));
  if (function == functions.end()) fail(ErrorKind::Unsupported, "it names no function to reduce by");
  const Sliding sliding(call.input(2).to_integers(), call.input(3).to_integers(), call.input(4).to_integers(),
                        call.input(0).rank());
  call.note_terms(element_count(sliding.sizes));
  return sliding.fold(call.input(0), call.input(1), [&](const Tensor& a, const Tensor& b) {
    Call pair(call.graph(), call.node(), {a, b}, call.parallel());
    return evaluate_unfused(function->second, pair)[0];
  });
}

// The subgraph that the option names, on one pair of elements.
Scalar combined(const Call& call, std::string_view option, Scalar a, Scalar b) {
  const DType dtype = call.input(0).dtype();
  Tensors pair{Tensor::wide(dtype, {}), Tensor::wide(dtype, {})};
  pair[0].set(0, a);
  pair[1].set(0, b);
  const Tensors results = call.run_graph(call.node().attributes.at(option).subgraph(), std::move(pair));
  require(results.size() == 1 && results[0].size() == 1, "its subgraph must give one element");
  return results[0].at(0);
}

std::pair<Spreading, Sliding> windows_of(const Node& node, std::size_t rank) {
  Spreading spreading = dilation_of(list_option(node, "base_dilations"), rank);
  const Integers padding = for_each_axis(list_option(node, "padding"), 2 * rank, INT32_MIN, "paddings");
  for (std::size_t axis = 0; axis < rank; ++axis) {
    spreading.low[axis] = padding[2 * axis];
    spreading.high[axis] = padding[2 * axis + 1];
  }
  return {spreading,
          {list_option(node, "window_dimensions"), list_option(node, "window_strides"),
           list_option(node, "window_dilations"), rank}};
}

TensorType windows_rule(const Operands& operands) {
  require_scalar_like_data(operands, 1);
  const auto [spreading, sliding] = windows_of(operands.node(), operands.shape(0).size());
  return {operands.dtype(0), sliding.shape_of(spreading.shape_of(operands.shape(0)))};
}

Tensor fold_windows(Call& call, const TensorType&) {
  const auto [spreading, sliding] = windows_of(call.node(), call.input(0).rank());
  call.note_terms(element_count(sliding.sizes));
  return sliding.fold(spreading.apply(call.input(0), call.input(1)), call.input(1),
                      [&](const Tensor& a, const Tensor& b) {
                        Tensor y = Tensor::wide(a.dtype(), a.shape());
                        for (Long i = 0; i < y.size(); ++i)
                          y.set(i, combined(call, "body_subgraph_index", a.at(i), b.at(i)));
                        return y;
                      });
}

// How gather and scatter read their indices. The result of the one, like the updates of the other, has some axes that
// lie within a slice of the operand, and others that choose the vector at which the slice starts.
class Slices {
 public:
  Slices(const Node& node, std::size_t operand_rank, Shape indices) : indices_(std::move(indices)) {
    const bool gathers = node.op == "STABLEHLO_GATHER";
    within_ = list_option(node, gathers ? "offset_dims" : "update_window_dims");
    started_ = list_option(node, gathers ? "start_index_map" : "scatter_dims_to_operand_dims");
    const Integers dropped = list_option(node, gathers ? "collapsed_slice_dims" : "inserted_window_dims");
    vector_axis_ = checked_axis(integer_option(node, "index_vector_dim"), indices_.size() + 1);
    if (vector_axis_ == indices_.size()) indices_.push_back(1);
    same_size(indices_[vector_axis_], std::ssize(started_), "the lengths of an index and of its map");
    for (Long& axis : started_) axis = static_cast<Long>(checked_axis(axis, operand_rank));
    for (std::size_t axis = 0; axis < operand_rank; ++axis) {
      if (std::find(dropped.begin(), dropped.end(), static_cast<Long>(axis)) == dropped.end()) kept_.push_back(axis);
    }
    const bool is_rising = std::adjacent_find(within_.begin(), within_.end(), std::greater_equal()) == within_.end();
    require(kept_.size() == within_.size() && is_rising &&
                (within_.empty() || (within_[0] >= 0 && std::cmp_less(within_.back(), rank()))),
            "the axes of a slice do not fit the operand");
  }

  std::size_t rank() const { return within_.size() + indices_.size() - 1; }

  // For slices of these sizes along the operand's axes.
  Shape shape(const Shape& slice) const {
    Shape shape = indices_;
    shape.erase(shape.begin() + static_cast<Long>(vector_axis_));
    for (std::size_t i = 0; i < within_.size(); ++i) shape.insert(shape.begin() + within_[i], slice[kept_[i]]);
    return shape;
  }

  // Where in the operand each element lies, or kOutside. With `slice`, a start is moved so that the slice fits.
  Integers places(const Shape& shape, const Longs& starts, const Shape& operand, const Shape* slice) const {
    const Shape index_steps = element_steps(indices_), steps = element_steps(operand);
    Integers places;
    Shape index(shape.size());
    for (bool more = element_count(shape) > 0; more; more = advance(index, shape)) {
      Shape at(operand.size());
      Long vector = 0;
      for (std::size_t axis = 0, inner = 0, outer = 0; axis < shape.size(); ++axis) {
        if (inner < within_.size() && std::cmp_equal(within_[inner], axis)) {
          at[kept_[inner++]] = index[axis];
        } else {
          vector += index[axis] * index_steps[outer < vector_axis_ ? outer : outer + 1];
          ++outer;
        }
      }
      for (std::size_t k = 0; k < started_.size(); ++k) {
        const auto axis = static_cast<std::size_t>(started_[k]);
        const Long start = starts[vector + static_cast<Long>(k) * index_steps[vector_axis_]];
        at[axis] += slice != nullptr ? std::clamp<Long>(start, 0, operand[axis] - (*slice)[axis])
                                     : std::clamp<Long>(start, INT32_MIN, INT32_MAX);
      }
      Long& place = places.emplace_back(0);
      for (std::size_t axis = 0; axis < at.size() && place != kOutside; ++axis)
        place = at[axis] >= 0 && at[axis] < operand[axis] ? place + at[axis] * steps[axis] : kOutside;
    }
    return places;
  }

 private:
  Shape indices_;
  std::size_t vector_axis_ = 0;
  Integers within_, started_;
  std::vector<std::size_t> kept_;  // the operand's axis for each of `within_`
};

TensorType gather_rule(const Operands& operands) {
  operands.require_integer(1);
  const Shape& shape = operands.shape(0);
  const Shape slice = for_each_axis(list_option(operands.node(), "slice_sizes"), shape.size(), 0, "slice sizes");
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    require(shape[axis] == kDynamic || slice[axis] <= shape[axis], "a slice is larger than the operand");
  return {operands.dtype(0), Slices(operands.node(), shape.size(), operands.shape(1)).shape(slice)};
}

Tensor gather(Call& call, const TensorType& type) {
  const Tensor& x = call.input(0);
  const Shape slice = for_each_axis(list_option(call.node(), "slice_sizes"), x.rank(), 0, "slice sizes");
  const Slices slices(call.node(), x.rank(), call.input(1).shape());
  return pick(x, {slices.places(type.shape, Longs(call.input(1)), x.shape(), &slice)}).reshaped(type.shape);
}

// The operands are the tensor, the indices and the updates. An update that falls outside is dropped.
TensorType scatter_rule(const Operands& operands) {
  operands.require_integer(1);
  operands.require_same_dtype(0, 2);
  const std::size_t rank = operands.shape(0).size();
  same_shape(operands.shape(2), Slices(operands.node(), rank, operands.shape(1)).shape(Shape(rank, kDynamic)));
  return operands.type(0);
}

Tensor scatter(Call& call, const TensorType& type) {
  const Tensor& updates = call.input(2);
  const Slices slices(call.node(), type.shape.size(), call.input(1).shape());
  Tensor y = call.input(0).widened().clone();
  Long position = 0;
  for (const Long place : slices.places(updates.shape(), Longs(call.input(1)), type.shape, nullptr)) {
    const Scalar update = updates.at(position++);
    if (place != kOutside) y.set(place, combined(call, "update_computation_subgraph_index", y.at(place), update));
  }
  call.note_terms(call.input(1).size());
  return y;
}

}  // namespace

void define_stablehlo(Definitions& d) {
  d.add("STABLEHLO_PAD", pad_rule, [](Call& call, const TensorType& type) {
    return padding_of(call.node(), type.shape.size()).apply(call.input(0), call.input(1));
  });
  d.add("DILATE", dilate_rule, [](Call& call, const TensorType& type) {
    return dilation_of(call.input(1).to_integers(), type.shape.size()).apply(call.input(0), call.input(2));
  });
  std::map<std::string, Definition> functions{{"ALL", d.all().at("LOGICAL_AND")}, {"ANY", d.all().at("LOGICAL_OR")}};
  for (const char* op : {"ADD", "MUL", "MINIMUM", "MAXIMUM"}) functions[op] = d.all().at(op);
  d.add("REDUCE_WINDOW", reduce_window_rule,
        [functions](Call& call, const TensorType&) { return reduce_window(functions, call); });
  d.add("STABLEHLO_REDUCE_WINDOW", windows_rule, fold_windows);
  d.add("STABLEHLO_GATHER", gather_rule, gather);
  d.add("STABLEHLO_SCATTER", scatter_rule, scatter);
}

}  // namespace circlet::circle
