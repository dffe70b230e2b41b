#include "kernels/fast/simd/halves.h"

#include "kernels/fast/loops/install.h"

namespace circlet::fast::CIRCLET_ISA {
namespace {

// The last, short vector passes through a buffer.
template <Vec (*kLoad)(const std::uint8_t*)>
void widen(const void* in, float* out, Index count) {
  const auto* from = static_cast<const std::uint8_t*>(in);
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) store(out + i, kLoad(from + 2 * i));
  if (i == count) return;
  std::uint8_t rest[2 * kLanes] = {};
  __builtin_memcpy(rest, from + 2 * i, static_cast<std::size_t>(2 * (count - i)));
  store(out + i, kLoad(rest), Part(count - i));
}

template <Halves (*kRound)(Vec)>
void narrow(const float* in, void* out, Index count) {
  auto* to = static_cast<std::uint8_t*>(out);
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Halves halves = kRound(load(in + i));
    __builtin_memcpy(to + 2 * i, &halves, sizeof halves);
  }
  if (i == count) return;
  const Halves rest = kRound(load(in + i, Part(count - i)));
  __builtin_memcpy(to + 2 * i, &rest, static_cast<std::size_t>(2 * (count - i)));
}

}  // namespace

void install_halves(Loops& table) {
  table.widen[static_cast<int>(Half::kFloat16)] = widen<load_float16>;
  table.widen[static_cast<int>(Half::kBFloat16)] = widen<load_bfloat16>;
  table.narrow[static_cast<int>(Half::kFloat16)] = narrow<to_float16>;
  table.narrow[static_cast<int>(Half::kBFloat16)] = narrow<to_bfloat16>;
}

}  // namespace circlet::fast::CIRCLET_ISA
