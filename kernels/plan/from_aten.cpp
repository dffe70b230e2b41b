#include "kernels/plan/aten_node.h"
#include "runtime/ir/aten_signature.h"

namespace circlet::plan {

// An in-place operator is read as its functional twin.
std::vector<Operation> from_aten(Translation& translation) {
  static const AtenReadings readings = [] {
    AtenReadings all = aten_movements();
    all.merge(aten_arithmetic());
    return all;
  }();
  const AtenNode n(translation);
  const auto found = readings.find(n.node.writes.empty() ? n.node.op : functional_twin(n.node.op).value_or(""));
  expect(found != readings.end() && n.node.attributes.size() > 0);
  Operation operation = found->second(n);
  expect(n.node.writes.empty() || operation.type == translation.type(n.self()));
  return {std::move(operation)};
}

}  // namespace circlet::plan
