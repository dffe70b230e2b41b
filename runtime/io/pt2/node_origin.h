#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "runtime/ir/graph.h"

namespace circlet::pt2 {

// Where a node comes from, by its name and its `stack_trace` and `nn_module_stack` metadata.
Origin origin_of(const Node& node);

bool is_in_torch_package(std::string path);

// Names as torch.fx gives them: "split", "split_1", and "max_1" since `max` is one of Python's own.
class FxNames {
 public:
  std::string claim(std::string_view name);  // the name itself if it is free, otherwise the next of its series
  std::string next(std::string_view stem);

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, std::int64_t> next_number_;
};

}  // namespace circlet::pt2
