#pragma once

#include <map>

#include "kernels/plan/fast_step.h"
#include "kernels/plan/layout.h"
#include "kernels/plan/program.h"
#include "kernels/plan/uses.h"

namespace circlet::plan {

// A value that is never written out: it is `layout` over the elements of `root`, by way of `nodes`.
struct LazyView {
  ValueId root = kNoValue;
  Layout layout;
  std::vector<std::size_t> nodes;
};

// What the steps of one schedule share while they are built.
struct Emission {
  const Program& program;
  const Uses& uses;
  Parallel& parallel;
  Packing packing;
  std::vector<LazyView> views;  // By value.
  fast::WeightStore weights;
  std::shared_ptr<fast::Scratch> scratch = std::make_shared<fast::Scratch>();
};

// Elements within one of a step's blocks.
struct Array {
  Address start() const { return {block, layout.offset * width}; }
  Array with(Layout other) const { return {block, std::move(other), width}; }

  std::size_t block;
  Layout layout;
  std::int64_t width;
};

// Puts together the step for one operation.
class StepBuilder {
 public:
  StepBuilder(Emission& emission, const Operation& operation);

  const Program& program() const { return emission_.program; }
  const Uses& uses() const { return emission_.uses; }
  const Operation& operation() const { return operation_; }
  fast::WeightStore& weights() { return emission_.weights; }
  Parallel& parallel() { return emission_.parallel; }
  Step& step() { return step_; }

  Array read(ValueId id);
  std::size_t input_slot(ValueId id);
  Array operand(std::size_t slot) { return read(operation_.operands[slot]); }
  // In the operation's own shape.
  Array result() const;
  // Nowhere if nothing reads it.
  Address further_result(std::size_t i);
  std::int64_t result_size() const { return element_count(operation_.type.shape); }
  Array temporary(const Shape& shape, std::int64_t width);

  // The array itself if it is dense, or else a copy.
  Array dense(const Array& array);
  // Nowhere for kNoValue.
  Address dense_start(ValueId id) { return id == kNoValue ? Address() : dense(read(id)).start(); }
  Address dense_operand(std::size_t slot) { return dense_start(operation_.operands[slot]); }
  // Dense, and broadcast to the result's shape.
  Address spread_operand(std::size_t slot);
  Array reshaped(const Array& array, const Shape& shape);

  void copy(const Array& from, const Array& to);
  // Between half precision and float32, into a dense array.
  void widen(fast::Half half, const Array& from, const Array& to);
  void narrow(fast::Half half, const Array& from, const Array& to);
  void launch(Launch kernel) { body_->launches.push_back(std::move(kernel)); }
  // For a kernel that `pack` makes from constant weights. It must own what it reads.
  void launch_packed(const std::function<Launch(fast::WeightStore&, Parallel&)>& pack);
  void keep_result() { body_->keeps_result = true; }
  void describe(std::string kernel, double flops = 0);

  // Orders the step's nodes, and adds to its inputs all else that they need to run on their references.
  void list_inputs();
  // The step still needs memory for its result and its temporaries.
  std::pair<Step, std::shared_ptr<FastStep>> finish();

 private:
  std::size_t add_block(const std::byte* start = nullptr);
  Array read_as_stored(ValueId id);

  Emission& emission_;
  const Operation& operation_;
  Step step_;
  std::shared_ptr<FastStep> body_ = std::make_shared<FastStep>();
  std::map<ValueId, std::size_t> slots_;
  std::optional<Array> unrounded_;  // Stands for a result of half precision.
};

}  // namespace circlet::plan
