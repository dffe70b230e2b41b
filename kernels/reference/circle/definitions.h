#pragma once

#include <functional>
#include <map>

#include "kernels/reference/circle/operands.h"

namespace circlet::circle {

using Types = std::vector<TensorType>;
using Tensors = std::vector<Tensor>;

// One operator on plain numbers. circle_reference.cpp adds fused activations, quantization and the traits of its row.
//
// `rule` makes every check that needs no data. `compute` runs only after it has passed, is given its answer, and is
// skipped when every result is empty.
struct Definition {
  std::function<Types(const Operands&)> rule;
  std::function<Tensors(Call&, const Types&)> compute;
};

class Definitions {
 public:
  using Rule = std::function<TensorType(const Operands&)>;
  using Compute = std::function<Tensor(Call&, const TensorType&)>;

  void add(const char* op, Rule rule, Compute compute);  // an operator with one result
  void add(const char* op, Definition definition);

  const std::map<std::string, Definition>& all() const { return by_name_; }

 private:
  std::map<std::string, Definition> by_name_;
};

// Rules that many operators share: the result is like the first operand.
TensorType like_input(const Operands& operands);
TensorType like_floating_input(const Operands& operands);

// One for each file of operators.
void define_attention(Definitions& definitions);
void define_binary(Definitions& definitions);
void define_blocks(Definitions& definitions);
void define_control(Definitions& definitions);
void define_convolution(Definitions& definitions);
void define_creation(Definitions& definitions);
void define_detection(Definitions& definitions);
void define_indexing(Definitions& definitions);
void define_joining(Definitions& definitions);
void define_lstm(Definitions& definitions);
void define_normalization(Definitions& definitions);
void define_pooling(Definitions& definitions);
void define_products(Definitions& definitions);
void define_rearranging(Definitions& definitions);
void define_recurrent(Definitions& definitions);
void define_reduction(Definitions& definitions);
void define_resizing(Definitions& definitions);
void define_slicing(Definitions& definitions);
void define_sparse(Definitions& definitions);
void define_spectra(Definitions& definitions);
void define_stablehlo(Definitions& definitions);
void define_unary(Definitions& definitions);
// These build on the definitions above.
void define_complex(Definitions& definitions);
void define_mediapipe(Definitions& definitions);

}  // namespace circlet::circle
