#include "commands/ops.h"

#include <algorithm>

#include "commands/dialects.h"
#include "converter/onnx/lower_onnx.h"
#include "kernels/reference/aten/aten_reference.h"
#include "kernels/reference/circle/circle_reference.h"
#include "kernels/reference/onnx/onnx_reference.h"
#include "runtime/core/error.h"
#include "runtime/io/onnx/fused_operators.h"
#include "runtime/ir/aten_complex.h"
#include "runtime/ir/aten_signature.h"
#include "runtime/ir/refused_operators.h"

namespace circlet {
namespace {

// What becomes of the operator for a target that has no kernel for it.
std::string without_kernel(Target target, const std::string& op) {
  const std::vector<std::string> rewritten = decomposed_operators(target);
  return std::binary_search(rewritten.begin(), rewritten.end(), op) ? "decomposed" : "no";
}

std::string support_text(const std::string& op, std::optional<Target> target) {
  std::string text;
  if (target) {
    for (const std::string& type : target_types(*target, op)) text += (text.empty() ? "" : ", ") + type;
    return text.empty() ? without_kernel(*target, op) : text;
  }
  for (const Target each : kTargets)
    text += fmt::format("{:<12}", target_has(each, op) ? "yes" : without_kernel(each, op));
  return text.erase(text.find_last_not_of(' ') + 1);
}

}  // namespace

std::string list_aten_operators(std::optional<Target>) {
  std::string rows;
  std::size_t converted = 0;
  std::vector<std::string> operators = aten_reference().operators();
  std::erase_if(operators, [](const std::string& op) { return functional_twin(op).has_value(); });
  for (const std::string& op : operators) {
    const bool converts = is_convertible(op);
    converted += converts ? 1 : 0;
    const std::string name = is_complex_operator(op) ? real_operator(op) + " (complex)" : op;
    rows += fmt::format("  {:<68} {}\n", name, converts ? "runs, converts" : "runs");
  }
  return fmt::format("ATen: {} operators run, {} convert. In-place forms go with their functional ones.\n{}",
                     operators.size(), converted, rows);
}

std::string list_circle_operators(std::optional<Target> target) {
  const std::vector<std::string> operators = circle_reference().operators();
  std::string heading;
  for (const Target each : kTargets) {
    if (!target || each == target) heading += fmt::format("{:<12}", target_name(each));
  }
  heading.erase(heading.find_last_not_of(' ') + 1);
  std::string table = fmt::format("{:<34} {}\n", fmt::format("Circle: {} operators run.", operators.size()), heading);
  for (const std::string& op : operators) table += fmt::format("  {:<32} {}\n", op, support_text(op, target));
  for (const OperatorsWithoutKernel& row : operators_without_kernel())
    table += fmt::format("  {}\n      {}{}\n", row.names, row.is_dissolved ? "" : "refused: ", row.reason);
  return table;
}

std::string list_onnx_operators(std::optional<Target>) {
  const std::vector<std::string> operators = onnx_reference().operators(), fused = onnx::fused_operators();
  std::string table =
      fmt::format("ONNX: {} operators run, {} convert. {} more are read as their parts.\n", operators.size(),
                  std::count_if(operators.begin(), operators.end(), is_convertible_from_onnx), fused.size());
  for (const std::string& op : operators)
    table += fmt::format("  {:<48} {}\n", op, is_convertible_from_onnx(op) ? "runs, converts" : "runs");
  for (const std::string& op : fused) table += fmt::format("  {:<48} runs, converts, as its parts\n", op);
  return table;
}

std::string describe_operators(const std::string& dialect, std::optional<Target> target) {
  std::string tables;
  for (const DialectRow& row : dialects()) {
    if (dialect.empty() || dialect == row.name) tables += (tables.empty() ? "" : "\n") + row.list_operators(target);
  }
  require(!tables.empty(), "the dialect must be {}, not '{}'", dialect_names(" or "), dialect);
  return tables;
}

std::string dialect_names(std::string_view separator) {
  std::string names;
  for (const DialectRow& row : dialects()) names.append(names.empty() ? "" : separator).append(row.name);
  return names;
}

}  // namespace circlet
