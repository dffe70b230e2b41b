#pragma once

#include "runtime/core/files.h"

namespace circlet {

// Writes a .pt2 file again, fit to be passed on: its stack traces name no folder of its author's, its sample inputs are
// zeros, and it has no extra files.
void write_redacted_pt2(const Bytes& file, Sink& sink);

}  // namespace circlet
