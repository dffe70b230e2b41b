#pragma once

#include <unordered_map>

#include "converter/expression/builder.h"

namespace circlet::converter {

// The values that a graph's integers and truth values can take on any input, as far as the operators show it.
class IntegerRanges {
 public:
  struct Range {
    double low, high;
  };

  // Nodes must be noted in execution order. A value that none has given spans its type.
  void note(Builder& builder, const Node& node);
  void note_equal(Expr known, Expr other) { narrow(other, of(known)); }

  // Whether `dtype` holds every value that `x` can take, exactly.
  bool fits(Expr x, DType dtype);

 private:
  Range of(Expr x);
  Range of_data(Builder& builder, const Node& node);
  void narrow(Expr x, Range range);

  std::unordered_map<ValueId, Range> ranges_;
};

}  // namespace circlet::converter
