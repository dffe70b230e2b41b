#pragma once

#include <string>
#include <vector>

#include "runtime/core/error.h"
#include "verify/compare/deviation.h"

namespace circlet::verify {

// The inputs of one call of the source, state included.
struct Probe {
  std::string name, description;
  bool given = false;  // by the archive or by the user
  std::vector<Tensor> inputs;
  // Inputs of our own may leave the model's domain, and what a NaN becomes there is no converter's promise.
  Nans nans = Nans::Unchecked;
};

// The source has no result for a probe, so the candidate owes none.
class SourceFailure : public Error {
 public:
  explicit SourceFailure(const Error& error) : Error(error) {}
};

// Whether the error is a model's own doing, and not a limit or a gap of Circlet's.
inline bool is_models_failure(const Error& error) {
  return error.kind() == ErrorKind::Undefined || error.kind() == ErrorKind::BadInput;
}

}  // namespace circlet::verify
