#include "kernels/plan/uses.h"

namespace circlet::plan {

Uses::Uses(const Program& program) : producers_(program.values.size(), kNone), readers_(program.values.size()) {
  for (std::size_t position = 0; position < program.operations.size(); ++position) {
    const Operation& operation = program.operations[position];
    for (const ValueId id : operation.reads()) readers_[static_cast<std::size_t>(id)].push_back(position);
    if (operation.result != kNoValue) producers_[static_cast<std::size_t>(operation.result)] = position;
  }
  for (std::size_t i = 0; i < readers_.size(); ++i) {
    if (program.values[i].must_exist) readers_[i].push_back(kNone);
  }
  for (const ValueId id : program.graph().outputs) readers_[static_cast<std::size_t>(id)].push_back(kNone);
}

}  // namespace circlet::plan
