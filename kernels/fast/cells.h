#pragma once

#include <array>
#include <memory>
#include <optional>

#include "kernels/fast/product.h"

// Recurrent cells in all their forms, on floats or on integers. Products are taken in float32 on counts of steps, where
// they are exact for integers, and the rest in float64. So integer results have the reference's bits.
namespace circlet::fast {

// How a tensor holds its numbers: as counts of steps from a zero point, or by default as they are.
struct Steps {
  double count_of(double real) const;
  double snapped(double real) const { return count_of(real) * scale; }
  void read(const void* from, Index first, Index count, float* counts) const;
  void write(const float* counts, Index first, Index count, void* to) const;

  std::optional<Stored> stored;
  double scale = 1;
};

// Rows of weights as counts of steps, with a scale for each row.
struct StepMatrix {
  // Whether no sum of products with such data leaves the whole numbers that float32 holds.
  bool is_exact_on(const Steps& data) const;

  std::vector<float> counts;
  std::vector<double> scales;
};

class StepProduct {
 public:
  StepProduct(const StepMatrix& weights, const Steps& data, WeightStore& store);

  void run(const float* counts, Index rows, float* sums, Parallel& parallel) const;
  double real(const float* sums, Index column) const { return sums[column] * units_.data()[column]; }

 private:
  Product product_;
  std::shared_ptr<float> packed_;
  std::vector<double> units_;
};

// With peepholes, a projection, norms, or an input gate that is coupled to the forget gate.
class GeneralLstm {
 public:
  struct Gate {
    std::vector<double> bias, peephole, norm;  // The last two may be empty.
    Steps sums;
  };
  struct Layer {
    Index steps = 1, batches = 1, features = 1, cells = 1, outputs = 1;
    bool time_major = false, is_coupled = false;
    std::array<Gate, 4> gates;  // Input, forget, cell and output, which is also the order of the weights' rows.
    StepMatrix of_input, of_state, projection;  // The last may be empty.
    std::vector<double> projection_bias;
    Steps in, arguments, memory, hidden, output;
    double memory_limit = kInfinity, output_limit = kInfinity;  // The second is on the elements as they are stored.
  };

  GeneralLstm(Layer layer, WeightStore& store);

  // The states are updated where they are.
  void run(const void* in, void* output, void* memory, void* sequence, Scratch& scratch, Parallel& parallel) const;

 private:
  void open_gate(std::size_t which, const float* fed, const float* recalled, const float* memory, double* out) const;
  void advance(const float* fed, float* output, float* memory, float* spare, double* gates) const;

  Layer layer_;
  StepProduct of_input_, of_state_;
  std::optional<StepProduct> projection_;
};

// Each unit adds up `rank` filters, and each filter weighs the latest values of one feature.
class Svdf {
 public:
  struct Layer {
    Index batches = 1, features = 1, rank = 1, length = 1;
    StepMatrix of_input, of_time;
    std::vector<double> bias;
    Steps in, memory, output;
    Clamp clamp;
  };

  Svdf(Layer layer, WeightStore& store);

  // The memory is updated where it is.
  void run(const void* in, void* memory, void* out, Scratch& scratch, Parallel& parallel) const;

 private:
  Layer layer_;
  StepProduct of_input_;
};

}  // namespace circlet::fast
