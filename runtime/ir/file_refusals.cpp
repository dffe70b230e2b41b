// What a runtime refuses in a file as a whole, whatever its nodes do.

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "runtime/ir/target_check.h"

namespace circlet {
namespace {

// As LiteRT 2.3 answers when a file asks for each version. An operator that is not here has version 1 alone.
constexpr std::string_view kWithVersionsUpTo[] = {
    "", "",
    /* 2 */
    "COS DEPTH_TO_SPACE DIV EXP FAKE_QUANT FLOOR_MOD GREATER L2_NORMALIZATION LEAKY_RELU LESS_EQUAL LOG "
    "LOG_SOFTMAX RANGE REDUCE_PROD SELECT_V2 SIGN SIN SPACE_TO_DEPTH SQRT SQUARED_DIFFERENCE SQUEEZE SUM WHERE",
    /* 3 */
    "ARG_MAX ARG_MIN AVERAGE_POOL_2D BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN FLOOR_DIV GELU "
    "GREATER_EQUAL LESS LOGISTIC MAX_POOL_2D MEAN MIRROR_PAD REDUCE_MAX REDUCE_MIN RELU RELU6 RNN RSQRT "
    "SPARSE_TO_DENSE SPLIT_V TANH TILE TOPK_V2 UNIDIRECTIONAL_SEQUENCE_RNN",
    /* 4 */
    "BATCH_MATMUL BATCH_TO_SPACE_ND BROADCAST_TO LSTM MAXIMUM MINIMUM NOT_EQUAL RESIZE_BILINEAR "
    "RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SELECT SOFTMAX SPACE_TO_BATCH_ND SVDF UNIDIRECTIONAL_SEQUENCE_LSTM",
    /* 5 */ "ABS EMBEDDING_LOOKUP EQUAL FILL PACK SPLIT SUB TRANSPOSE_CONV",
    /* 6 */ "ADD DYNAMIC_UPDATE_SLICE GATHER_ND PAD PADV2 QUANTIZE UNPACK",
    /* 7 */ "CONCATENATION DEPTHWISE_CONV_2D",
    /* 8 */ "CONV_2D GATHER MUL SLICE STRIDED_SLICE",
    /* 9 */ "CAST DEQUANTIZE TRANSPOSE", "", "", "", "",
    /* 14 */ "FULLY_CONNECTED"};

std::pair<std::int32_t, std::int32_t> litert_versions(const std::string& op) {
  std::int32_t highest = 1, version = 0;
  for (const std::string_view names : kWithVersionsUpTo) {
    if (fmt::format(" {} ", names).find(" " + op + " ") != std::string::npos) highest = version;
    ++version;
  }
  return {op == "BROADCAST_TO" ? 2 : 1, highest};
}

void check_codes(Target target, const Model& model, std::set<std::string>& reasons) {
  // These leave no node behind. Of the targets, only LiteRT has them.
  static const std::set<std::string_view> dissolved{"ASSIGN_VARIABLE", "CALL_ONCE",           "DENSIFY",
                                                    "READ_VARIABLE",   "STABLEHLO_COMPOSITE", "VAR_HANDLE"};
  std::vector<OperatorCode> codes = model.operator_codes;
  for (const State& state : model.states) {
    if (state.keeper == Keeper::ResourceVariable) codes.push_back({"VAR_HANDLE"});
  }
  for (const auto& [op, version] : codes) {
    const auto [lowest, highest] = litert_versions(op);
    if (target != Target::Litert) {
      if (dissolved.contains(op)) reasons.insert(fmt::format("{} has no {}", target_name(target), op));
    } else if (version < lowest || version > highest) {
      reasons.insert(fmt::format("litert has versions {} to {} of {}, but the file asks for version {}", lowest,
                                 highest, op, version));
    }
  }
}

void check_for_luci(const Model& model, std::set<std::string>& reasons) {
  for (const ValueId id : model.entry().inputs) {
    const Value& input = model.entry().value(id);
    if (!is_static(input.type.shape))
      reasons.insert(fmt::format("luci cannot run an input of dynamic size, such as '{}', which is {}", input.name,
                                 input.type.text()));
  }
  for (const Graph& graph : model.graphs) {
    for (const Value& value : graph.values) {
      constexpr DType kUnknown[] = {DType::UInt16, DType::UInt32, DType::BFloat16, DType::Float64};
      if (std::find(std::begin(kUnknown), std::end(kUnknown), value.type.dtype) != std::end(kUnknown))
        reasons.insert(fmt::format("luci cannot import a tensor of {}", dtype_name(value.type.dtype)));
    }
  }
}

}  // namespace

std::set<std::string> file_refusals(Target target, const Model& model) {
  std::set<std::string> reasons;
  check_codes(target, model, reasons);
  if (target == Target::Luci) check_for_luci(model, reasons);
  return reasons;
}

}  // namespace circlet
