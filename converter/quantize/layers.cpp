#include "converter/quantize/layers.h"

#include <fnmatch.h>

#include <algorithm>

#include "runtime/core/error.h"

namespace circlet {
namespace {

bool has_match(const Model& model, const LayerChoice& choice) {
  for (const Graph& graph : model.graphs) {
    if (std::any_of(graph.nodes.begin(), graph.nodes.end(), [&](const Node& node) { return choice.matches(node); }))
      return true;
  }
  return std::any_of(model.other_signatures.begin(), model.other_signatures.end(),
                     [&](const Model& other) { return has_match(other, choice); });
}

}  // namespace

bool LayerChoice::matches(const Node& node) const {
  const auto fits = [](const std::string& wanted, const std::string& name) {
    return !name.empty() && fnmatch(wanted.c_str(), name.c_str(), 0) == 0;
  };
  return fits(pattern, node.op) || fits(pattern, node.name) ||
         std::any_of(node.origins.begin(), node.origins.end(), [&](const Origin& origin) {
           return fits(pattern, origin.node) || fits(pattern, origin.module_path) ||
                  fits(pattern + ".*", origin.module_path);
         });
}

const LayerChoice* choice_for(const Node& node, const std::vector<LayerChoice>& layers) {
  const auto last =
      std::find_if(layers.rbegin(), layers.rend(), [&](const LayerChoice& choice) { return choice.matches(node); });
  return last == layers.rend() ? nullptr : &*last;
}

void require_matches(const Model& model, const std::vector<LayerChoice>& layers) {
  for (const LayerChoice& choice : layers) {
    if (has_match(model, choice)) continue;
    throw Error(ErrorKind::BadInput, fmt::format("no layer matches '{}'", choice.pattern),
                "Name a source node, a module or a Circle operator; `circlet inspect` lists them.");
  }
}

std::string literal_pattern(const std::string& name) {
  std::string pattern;
  for (const char letter : name) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

}  // namespace circlet
