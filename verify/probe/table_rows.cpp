#include "verify/probe/table_rows.h"

#include <algorithm>
#include <cstring>

namespace circlet::verify {

std::vector<std::int64_t> differing_rows(const Tensor& table, const Model& candidate, std::size_t most) {
  if (table.size() == 0 || table.rank() == 0 || !table.is_contiguous()) return {};
  const std::int64_t rows = table.shape()[0];
  const std::span<const std::byte> ours = table.bytes();
  const std::size_t width = ours.size() / static_cast<std::size_t>(rows);
  std::optional<std::vector<std::int64_t>> fewest;
  for (const Node& node : candidate.entry().nodes) {
    if (node.op != "GATHER" || node.inputs.empty() || node.inputs[0] == kNoValue) continue;
    const Tensor& other = candidate.entry().value(node.inputs[0]).constant;
    if (!other.defined() || other.type() != table.type() || !other.is_contiguous() ||
        other.bytes().size() != ours.size())
      continue;
    std::vector<std::int64_t> found;
    for (std::int64_t row = 0; row < rows && found.size() < most; ++row) {
      const std::size_t offset = static_cast<std::size_t>(row) * width;
      if (std::memcmp(ours.data() + offset, other.bytes().data() + offset, width) != 0) found.push_back(row);
    }
    if (!fewest || found.size() < fewest->size()) fewest = std::move(found);
  }
  return fewest.value_or(std::vector<std::int64_t>());
}

}  // namespace circlet::verify
