#pragma once

#include "converter/expression/movement.h"

namespace circlet::converter {

// x[indices], as PyTorch reads it, brought down to one index tensor along one axis.
struct AdvancedIndex {
  Axes order;      // brings the indexed axes together
  int first, end;  // where they then are
  Expr positions;  // along those axes merged into one

  // An undefined index takes a whole axis; a boolean one takes as many as it has.
  AdvancedIndex(Expr x, const Exprs& indices);

  Expr merged(Expr x) const { return flatten(transpose(x, order), first, end); }
};

bool is_mask(Expr index);

}  // namespace circlet::converter
