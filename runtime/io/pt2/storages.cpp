#include "runtime/io/pt2/storages.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/ir/dataflow.h"

namespace circlet::pt2 {
namespace {

// The bytes from the first element to the last. PyTorch has no negative strides.
std::span<const std::byte> extent(const Tensor& view) {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < view.rank(); ++axis) count += (view.shape()[axis] - 1) * view.strides()[axis];
  return view.view({count}, {1}, view.offset()).bytes();
}

bool has_gaps(const Value& value) {
  const Shape &shape = value.type.shape, &strides = value.aten.strides;
  if (!is_static(shape) || strides.size() != shape.size()) return false;
  double span = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    span += static_cast<double>(shape[axis] - 1) * static_cast<double>(strides[axis]);
  return element_count(shape) > 0 && span != static_cast<double>(element_count(shape));
}

}  // namespace

void rebase_offsets(Graph& graph, const StorageOffsets& offsets) {
  const Dataflow dataflow(graph);
  for (Node& node : graph.nodes) {
    const bool reads_offset = node.op.starts_with("aten.sym_storage_offset.");
    if ((!reads_offset && !node.op.starts_with("aten.as_strided")) || node.inputs.empty()) continue;
    const ValueId root = dataflow.storage_of(node.inputs[0]);
    if (dataflow.producer(root)) continue;
    Value& owner = graph.value(root);
    const auto refuse = [&](std::string_view why) {
      throw Error(ErrorKind::Unsupported, fmt::format("it reads the storage of '{}', {}", printable(owner.name), why),
                  "Export with a clone() of that tensor in its place.")
          .at_node(node.name, node.op, node.source_line());
    };
    if (!reads_offset && has_gaps(owner)) refuse("whose elements have gaps or overlaps in memory");
    const std::int64_t start = offsets.contains(root) ? offsets.at(root) : 0;
    const Attribute given = node.attributes.get_or("storage_offset", {});
    if (start == 0 || (!reads_offset && given.is_none())) continue;
    // An input's place in its storage is the caller's affair, and may differ from call to call.
    if (!owner.is_constant() || !given.is<std::int64_t>() || given.integer() < start)
      refuse("which is a slice of a larger tensor");
    node.attributes.set("storage_offset", given.integer() - start);
    if (owner.constant.offset() != 0) owner.constant = owner.constant.clone();
  }
}

void refuse_shared_state(std::vector<StoredTensor> tensors) {
  std::erase_if(tensors, [](const StoredTensor& tensor) { return tensor.view.size() == 0; });
  std::stable_partition(tensors.begin(), tensors.end(), [](const StoredTensor& tensor) { return tensor.is_updated; });
  std::map<const std::byte*, const StoredTensor*> updated;  // by the end of its extent
  for (const StoredTensor& tensor : tensors) {
    const std::span<const std::byte> bytes = extent(tensor.view);
    const auto next = updated.upper_bound(bytes.data());
    if (next != updated.end() && extent(next->second->view).data() < bytes.data() + bytes.size()) {
      fail(ErrorKind::Unsupported, "'{}' shares its memory with '{}', which the model updates", printable(tensor.name),
           printable(next->second->name));
    }
    if (tensor.is_updated) updated[bytes.data() + bytes.size()] = &tensor;
  }
}

}  // namespace circlet::pt2
