#pragma once

#include "verify/boundary.h"
#include "verify/quantized/file_check.h"

// What the checks for devices share: the two models, the calls to make, and how to report on them.
namespace circlet::verify {

// One call, for which the source has a result.
struct Sample {
  std::string name;
  bool given = false;       // by the archive or by the user
  bool is_typical = false;  // so it says something about accuracy
  bool follows = false;     // it starts from the state that the sample before it has left
  std::vector<Tensor> user_inputs, source_outputs;
  std::vector<Tensor> inputs;  // the candidate's, with its state
};

struct Comparison {
  const Subject& source;
  const Subject& candidate;
  const Boundary& boundary;
  const Settings& settings;
  OperatorOrigins origins;

  const Graph& graph() const { return candidate.model.entry(); }
  // The user's samples. Without those: a probe, the archive's samples, and a probe at other sizes. It stops once `use`
  // returns false.
  void for_each_sample(const std::function<bool(const Sample&)>& use) const;

  // The source's nodes that some of the candidate's stand for, the first ones first.
  std::vector<Origin> blame(const std::vector<std::size_t>& nodes) const;
  // A finding about those nodes, with the user's waiver if one covers the first.
  Finding finding(Check check, const std::vector<std::size_t>& nodes, const Sample& sample) const;
  LayerAccuracy layer(std::size_t node) const;
};

void add_finding(Finding finding, Report& report);

// What a tensor stands for, given as it is stored.
Tensor reals_of(const Value& value, const Tensor& stored);

// The candidate's outputs against the source's, over many samples.
class OutputCosts {
 public:
  explicit OutputCosts(const Comparison& comparison) : comparison_(comparison) {}

  void add(const Sample& sample, const std::vector<Tensor>& outputs);
  Accuracy accuracy() const;

 private:
  struct Output {
    OutputMeter meter;
    std::vector<OutputMetrics> by_call;
  };

  const Comparison& comparison_;
  std::map<std::size_t, Output> outputs_;  // by position in the source
  std::size_t samples_ = 0;
  bool is_in_first_row_ = true;
};

}  // namespace circlet::verify
