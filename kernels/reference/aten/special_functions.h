#pragma once

namespace circlet::aten {

// The modified Bessel function of the first kind, of order 0 or 1, times exp(-|x|).
double scaled_bessel(int order, double x);

}  // namespace circlet::aten
