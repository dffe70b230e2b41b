#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "runtime/core/error.h"
#include "verify/verify.h"

namespace circlet::verify {

Model program(const std::string& name);  // from tests/fixtures/verify
Model demo_model();
Model conversion_of(const Model& source);
Model through_bytes(const Model& circle);

// The candidate is written and read again first.
Report check(const Model& source, const Model& candidate, const Settings& settings = {});
// Holds the conversion of one program against another.
Report check_against(const std::string& source, const std::string& converted, const Settings& settings = {});
Settings with_inputs(const std::vector<Tensor>& inputs);

using Names = std::vector<std::string>;
Names blamed(const Report& report, std::size_t fault = 0);
bool warns(const Report& report, const std::string& kind);

// The `nth` node with this operator.
Node& node_of(Model& model, const std::string& op, int nth = 0);
// Gives the node a constant of its own in this slot, with one element changed.
void change_constant(Model& model, Node& node, std::size_t slot, std::int64_t position, double factor,
                     double offset = 0);

std::ostream& operator<<(std::ostream& stream, const Report& report);

}  // namespace circlet::verify
