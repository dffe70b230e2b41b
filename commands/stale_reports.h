#pragma once

#include <string>
#include <vector>

namespace circlet {

// Makes each of `reports` that holds an earlier verdict say that there is none, so that a run which ends without one
// leaves no pass behind for CI to publish. Any other file is left alone, as are the `inputs`.
void withdraw_reports(const std::vector<std::string>& reports, const std::vector<std::string>& inputs = {});

}  // namespace circlet
