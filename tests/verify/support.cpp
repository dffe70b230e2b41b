#include "tests/verify/support.h"

#include <algorithm>

#include "commands/convert.h"
#include "commands/kernel_set.h"
#include "commands/load.h"
#include "kernels/plan/planner.h"
#include "runtime/io/circle/circle_writer.h"
#include "verify/report/formats.h"

namespace circlet::verify {

Model program(const std::string& name) { return load_model("tests/fixtures/verify/" + name + ".pt2"); }
Model demo_model() { return load_model("examples/demo/model.pt2"); }

Model conversion_of(const Model& source) {
  MemorySink sink;
  convert_model(source, {}, sink);
  return load_checked(sink.take(), "candidate").model;
}

Model through_bytes(const Model& circle) {
  MemorySink sink;
  write_circle(circle, sink);
  return load_checked(sink.take(), "candidate").model;
}

Report check(const Model& source, const Model& candidate, const Settings& settings) {
  const Model read = through_bytes(candidate);
  return verify({source, reference_kernels(source.dialect), plan_fast},
                {read, reference_kernels(read.dialect), plan_fast}, settings);
}

Report check_against(const std::string& source, const std::string& converted, const Settings& settings) {
  return check(program(source), conversion_of(program(converted)), settings);
}

Settings with_inputs(const std::vector<Tensor>& inputs) {
  return {.given = [inputs](const auto& use) { use({"given", inputs}); }};
}

Names blamed(const Report& report, std::size_t fault) {
  Names names;
  for (const Origin& origin : fault < report.faults.size() ? report.faults[fault].source_nodes : std::vector<Origin>())
    names.push_back(origin.node);
  return names;
}

bool warns(const Report& report, const std::string& kind) {
  return std::any_of(report.warnings.begin(), report.warnings.end(),
                     [&](const Warning& warning) { return warning.kind == kind; });
}

Node& node_of(Model& model, const std::string& op, int nth) {
  for (Node& node : model.entry().nodes) {
    if (node.op == op && nth-- == 0) return node;
  }
  fail(ErrorKind::Internal, "the model has too few of {}", op);
}

void change_constant(Model& model, Node& node, std::size_t slot, std::int64_t position, double factor, double offset) {
  Value changed = model.entry().value(node.inputs.at(slot));
  changed.constant = changed.constant.clone();
  changed.constant.set_real(position, changed.constant.real(position) * factor + offset);
  node.inputs[slot] = model.entry().add_value(std::move(changed));
}

std::ostream& operator<<(std::ostream& stream, const Report& report) { return stream << to_terminal(report); }

}  // namespace circlet::verify
