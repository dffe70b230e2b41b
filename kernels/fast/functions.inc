// The functions of one element. This one list makes the enumeration, the vector loops and their tests.
// CIRCLET_FUNCTION(name, bound, on a vector x, exactly on a double x)
// The bound is in units of u, relative to the exact result, down to the smallest normal number.
CIRCLET_FUNCTION(kIdentity, 0, x, x)
CIRCLET_FUNCTION(kNegate, 0, -x, -x)
CIRCLET_FUNCTION(kAbs, 0, magnitude(x), std::abs(x))
CIRCLET_FUNCTION(kSquare, 1, x * x, x * x)
CIRCLET_FUNCTION(kSqrt, 1, square_root(x), std::sqrt(x))
CIRCLET_FUNCTION(kRsqrt, 3, 1 / square_root(x), 1 / std::sqrt(x))
CIRCLET_FUNCTION(kReciprocal, 1, 1 / x, 1 / x)
CIRCLET_FUNCTION(kCube, 2.01, x * x * x, x * x * x)
CIRCLET_FUNCTION(kRound, 0, nearest_whole(x), std::nearbyint(x))
CIRCLET_FUNCTION(kFloor, 0, nearest_whole(x) > x ? nearest_whole(x) - 1 : nearest_whole(x), std::floor(x))
// From here on, a function costs enough to be worth a second thread sooner.
CIRCLET_FUNCTION(kExp, 3, exponential(x), std::exp(x))
CIRCLET_FUNCTION(kLog, 3, logarithm(x), std::log(x))
CIRCLET_FUNCTION(kSin, 4, sine<false>(x), std::sin(x))
CIRCLET_FUNCTION(kCos, 4, sine<true>(x), std::cos(x))
CIRCLET_FUNCTION(kTanh, 4, hyperbolic_tangent(x), std::tanh(x))
CIRCLET_FUNCTION(kLogistic, 5, logistic(x), 1 / (1 + std::exp(-x)))
CIRCLET_FUNCTION(kSilu, 6, silu(x), x * (1 / (1 + std::exp(-x))))
CIRCLET_FUNCTION(kHardSwish, 4, x * (clamped(x + 3, Vec{}, splat(6)) * (1.0F / 6)),
                 x * std::fmin(std::fmax(x + 3, 0), 6) / 6)
