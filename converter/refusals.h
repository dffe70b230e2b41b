#pragma once

#include <string>
#include <vector>

#include "runtime/ir/graph.h"

namespace circlet::converter {

// Collects the nodes that cannot be converted, so that the user sees all of them at once.
class Refusals {
 public:
  void add(const Node& node, const std::string& reason);
  void throw_if_any(std::string fix) const;

 private:
  std::vector<std::string> entries_;
};

}  // namespace circlet::converter
