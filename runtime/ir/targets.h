#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace circlet {

enum class Target { Luci, Onert, Litert };

inline constexpr Target kTargets[] = {Target::Luci, Target::Onert, Target::Litert};

std::string_view target_name(Target target);  // "luci"
std::optional<Target> target_named(std::string_view name);

// One use of an operator, in plain names.
struct OperatorUse {
  std::string_view op;      // "CONV_2D"
  std::string_view type;    // of the operand that carries the data, as NumPy spells it
  std::size_t rank = 0;     // the highest among operands and results
  bool broadcasts = false;  // its operands differ in shape
  bool quantized = false;   // the data has a scale
  // What else sets this use apart, such as "groups" or "fused_activation". targets.cpp explains each.
  std::vector<std::string_view> features;
};

bool target_has(Target target, std::string_view op);
// The types of data that the target's kernel takes, for people; empty if it has none.
std::vector<std::string> target_types(Target target, std::string_view op);
// Why the target cannot run this use, as the end of a sentence: "has no kernel for int64". Nothing if it can.
std::optional<std::string> target_refusal(Target target, const OperatorUse& use);

}  // namespace circlet
