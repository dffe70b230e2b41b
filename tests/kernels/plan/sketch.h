#pragma once

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "runtime/exec/schedule.h"

namespace circlet {

// A Circle graph built by hand, with seeded inputs. Result types come from the reference's shape rules.
class Sketch {
 public:
  explicit Sketch(unsigned variant = 0);

  std::int64_t between(std::int64_t low, std::int64_t high);
  Tensor noise(const Shape& shape, DType dtype = DType::Float32);

  ValueId input(const Tensor& content);
  ValueId input(const Shape& shape) { return input(noise(shape)); }
  ValueId constant(const Tensor& content);
  ValueId weights(const Shape& shape) { return constant(noise(shape)); }
  ValueId number(double value) { return constant(Tensor::of_reals(DType::Float32, {}, {value})); }
  ValueId list(const Shape& values) { return list({std::ssize(values)}, values); }
  ValueId list(const Shape& shape, const Shape& values) {
    return constant(Tensor::of_integers(DType::Int32, shape, values));
  }
  ValueId quantized(ValueId id, const Quantization& quantization);

  // `result` gives the type and the scales of a quantized result.
  ValueId add(const std::string& op, const std::vector<ValueId>& operands, const Attributes& options = {},
              const Value& result = {});
  // For an operator with several results.
  std::vector<ValueId> add_all(const std::string& op, const std::vector<ValueId>& operands, const Attributes& options,
                               const std::vector<TensorType>& types);
  // The next call starts from `result`. It must follow the other inputs and outputs.
  void keep(ValueId input, ValueId result);
  void output(ValueId id) { model.entry().outputs.push_back(id); }
  Shape shape(ValueId id) const { return model.entry().value(id).type.shape; }

  // Holds the fast schedule to the reference, and returns the names of its kernels, as in "gemm reference".
  std::string check();

  Model model;
  std::vector<Tensor> inputs;

 private:
  unsigned seed_;
  std::mt19937 random_;
};

const KernelTable& reference_for(const Model& model);

// Integers must be equal.
void expect_near(const Tensor& actual, const Tensor& expected);

// On every instruction set, with one thread and with two, and twice each: integers must be equal, and floats near.
// Returns the names of the schedule's kernels.
std::string expect_fast_matches_reference(const Model& model, const std::vector<Tensor>& inputs);

}  // namespace circlet
