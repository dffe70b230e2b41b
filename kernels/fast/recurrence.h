#pragma once

#include <memory>

#include "kernels/fast/product.h"

namespace circlet::fast {

// A recurrent layer. The inputs of all steps meet their weights in one product. Each step rounds as Product and the
// functions of functions.inc do, and what becomes of that error in later steps depends on the weights.
class Recurrence {
 public:
  enum class Cell {
    kLstm,  // The gates are input, forget, cell and output.
    kGru,   // Update, reset and candidate. The reset gate applies after the state's weights and bias.
  };
  struct Layer {
    Cell cell = Cell::kLstm;
    Index steps = 1, batches = 1, features = 1, units = 1;
    bool time_major = false;
    Clamp memory;  // An LSTM's.

    Index width() const { return (cell == Cell::kLstm ? 4 : 3) * units; }
  };
  // The biases are optional, and so is `sequence`. The states are [batches, units], and are updated where they are.
  struct Operands {
    const float *in, *input_bias, *state_bias;
    float *hidden, *memory, *sequence;
  };

  // The weights are [width, features] and [width, units].
  Recurrence(const Layer& layer, const float* input_weights, const float* state_weights, WeightStore& store);

  void run(const Operands& operands, Scratch& scratch, Parallel& parallel) const;

 private:
  void advance(const float* fed, float* recalled, float* hidden, float* memory) const;

  const Loops* table_;
  Layer layer_;
  Product of_input_, of_state_;
  std::shared_ptr<float> packed_;
};

}  // namespace circlet::fast
