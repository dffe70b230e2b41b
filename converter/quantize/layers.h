#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/core/encoding.h"
#include "runtime/ir/graph.h"

namespace circlet {

// Gives some layers another type than the rest.
struct LayerChoice {
  std::string pattern;           // a shell pattern for a source node, a module and all inside it, or a Circle operator
  DType dtype = DType::Float32;  // of their data: UInt8, Int8, Int16, or Float32 to leave it as it is
  std::optional<Codes> weights;  // where they are smaller than the data

  bool matches(const Node& node) const;
};

// The last choice that matches the node, or null.
const LayerChoice* choice_for(const Node& node, const std::vector<LayerChoice>& layers);
// Throws if a pattern matches no node of any signature.
void require_matches(const Model& model, const std::vector<LayerChoice>& layers);
// The pattern that matches just this name.
std::string literal_pattern(const std::string& name);

}  // namespace circlet
