#pragma once

#include "runtime/io/pt2/json.h"
#include "runtime/ir/graph.h"

namespace circlet::pt2 {

// Gives the model the conditions on its inputs' sizes that the export lists as Python. One that cannot be read, or
// that speaks of anything but sizes, leaves a note.
void read_guards(Json program, Model& model);

}  // namespace circlet::pt2
