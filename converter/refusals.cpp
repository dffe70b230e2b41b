#include "converter/refusals.h"

#include "runtime/core/error.h"

namespace circlet::converter {

void Refusals::add(const Node& node, const std::string& reason) {
  const std::string line = node.source_line();
  std::string entry =
      fmt::format("\n  node '{}' ({}): {}", printable(node.name), printable(node.op), printable(reason));
  if (!line.empty()) entry += "\n    " + printable(line);
  if (entries_.empty() || entries_.back() != entry) entries_.push_back(std::move(entry));
}

void Refusals::throw_if_any(std::string fix) const {
  if (entries_.empty()) return;
  std::string cause =
      fmt::format("{} {} cannot be converted:", entries_.size(), entries_.size() == 1 ? "node" : "nodes");
  for (const std::string& entry : entries_) cause += entry;
  throw Error(ErrorKind::Unsupported, std::move(cause), std::move(fix));
}

}  // namespace circlet::converter
