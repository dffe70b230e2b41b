#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "runtime/core/files.h"
#include "runtime/io/circle/circle_file.h"

namespace circlet::circle_io {

struct MetadataEntry {
  std::string name;
  Bytes content;
};

// ONE's origin tables and Circlet's annotations, each only if the model has something to put there. `add_buffer`
// stores a state's initial content and gives its number.
std::vector<MetadataEntry> write_metadata(const CircleFile& file, bool with_output_signatures,
                                          const std::function<std::uint32_t(const Tensor&)>& add_buffer);

// Gives the nodes their origins and traces, and the entry points their states. Damaged origin tables leave a note.
void read_metadata(const std::vector<MetadataEntry>& entries, const std::function<Bytes(std::uint32_t)>& buffer,
                   CircleFile& file);

}  // namespace circlet::circle_io
