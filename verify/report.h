#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ir/graph.h"
#include "verify/quantized/accuracy.h"

namespace circlet::verify {

// Each check has its own culprit.
enum class Check { Boundary, Conversion, Quantization, Kernels, EndToEnd, Precision, Device, Accuracy, Target };

inline constexpr std::size_t kMostBlamed = 4;  // nodes in one finding

struct WorstElement {
  Shape index;  // in the source's layout
  double expected = 0, actual = 0;
  double noise = 0;  // 0 where the values must be equal
};

// Where in a tensor the error lies: the largest in each cell, over the allowance.
struct ErrorPicture {
  Shape tensor_shape;
  std::string row_axes, column_axes;
  std::size_t rows = 0, columns = 0;
  std::vector<double> cells;
};

struct BlamedOperator {
  std::size_t position = 0;  // in its graph
  std::string op, name;
  std::vector<TraceEntry> trace;
};

// Both graphs cut down to a fault, and the inputs that show it.
struct Reproducer {
  Model source, candidate;
  std::vector<Tensor> inputs;
};

struct DeviceTrial;

struct Finding {
  Check check = Check::Conversion;
  std::string message, fix;
  std::vector<Origin> source_nodes;  // the likeliest first
  std::vector<BlamedOperator> operators;
  std::string probe;
  bool on_samples = false;  // it shows on the archive's or the user's inputs
  std::optional<WorstElement> worst;
  double times_noise = 0;  // infinite where the values must be equal
  std::optional<ErrorPicture> picture;
  std::string waiver;               // the user's reason
  std::optional<std::size_t> call;  // the first of the given calls that shows it, for a model with state
  bool reached = true;              // an input of the whole model shows it, and not just values injected into a segment

  // Where a reproducer is wanted: its segment, and the user's inputs for the whole models.
  std::shared_ptr<const Reproducer> cut;
  std::vector<Tensor> inputs;
  std::shared_ptr<const DeviceTrial> trial;  // the smallest run on a real runtime that shows it
};

struct Warning {
  std::string
      kind;  // "unstable", "ill_conditioned", "constant_output", "harmless", "unchecked", "quantization", "note"
  std::string message;
  std::vector<Origin> source_nodes;
};

struct CheckSummary {
  Check check = Check::Conversion;
  std::size_t compared = 0;  // tensors, steps or nodes
  double times_noise = 0;    // the worst of those that passed
};

struct ProbeSummary {
  std::string name, description;
  std::string outcome;  // "passed", "failed" or "dropped"
  std::string reason;   // for dropping it
  bool given = false;
};

// A tensor that both graphs compute, on the probe where it fared worst.
struct TensorRow {
  Origin source;
  std::string source_op, candidate_op, candidate_name, type;
  double error = 0, noise = 0, times_noise = 0;
  bool noise_measured = false;  // otherwise the error was within the least noise that any tensor has
  std::string status;           // "ok", "fault", "waived", "harmless" or "unstable"
};

// What it shows that a segment agrees, the strongest first. docs/verify.md has the meanings.
enum class Evidence { Exact, Linear, Swept, Sampled };

struct CurvePoint {
  double at = 0, expected = 0, actual = 0;
};

struct SegmentSummary {
  std::vector<Origin> source_nodes;  // those that no earlier segment lists
  Evidence evidence = Evidence::Sampled;
  std::string status;             // as a tensor's
  std::vector<CurvePoint> curve;  // where it is a function of one number
};

// What running on a real runtime costs.
struct DeviceSummary {
  std::size_t starts = 0;
  Accuracy accuracy;  // its layers are those that are not exact, and have only their own error
};

struct Report {
  std::string source, candidate, circlet_version;
  std::uint64_t seed = 0;
  bool single_call = false;             // the source has state, and one call alone was checked
  std::vector<Finding> faults, waived;  // in the source's order
  std::vector<Warning> warnings;
  std::vector<CheckSummary> checks;
  std::vector<ProbeSummary> probes;
  std::vector<TensorRow> tensors;
  std::optional<Accuracy> accuracy;      // for a quantized candidate, in float16, or where the user sets a limit
  std::vector<SegmentSummary> segments;  // in the source's order
  std::optional<DeviceSummary> device;

  bool equivalent() const { return faults.empty(); }
  bool failed(Check check) const;
  // Adds to the check's summary, which exists from then on.
  void count(Check check, std::size_t compared, double times_noise = 0);
  void warn(Warning warning);  // once for each kind and place
};

std::string_view check_name(Check check);  // "end_to_end"
std::string_view evidence_name(Evidence evidence);

}  // namespace circlet::verify
