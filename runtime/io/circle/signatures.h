#pragma once

#include <functional>
#include <vector>

#include "runtime/io/circle/circle_file.h"

namespace circlet::wire {
struct Model;
}

namespace circlet::circle_io {

// One for each of the file's signatures, or else the first graph, without a key. `spend` is told the bytes copied.
std::vector<EntryPoint> read_signatures(const wire::Model& root, const std::vector<Graph>& graphs,
                                        const std::function<void(std::size_t)>& spend);

}  // namespace circlet::circle_io
