#include <algorithm>
#include <cstring>
#include <functional>
#include <unordered_map>

#include "converter/expression/weights.h"
#include "converter/passes/passes.h"

namespace circlet::converter {
namespace {

std::size_t mixed(std::size_t hash, std::size_t value) { return (hash ^ value) * 0x100000001b3ULL + (hash >> 29U); }

// Reads a few elements only, so that distinct weights are told apart without being read.
std::size_t glance(const Tensor& tensor) {
  constexpr std::int64_t kSamples = 8;
  std::size_t hash = static_cast<std::size_t>(tensor.dtype());
  for (const std::int64_t size : tensor.shape()) hash = mixed(hash, static_cast<std::size_t>(size));
  for (std::int64_t position = 0; position < std::min(kSamples, tensor.size()); ++position) {
    hash = mixed(hash, std::hash<double>()(tensor.real(position)));
  }
  return hash;
}

bool same_window(const Tensor& a, const Tensor& b) {
  return a.shares_storage_with(b) && a.offset() == b.offset() && a.strides() == b.strides();
}

// Encoded weights are decoded for no longer than they are looked at.
Tensor content(GraphEditor& editor, ValueId id) {
  Tensor& tensor = editor.value(id).constant;
  tensor = materialized(tensor);
  return tensor.contiguous();
}

std::string_view text_of(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()};
}

bool are_equal(GraphEditor& editor, ValueId a, ValueId b) {
  const Value &first = editor.value(a), &second = editor.value(b);
  if (first.type != second.type || first.quantization != second.quantization) return false;
  return same_window(first.constant, second.constant) || text_of(content(editor, a)) == text_of(content(editor, b));
}

void share_constants(GraphEditor& editor) {
  std::unordered_map<std::size_t, ValueId> by_glance, by_content;
  for (ValueId id = 0; id < std::ssize(editor.graph().values); ++id) {
    if (!editor.value(id).is_constant() || !editor.is_used(id)) continue;
    const std::size_t key = glance(editor.value(id).constant);
    ValueId twin = by_glance.try_emplace(key, id).first->second;
    if (twin != id && !are_equal(editor, twin, id)) {
      twin = by_content.try_emplace(mixed(key, std::hash<std::string_view>()(text_of(content(editor, id)))), id)
                 .first->second;
      if (twin != id && !are_equal(editor, twin, id)) continue;
    }
    editor.replace_uses(id, twin);
  }
}

bool compute_the_same(const GraphEditor& editor, const Node& a, const Node& b) {
  const auto alike = [&](ValueId first, ValueId second) {
    return editor.value(first).type == editor.value(second).type &&
           editor.value(first).quantization == editor.value(second).quantization;
  };
  return a.op == b.op && a.inputs == b.inputs && a.attributes == b.attributes &&
         std::equal(a.outputs.begin(), a.outputs.end(), b.outputs.begin(), b.outputs.end(), alike);
}

std::size_t node_hash(const Node& node) {
  std::size_t hash = std::hash<std::string>()(node.op);
  for (const ValueId input : node.inputs) hash = mixed(hash, static_cast<std::size_t>(input));
  for (const auto& option : node.attributes) {
    if (option.second.is<double>()) hash = mixed(hash, std::hash<double>()(option.second.real()));
  }
  return hash;
}

}  // namespace

void merge_duplicates(GraphEditor& editor) {
  editor.begin_pass("merge_duplicates");
  share_constants(editor);
  std::unordered_map<std::size_t, std::vector<NodeId>> seen;
  for (const NodeId id : editor.nodes()) {
    const Node& node = editor.node(id);
    std::vector<NodeId>& alike = seen[node_hash(node)];
    const auto twin = std::find_if(alike.begin(), alike.end(),
                                   [&](NodeId other) { return compute_the_same(editor, editor.node(other), node); });
    if (twin == alike.end()) {
      alike.push_back(id);
      continue;
    }
    for (std::size_t slot = 0; slot < node.outputs.size(); ++slot) {
      editor.replace_uses(node.outputs[slot], editor.node(*twin).outputs[slot]);
    }
    editor.absorb(*twin, node);
    editor.erase(id);
  }
}

}  // namespace circlet::converter
