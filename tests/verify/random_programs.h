#pragma once

#include <random>
#include <set>

#include "runtime/ir/graph.h"

namespace circlet::verify {

// Seeded ATen programs of 5 to 50 operators, with norms, tables, masks, state and branches.
struct RandomProgram {
  enum class Edit { None, Wrong, Right };  // a right one is equal by algebra

  // The same seed gives the same program but for the edit, which is made in one of its steps.
  RandomProgram(std::uint64_t seed, Edit edit);

  Model model;
  std::string edited_step;
  std::set<std::string> edited_nodes;
};

// Inputs for such a program, at a random scale, and now and then with a spike or a row of zeros.
std::vector<Tensor> random_inputs(std::mt19937_64& random);

int number_from(const char* variable, int fallback);  // of the environment

}  // namespace circlet::verify
