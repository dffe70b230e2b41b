#include "runtime/ir/targets.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "runtime/ir/circle_operator.h"
#include "runtime/ir/recurrent_state.h"

namespace circlet {
namespace {

// An operator's row says what each runtime's kernel takes, as words. There are none if it has no kernel.
//   f32 i8 bool ...   a type of data, or "any"; q8, qu8 and q16 are quantized
//   r5                the highest rank
//   b4                the highest rank when it broadcasts
//   -groups           a feature that it lacks; see kFeatures
constexpr std::pair<std::string_view, std::string_view> kFeatures[] = {
    {"fused_activation", "a fused activation"},
    {"rare_activation", "a fused TANH or SIGN_BIT"},
    {"batch_dims", "batch_dims"},
    {"keep_num_dims", "keep_num_dims"},
    {"to_scalar", "a result of rank 0"},
    {"rare_masks", "ellipsis_mask, new_axis_mask or offset"},
    {"negative_axis", "an axis below -2"},
    {"gpt_j", "the mode GPT_J"},
    {"table_rows", "tables of several rows, of which it reads only the first"},
    {"groups", "groups"},
    {"constant_left", "a constant first operand"},
    {"computed_bounds", "bounds that are not constant"},
    {"dynamic_operand", "an operand of dynamic shape"},
    {"no_elements", "an empty operand"},
    {"other_image_axes", "an operand of rank 4 that loses other axes than its last, or its middle two"},
    {"merged_batches", "merged outputs for several sequences that lie batch first, where it writes past its state"},
    {"hybrid_time_first", "8-bit weights and the time first, where it goes through the sequence again at each step"},
    {"backward_input", "the batch first and a second input for the backward direction, which it does not read"},
    {"no_bias", "an absent bias"},
    {"weights_only", "8-bit weights on float data"},
    {"hybrid_groups", "groups of 8-bit weights on float data, with one scale for all channels"},
    {"4_bit_weights", "4-bit weights"},
    {"q4_0", "Q4_0 weights"},
    {"q8_0", "Q8_0 weights"},
    {"blockwise", "a scale for each group of weights"},
    {"ggml_epilogue", "a bias or an activation beside GGML weights"},
    {"ggml_wide_indices", "int64 indices into GGML weights"},
    {"per_channel", "a scale for each channel"},
    {"per_channel_uint8", "uint8 weights with a scale for each channel"},
    {"per_tensor_int8", "int8 weights with one scale for all channels"},
    {"int16_zero_point", "a zero point on int16"},
    {"int16_off_images", "int16 data, other than over axes 1 and 2 of rank 4 with keep_dims"},
    {"other_slopes", "other slopes than one scale in uint8, or one for each channel in int16"},
    {"growing_data", "slopes that make the result larger than the data"},
    {"one_rescales", "operands and a result of unequal scales, which it ignores"},
    {"int16_weights", "int16 weights"},
    {"int16_by_int8", "int8 weights on int16 data"},
    {"unequal_scales", "operands and a result of unequal scales"},
    {"unequal_int8_scales", "signed operands and a result of unequal scales"},
    {"int8_centres", "half_pixel_centers on int8, where its first row and column are wrong"},
    {"other_grid", "a result whose scale or zero point is not the one that it prescribes"},
    {"wider_result", "a result of a wider type"},
    {"float_to_int8", "a float operand and an int8 result"},
    {"same_type", "an operand and a result of the same type"},
    {"int16_to_uint8", "an int16 operand and a uint8 result"},
};

constexpr std::pair<std::string_view, std::string_view> kTypeWords[] = {
    {"f32", "float32"},
    {"f16", "float16"},
    {"bf16", "bfloat16"},
    {"f64", "float64"},
    {"bool", "bool"},
    {"i8", "int8"},
    {"u8", "uint8"},
    {"i16", "int16"},
    {"u16", "uint16"},
    {"i32", "int32"},
    {"u32", "uint32"},
    {"i64", "int64"},
    {"qu8", "quantized uint8"},
    {"q8", "quantized int8"},
    {"q16", "quantized int16"},
    {"q4", "quantized int4"},
    {"qu4", "quantized uint4"},
};

using Words = std::vector<std::string_view>;

Words split(std::string_view text) {
  Words words;
  while (!text.empty()) {
    words.push_back(text.substr(0, text.find(' ')));
    text.remove_prefix(std::min(text.size(), words.back().size() + 1));
  }
  return words;
}

const Words& words_for(Target target, std::string_view op) {
  static const auto table = [] {
    std::map<std::string_view, std::array<Words, 3>> by_operator;
    for (const std::string_view name : circle_operator_names()) {
      for (std::size_t i = 0; i < 3; ++i) by_operator[name][i] = split(circle_operator(name).runtimes[i]);
    }
    return by_operator;
  }();
  static const Words none;
  const auto found = table.find(op);
  return found == table.end() ? none : found->second[static_cast<std::size_t>(target)];
}

template <typename Range>
bool contains(const Range& range, std::string_view word) {
  return std::find(range.begin(), range.end(), word) != range.end();
}

std::size_t limit(const Words& words, char letter) {
  std::size_t value = SIZE_MAX;
  for (const std::string_view word : words) {
    if (word.size() == 2 && word[0] == letter) std::from_chars(&word[1], &word[1] + 1, value);
  }
  return value;
}

}  // namespace

std::string_view target_name(Target target) {
  constexpr std::string_view kNames[] = {"luci", "onert", "litert"};
  return kNames[static_cast<std::size_t>(target)];
}

std::optional<Target> target_named(std::string_view name) {
  for (const Target target : kTargets) {
    if (target_name(target) == name) return target;
  }
  return std::nullopt;
}

bool target_has(Target target, std::string_view op) { return !words_for(target, op).empty(); }

std::vector<std::string> target_types(Target target, std::string_view op) {
  const Words& words = words_for(target, op);
  std::vector<std::string> types;
  for (const auto& [word, type] : kTypeWords) {
    if (contains(words, word) || contains(words, "any")) types.emplace_back(type);
  }
  return types;
}

std::optional<std::string> target_refusal(Target target, const OperatorUse& use) {
  const Words& words = words_for(target, use.op);
  if (words.empty()) return fmt::format("has no {}", use.op);
  const std::string type = fmt::format("{}{}", use.quantized ? "quantized " : "", use.type);
  if (!use.type.empty() && !contains(target_types(target, use.op), type)) {
    return fmt::format("has no {} for {}", use.op, type);
  }
  if (use.rank > limit(words, 'r')) {
    return fmt::format("runs {} up to rank {}, not {}", use.op, limit(words, 'r'), use.rank);
  }
  if (use.broadcasts && use.rank > limit(words, 'b')) {
    return fmt::format("broadcasts in {} up to rank {}, not {}", use.op, limit(words, 'b'), use.rank);
  }
  for (const auto& [feature, description] : kFeatures) {
    if (!contains(use.features, feature)) continue;
    const bool is_recurrent = !state_slots({.op = std::string(use.op)}).empty() || use.op == "GRU";
    const bool none_has_it = feature == "one_rescales" || (feature == "rare_activation" && !is_recurrent);
    if (none_has_it || contains(words, fmt::format("-{}", feature))) {
      return fmt::format("cannot run {} with {}", use.op, description);
    }
  }
  return std::nullopt;
}

}  // namespace circlet
