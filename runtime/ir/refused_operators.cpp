#include "runtime/ir/refused_operators.h"

#include <fmt/core.h>

namespace circlet {
namespace {

constexpr OperatorsWithoutKernel kRows[] = {
    {"ASSIGN_VARIABLE CALL_ONCE READ_VARIABLE VAR_HANDLE", true, "become the model's state"},
    {"DENSIFY", true, "becomes a constant"},
    {"STABLEHLO_COMPOSITE", true, "runs as its decomposition"},
    {"BCQ_FULLY_CONNECTED BCQ_GATHER", false, "no runtime for a CPU has binary-coded weights to check against"},
    {"HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE SKIP_GRAM", false,
     "it works on strings, which Circlet has no type for"},
    {"LSH_PROJECTION", false, "its results depend on LiteRT's own hash function"},
    {"MULTINOMIAL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM STABLEHLO_RNG_BIT_GENERATOR", false,
     "it draws random numbers, so no other implementation need agree with it"},
    {"RUN_MODEL", false, "it calls a binary for an NPU"},
    {"STABLEHLO_CASE", false, "branches are checked only in pairs, so it must be written as IF"},
};

}  // namespace

std::span<const OperatorsWithoutKernel> operators_without_kernel() { return kRows; }

std::string_view reason_for_refusing(std::string_view op) {
  for (const OperatorsWithoutKernel& row : kRows) {
    if (!row.is_dissolved && fmt::format(" {} ", row.names).find(fmt::format(" {} ", op)) != std::string::npos)
      return row.reason;
  }
  return {};
}

}  // namespace circlet
