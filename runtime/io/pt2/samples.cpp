#include "runtime/io/pt2/samples.h"

#include <algorithm>
#include <cctype>
#include <list>

#include "runtime/core/error.h"
#include "runtime/ir/size_expression.h"

namespace circlet::pt2 {
namespace {

using Leaves = std::list<TorchSave::Leaf>;

bool fits(const TorchSave::Leaf& leaf, const Value& input) {
  if (leaf.is_number != input.aten.is_number || !input.type.admits(leaf.tensor.type())) return false;
  const bool has_hint = input.aten.is_number && !input.aten.sizes.empty() && input.aten.sizes[0]->hint;
  return !has_hint || leaf.tensor.integer(0) == *input.aten.sizes[0]->hint;
}

// An export names an input by its argument and the keys that lead to it, in lower case.
bool is_named_for(const TorchSave::Leaf& leaf, const Value& input) {
  const auto same_letter = [](char a, char b) { return std::tolower(static_cast<unsigned char>(a)) == b; };
  return leaf.path.size() <= input.name.size() &&
         std::equal(leaf.path.rbegin(), leaf.path.rend(), input.name.rbegin(), same_letter);
}

// A class says in code of its own how it is flattened, so the order of its attributes tells nothing. Names do, and so
// does a type that only one of them has.
Leaves::iterator among_attributes(Leaves& leaves, Leaves::iterator first, const Value& input) {
  auto named = leaves.end();
  std::size_t fitting = 0;
  for (auto leaf = first; leaf != leaves.end() && leaf->object == first->object; ++leaf) {
    if (!fits(*leaf, input)) continue;
    ++fitting;
    if (is_named_for(*leaf, input) && (named == leaves.end() || leaf->path.size() > named->path.size())) named = leaf;
  }
  require(named != leaves.end() || fitting == 1, "several attributes of an object fit the input '{}'",
          printable(input.name));
  return named != leaves.end() ? named : first;
}

}  // namespace

// The leaves come in the inputs' order, among them the numbers that the export baked in.
std::vector<Tensor> match_samples(const Graph& graph, std::vector<TorchSave::Leaf> saved) {
  Leaves leaves(std::make_move_iterator(saved.begin()), std::make_move_iterator(saved.end()));
  std::vector<Tensor> samples;
  for (const ValueId id : graph.inputs) {
    const Value& input = graph.value(id);
    auto leaf = std::find_if(leaves.begin(), leaves.end(), [&](const auto& each) { return fits(each, input); });
    require(leaf != leaves.end(), "none fits the input '{}'", printable(input.name));
    while (leaves.begin() != leaf && (!leaf->object || leaves.front().object != leaf->object)) leaves.pop_front();
    if (leaf->object) leaf = among_attributes(leaves, leaf, input);
    samples.push_back(leaf->tensor);
    leaves.erase(leaf);
  }
  return samples;
}

}  // namespace circlet::pt2
