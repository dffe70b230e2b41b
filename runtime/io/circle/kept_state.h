#pragma once

#include "runtime/io/circle/circle_file.h"

namespace circlet::circle_io {

// Takes the states that a runtime is to keep out of the entry points, and writes them into the graphs as variable
// tensors, or as resource variables with an initializer. Recurrent operators come to overwrite their state operands.
void hand_state_to_the_runtime(CircleFile& file);

}  // namespace circlet::circle_io
