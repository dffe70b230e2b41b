#pragma once

#include <cmath>
#include <map>
#include <optional>

#include "runtime/ir/size_expression.h"
#include "verify/boundary.h"
#include "verify/side.h"

namespace circlet::verify {

// Stands for infinity in bounds, so that zero times it is zero.
inline constexpr double kUnbounded = 1e100;

// A tensor is centre + radii * z, where the elements of z that share a group have a length of at most one. Intervals
// blow up across a product, and this does not.
struct Ball {
  Tensor centre, radii, groups;
};

// What each element of a value can be, whatever the inputs. The tensors are float64, and have the value's shape.
struct Bounds {
  Tensor lowest, highest;
  std::optional<Ball> ball;
  Tensor exact;  // in place of the others: the value itself, where no data changes it

  static Bounds between(const Shape& shape, double lowest, double highest);
  // The part of an element's interval within `reach` of zero, or else its nearer end.
  Interval at(std::int64_t position, double reach = HUGE_VAL) const;
};

// Finds the bounds of a source's values, at the sizes of one probe. Nothing is computed before it is asked for.
class BoundsFinder {
 public:
  BoundsFinder(const Side& source, std::vector<Tensor> inputs, const Settings& settings);

  Bounds of(ValueId id);

 private:
  Bounds of_input(std::size_t position);
  Bounds compute(ValueId wanted);
  std::vector<std::size_t> nodes_for(ValueId wanted);
  void settle_states();
  bool grow_states(bool in_strides);
  Tensor evaluate(ValueId id) const;
  Shape shape_of(ValueId id) const;

  const Side& source_;
  std::vector<Tensor> inputs_;
  const Settings& settings_;
  SizeBindings sizes_;
  std::map<ValueId, Bounds> at_inputs_, known_;
  bool has_states_ = false;
};

}  // namespace circlet::verify
