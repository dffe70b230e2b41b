#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/ir/graph.h"

namespace circlet::verify {

// The names of a model's inputs, or of its outputs, by position. Those for state are left out.
struct PortNames {
  std::vector<std::string> tensors;
  std::vector<Signature::Port> ports;  // none without a signature

  bool is_port(std::size_t position) const;
  const std::string& name(std::size_t position) const;  // the signature's, or else the tensor's
  std::string list() const;

  // By the signature's names, and then as find_tensor does.
  std::optional<std::size_t> find(const std::string& name) const;
  // Equal names come first, then those that differ in what TICO or TensorFlow put around them.
  std::optional<std::size_t> find_tensor(const std::string& name) const;

  // Positions as the signature lists them; tflite2circle puts the tensors in that order.
  std::vector<std::size_t> listed_order() const;
  // Positions by the numbers in the signature's names, such as args_0 or output_1, and otherwise as they stand.
  std::vector<std::size_t> numbered_order() const;
};

PortNames inputs_of(const Model& model);
PortNames outputs_of(const Model& model);

}  // namespace circlet::verify
