#include "kernels/reference/circle/circle_reference.h"

#include "kernels/reference/circle/evaluation.h"

namespace circlet {
namespace {

using namespace circle;

KernelTable make_table() {
  static Definitions definitions;
  for (const auto define :
       {define_binary, define_blocks, define_control, define_convolution, define_creation, define_indexing,
        define_joining, define_normalization, define_pooling, define_products, define_rearranging, define_recurrent,
        define_reduction, define_resizing, define_slicing, define_unary}) {
    define(definitions);
  }
  KernelTable table;
  for (const auto& entry : definitions.all()) {
    const Definition* definition = &entry.second;
    table.add(entry.first, {definition->numerics, [=](Call& call) { return evaluate(*definition, call); },
                            [=](const Graph& graph, const Node& node, std::span<const KnownOperand> operands) {
                              return definition->rule(Operands(graph, node, operands));
                            }});
  }
  return table;
}

}  // namespace

const KernelTable& circle_reference() {
  static const KernelTable table = make_table();
  return table;
}

}  // namespace circlet
