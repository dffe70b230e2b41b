#include "kernels/fast/isa.h"

#include <sys/auxv.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "kernels/fast/loops.h"

namespace circlet::fast {

namespace portable {
void install(Loops& table);
}
#if defined(__x86_64__)
namespace avx2 {
void install(Loops& table);
}
namespace avx512 {
void install(Loops& table);
}
#elif defined(__aarch64__)
namespace neon {
void install(Loops& table);
}
namespace neon_dot {
void install(Loops& table);
}
#endif

namespace {

template <void (*install)(Loops&)>
const Loops& installed() {
  static const Loops table = [] {
    Loops filled{};
    install(filled);
    return filled;
  }();
  return table;
}

Isa supported_isa_named(std::string_view name) {
  std::string names;
  for (const Isa isa : supported_isas()) {
    if (isa_name(isa) == name) return isa;
    names += (names.empty() ? "" : ", ") + std::string(isa_name(isa));
  }
  throw std::invalid_argument("CIRCLET_ISA is '" + std::string(name) + "', but this processor runs only: " + names);
}

std::atomic<Isa>& chosen() {
  static std::atomic<Isa> isa = [] {
    const char* name = std::getenv("CIRCLET_ISA");
    return name != nullptr && *name != '\0' ? supported_isa_named(name) : supported_isas().back();
  }();
  return isa;
}

}  // namespace

std::string_view isa_name(Isa isa) {
  constexpr std::string_view kNames[] = {"portable", "avx2", "avx512", "neon", "neon_dot"};
  return kNames[static_cast<int>(isa)];
}

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas{Isa::kPortable};
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return isas;
  isas.push_back(Isa::kAvx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni")) {
    isas.push_back(Isa::kAvx512);
  }
#elif defined(__aarch64__)
  isas.push_back(Isa::kNeon);
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) isas.push_back(Isa::kNeonDot);
#endif
  return isas;
}

Isa active_isa() { return chosen().load(std::memory_order_relaxed); }

void use_isa(Isa isa) { chosen().store(supported_isa_named(isa_name(isa))); }

const Loops& loops() {
  switch (active_isa()) {
#if defined(__x86_64__)
    case Isa::kAvx2:
      return installed<avx2::install>();
    case Isa::kAvx512:
      return installed<avx512::install>();
#elif defined(__aarch64__)
    case Isa::kNeon:
      return installed<neon::install>();
    case Isa::kNeonDot:
      return installed<neon_dot::install>();
#endif
    default:
      return installed<portable::install>();
  }
}

}  // namespace circlet::fast
