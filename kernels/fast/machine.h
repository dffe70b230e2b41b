#pragma once

#include "kernels/fast/types.h"
#include "runtime/core/parallel.h"

// This machine's limits, measured with all the pool's threads. Each call takes some milliseconds.
namespace circlet::fast {

// Floating-point operations a second, on the active instruction set.
double measure_arithmetic(Parallel& parallel);

// Bytes read and written a second by memcpy, when its source and its target take `bytes` together.
double measure_bandwidth(Index bytes, Parallel& parallel);

}  // namespace circlet::fast
