#pragma once

#include "verify/verification.h"

namespace circlet::verify {

// Checks the branches that no probe took, by exchanging them in both graphs with those that were taken. Throws if one
// cannot be checked so. Where the user chose the inputs, an untaken branch only gets a warning.
void check_hidden_branches(const Subject& source, const Subject& candidate, const Settings& settings, GraphsRun run,
                           Report& report);

}  // namespace circlet::verify
