#pragma once

#include <cstring>

#include "kernels/fast/integer_elementwise.h"
#include "kernels/fast/patches.h"
#include "kernels/fast/split.h"

// Brings a quantized image into the form that the integer products read. Private to this room.
namespace circlet::fast {

// What is added to each byte, to make it signed or unsigned as the products of quads take it.
inline int lift_of(const Loops& table, Stored stored) {
  return (stored.type == IntegerType::kInt8 ? 128 : 0) - (table.integer.signed_quads ? 128 : 0);
}

inline std::uint8_t flip_of(const Loops& table, Stored stored) { return lift_of(table, stored) != 0 ? 0x80 : 0; }

// As such bytes.
inline void stage(const Loops& table, const char* in, Stored stored, std::uint8_t* out, Index count) {
  table.integer.flip_bytes(in, flip_of(table, stored), out, count);
}

// As distances from the zero point.
inline void stage(const Loops& table, const char* in, Stored stored, std::int16_t* out, Index count) {
  table.integer.centre(in, stored, out, count);
}

// Writes the image out with its padding, and with `pixel_size` elements to a pixel.
template <typename T>
void stage_image(const Loops& table, const Patches& patches, Index channels, Index pixel_size, const void* in,
                 Stored stored, T zero, T* staged, Parallel& parallel) {
  const Index pixel_bytes = channels * width_of(stored.type);
  for_each_run(parallel, patches.line_count(), patches.line_size(), [&](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      const Patches::Line line = patches.line(i);
      const Index line_size = (line.before + line.inside + line.after) * pixel_size;
      const char* from = static_cast<const char*>(in) + line.source * pixel_bytes;
      T* to = staged + i * line_size;
      if (channels == pixel_size) {
        to = std::fill_n(to, line.before * pixel_size, zero);
        stage(table, from, stored, to, line.inside * channels);
        std::fill_n(to + line.inside * channels, line.after * pixel_size, zero);
        continue;
      }
      std::fill_n(to, line_size, zero);
      Index x = 0;
      if (sizeof(T) == 1 && pixel_size == 4) {
        // A word at a time. What it takes of the next pixel meets weights of zero.
        for (const std::uint32_t flips = flip_of(table, stored) * 0x01010101U; (line.inside - x) * channels >= 4; ++x) {
          std::uint32_t word = 0;
          std::memcpy(&word, from + x * channels, 4);
          word ^= flips;
          std::memcpy(to + (line.before + x) * 4, &word, 4);
        }
      }
      for (; x < line.inside; ++x)
        stage(table, from + x * pixel_bytes, stored, to + (line.before + x) * pixel_size, channels);
    }
  });
}

}  // namespace circlet::fast
