#include "converter/expression/channel_order.h"

namespace circlet::converter {

bool was_channels_last(Expr image) {
  constexpr int kMostHops = 32;  // keeps a long chain of nodes from costing its length squared
  Builder& builder = image.builder();
  for (int hop = 0; hop < kMostHops; ++hop) {
    const NodeId maker = builder.editor().producer(image.id());
    if (maker == kNoNode) return false;
    const Node& node = builder.editor().node(maker);
    if (node.op == "TRANSPOSE") return true;
    const int rank = image.rank();
    image = {};
    for (const Expr operand : builder.inputs(node)) {
      if (!image.defined() && operand.defined() && !operand.is_constant() && operand.rank() == rank) image = operand;
    }
    if (!image.defined()) return false;
  }
  return true;
}

}  // namespace circlet::converter
