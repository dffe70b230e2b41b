#include "runtime/ir/graph.h"

#include <algorithm>

namespace circlet {

std::string Origin::text() const {
  if (file.empty()) return {};
  const std::string place = file.substr(file.find_last_of("/\\") + 1) + ":" + std::to_string(line);
  return code.empty() ? place : place + ": " + code;
}

std::string Node::source_line() const { return origins.empty() ? std::string() : origins.front().text(); }

ValueId Graph::add_value(Value value) {
  values.push_back(std::move(value));
  return static_cast<ValueId>(values.size() - 1);
}

std::size_t Model::user_input_count() const {
  const auto buffers = std::count_if(states.begin(), states.end(), [](const State& s) { return s.initial.defined(); });
  return entry().inputs.size() - static_cast<std::size_t>(buffers);
}

std::string bare_name(const std::string& name) {
  const std::size_t separator = name.rfind("::");
  return separator == std::string::npos ? name : name.substr(separator + 2);
}

}  // namespace circlet
