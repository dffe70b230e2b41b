#include "converter/convert.h"

#include <set>

#include "converter/lower/lower.h"
#include "converter/lower/lowerings.h"
#include "converter/passes/passes.h"
#include "converter/source/source_passes.h"
#include "runtime/core/limits.h"
#include "runtime/ir/target_check.h"

namespace circlet {
namespace {

using namespace converter;

void optimize(GraphEditor& editor) {
  for (const auto pass : {simplify, merge_duplicates, choose_layouts, simplify, merge_duplicates, fuse,
                          fold_quantization, turn_transposes_into_reshapes, simplify}) {
    check_interrupt();
    editor.erase_unused_nodes();
    pass(editor);
  }
}

}  // namespace

std::vector<std::string> portability_notes(const Model& model) {
  std::vector<std::string> notes;
  for (const Target target : kTargets) {
    std::set<std::string> reasons;
    for (const std::string& reason : file_refusals(target, model))
      reasons.insert(reason.substr(target_name(target).size() + 1));
    for (const TargetProblem& problem : check_target(target, model)) {
      reasons.insert(problem.reason.substr(target_name(target).size() + 1));
    }
    std::string list;
    for (const std::string& reason : reasons) list += (list.empty() ? "" : ", ") + reason;
    if (!list.empty()) notes.push_back(fmt::format("{0} {1}; for it, use --target {0}", target_name(target), list));
  }
  return notes;
}

std::vector<GraphEditor> lower_aten(const Model& source) {
  return converter::lower(functionalized(without_training_information(source)));
}

Conversion convert(const Model& source, const ConvertOptions& options, Lowerer lower) {
  const bool is_circle = source.dialect == Dialect::Circle;
  Conversion result{{.path = source.path, .description = "Circlet", .states = source.states}};
  std::vector<GraphEditor> editors;
  if (is_circle) {
    for (const Graph& graph : source.graphs) editors.emplace_back(graph, "read");
  } else {
    editors = lower(source);
  }

  Legalization legalization{options.target};
  for (GraphEditor& editor : editors) {
    if (!is_circle && options.target) simulate_quantization(editor, *options.target);
    if (!is_circle) optimize(editor);
    if (!is_circle && options.target) test_masks_before_sums(editor);
    editor.erase_unused_nodes();
    if (!is_circle || options.target) legalize(editor, legalization);
    merge_reshapes(editor);
    merge_duplicates(editor);
    if (!is_circle) separate_outputs(editor, options.target);
    editor.erase_unused_nodes();
    result.model.graphs.push_back(finished(std::move(editor)));
  }
  constexpr const char* kAdvice = "Choose another target, or none.";
  legalization.refusals.throw_if_any(kAdvice);
  // The passes after legalization add nodes too.
  for (const TargetProblem& problem :
       options.target ? check_target(*options.target, result.model) : std::vector<TargetProblem>()) {
    legalization.refusals.add(result.model.graphs[problem.graph].nodes[problem.node], problem.reason);
  }
  legalization.refusals.throw_if_any(kAdvice);
  for (const std::string& reason :
       options.target ? file_refusals(*options.target, result.model) : std::set<std::string>())
    throw Error(ErrorKind::Unsupported, reason, kAdvice);
  if (options.strip) strip(result.model);
  validate(result.model);

  return result;
}

bool is_convertible(std::string_view op) {
  return lowerings().find(op) != nullptr || op.find("._assert") != std::string_view::npos ||
         op.starts_with("aten.sym_constrain") || op.starts_with("aten._linalg_check_errors");
}

std::vector<std::string> decomposed_operators(Target target) {
  std::vector<std::string> names = decomposable_operators();
  std::erase_if(names, [&](const std::string& name) { return target_has(target, name); });
  return names;
}

}  // namespace circlet
