#pragma once

#include "verify/compare/deviation.h"

namespace circlet::verify {

// Leading axes run down and trailing ones across, pooled to a small grid. Where `allowed` is 0, each miss counts 10.
ErrorPicture picture_error(const Tensor& expected, const Tensor& actual, double allowed, Nans nans);

}  // namespace circlet::verify
