#pragma once

#include <optional>
#include <vector>

#include "verify/match/layout.h"
#include "verify/report.h"
#include "verify/settings.h"

namespace circlet::verify {

// Positions among the two entry graphs' outputs.
struct OutputLink {
  std::size_t source = 0, candidate = 0;
  Layout layout;
};

// Which of the candidate's inputs and outputs stand for which of the source's.
class Boundary {
 public:
  // Adds what does not correspond to the report. Throws if a declaration names something that does not exist.
  Boundary(const Model& source, const Model& candidate, const Settings& settings, Report& report);

  // Whether the graphs can be run side by side at all.
  bool is_usable() const { return usable_; }
  const std::vector<OutputLink>& outputs() const { return outputs_; }
  bool carries_state() const { return carries_state_; }

  // The source's input shapes that the candidate admits: dynamic only where both are.
  std::vector<Shape> common_input_shapes() const;
  // `candidate` is the candidate's graph, or its float twin. Throws BadInput if it does not admit the sizes.
  std::vector<Tensor> candidate_inputs(const std::vector<Tensor>& source_inputs, const Graph& candidate) const;
  // For one of the candidate's inputs: the position of the source's, and how it is laid out.
  std::optional<std::size_t> source_input(std::size_t candidate) const { return inputs_[candidate].source; }
  const Layout& input_layout(std::size_t candidate) const { return inputs_[candidate].layout; }

 private:
  struct InputLink {
    std::optional<std::size_t> source;
    Layout layout;
    Tensor fixed;  // for an input that the source does not have
  };

  void link_inputs();
  bool link_inputs_by_name();
  bool link_inputs_by_position();
  void check_input(std::size_t candidate);
  std::vector<std::size_t> kept_outputs() const;
  void link_outputs();
  void check_ports();
  void link_states();
  void mismatch(std::string message, std::string fix, std::vector<Origin> blamed, bool fatal = true);

  const Model& source_;
  const Model& candidate_;
  const Settings& settings_;
  Report& report_;
  std::vector<InputLink> inputs_;
  std::vector<OutputLink> outputs_;
  bool usable_ = true;
  bool carries_state_ = false;
};

// The type of the reals that a value stands for.
DType real_dtype(const Value& value);

}  // namespace circlet::verify
