#pragma once

#include "converter/expression/builder.h"

namespace circlet::converter {

// Whether an image was computed with its channels last, as a convolution's result is. An operator that can be written
// in either order then needs no transpose in that one.
bool was_channels_last(Expr image);

}  // namespace circlet::converter
