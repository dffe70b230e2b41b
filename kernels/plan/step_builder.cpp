#include "kernels/plan/step_builder.h"

#include <algorithm>
#include <set>

#include "kernels/fast/copy.h"
#include "kernels/fast/elementwise.h"
#include "kernels/plan/translation.h"

namespace circlet::plan {
namespace {

std::int64_t width_of(DType dtype) { return static_cast<std::int64_t>(byte_width(dtype)); }

}  // namespace

StepBuilder::StepBuilder(Emission& emission, const Operation& operation) : emission_(emission), operation_(operation) {
  step_.nodes = operation.nodes;
  step_.outputs = {operation.result};
  body_->scratch = emission.scratch;
  if (operation.type.dtype != program().dtype(operation.result))
    unrounded_ = temporary(operation.type.shape, sizeof(float));
}

std::size_t StepBuilder::add_block(const std::byte* start) {
  body_->blocks.push_back(const_cast<std::byte*>(start));
  return body_->blocks.size() - 1;
}

std::size_t StepBuilder::input_slot(ValueId id) {
  const auto [entry, is_new] = slots_.try_emplace(id, step_.inputs.size());
  if (is_new) step_.inputs.push_back(id);
  return entry->second;
}

Array StepBuilder::read(ValueId id) {
  Array stored = read_as_stored(id);
  const auto half = half_of(program().dtype(id));
  if (!half || !operation_.widens) return stored;
  Array wide = temporary(stored.layout.shape, sizeof(float));
  widen(*half, stored, wide);
  return wide;
}

Array StepBuilder::read_as_stored(ValueId id) {
  const LazyView& view = emission_.views[static_cast<std::size_t>(id)];
  const ValueId root = view.root != kNoValue ? view.root : id;
  step_.nodes.insert(step_.nodes.end(), view.nodes.begin(), view.nodes.end());
  const Tensor& content = program().facts(root).content;
  const std::size_t block = add_block(content.defined() ? content.bytes().data() : nullptr);
  const std::int64_t width = width_of(program().dtype(root));
  if (content.defined()) {
    body_->constants.push_back(content);
  } else {
    body_->inputs.push_back(
        {block, input_slot(root), program().shape(root), static_cast<std::size_t>(program().size(root) * width)});
  }
  return {block, view.root != kNoValue ? view.layout : Layout::dense(program().shape(id)), width};
}

Array StepBuilder::result() const {
  if (unrounded_) return *unrounded_;
  const Shape& shape = operation_.type.shape;
  const Shape& order = operation_.result_order;
  return {FastStep::kResultBlock,
          order.empty() ? Layout::dense(shape) : Layout::dense(permuted(shape, order)).permuted(inverse(order)),
          width_of(operation_.type.dtype)};
}

Address StepBuilder::further_result(std::size_t i) {
  const ValueId id = program().graph().nodes[operation_.nodes[0]].outputs[i + 1];
  if (uses().readers(id).empty()) return {};
  step_.outputs.push_back(id);
  return {body_->result_blocks.emplace_back(add_block())};
}

Array StepBuilder::temporary(const Shape& shape, std::int64_t width) {
  const std::size_t block = add_block();
  body_->temporaries.push_back({block, element_count(shape) * width});
  return {block, Layout::dense(shape), width};
}

Array StepBuilder::dense(const Array& array) {
  if (array.layout.is_dense())
    return array.with({array.layout.shape, row_major_strides(array.layout.shape), array.layout.offset});
  Array copied = temporary(array.layout.shape, array.width);
  copy(array, copied);
  return copied;
}

Address StepBuilder::spread_operand(std::size_t slot) {
  const Array array = operand(slot);
  return dense(array.with(array.layout.broadcast(operation_.type.shape))).start();
}

Array StepBuilder::reshaped(const Array& array, const Shape& shape) {
  if (const auto layout = array.layout.reshaped(shape)) return array.with(*layout);
  return reshaped(dense(array), shape);
}

void StepBuilder::copy(const Array& from, const Array& to) {
  launch([copy = fast::Copy(to.layout.shape, from.layout.strides, to.layout.strides, to.width), in = from.start(),
          out = to.start()](const Frame& f) { copy.run(f.at<std::byte>(in), f.at<std::byte>(out), f.parallel); });
}

void StepBuilder::widen(fast::Half half, const Array& from, const Array& to) {
  launch([half, in = dense(from).start(), out = to.start(), count = element_count(to.layout.shape)](const Frame& f) {
    fast::widen(half, f.at<std::byte>(in), f.at(out), count, f.parallel);
  });
}

void StepBuilder::narrow(fast::Half half, const Array& from, const Array& to) {
  launch([half, in = dense(from).start(), out = to.start(), count = element_count(to.layout.shape)](const Frame& f) {
    fast::narrow(half, f.at(in), f.at<std::byte>(out), count, f.parallel);
  });
}

void StepBuilder::launch_packed(const std::function<Launch(fast::WeightStore&, Parallel&)>& pack) {
  if (emission_.packing == Packing::kAhead) return launch(pack(weights(), parallel()));
  launch([pack](const Frame& f) {
    fast::WeightStore store;
    pack(store, f.parallel)(f);
  });
}

void StepBuilder::describe(std::string kernel, double flops) {
  step_.kernel = std::move(kernel);
  step_.flops = flops;
}

void StepBuilder::list_inputs() {
  std::sort(step_.nodes.begin(), step_.nodes.end());
  step_.nodes.erase(std::unique(step_.nodes.begin(), step_.nodes.end()), step_.nodes.end());
  const Graph& graph = program().graph();
  std::set<ValueId> made;
  for (const std::size_t position : step_.nodes) {
    for (const ValueId id : graph.nodes[position].inputs) {
      if (id != kNoValue && !made.contains(id) && !graph.value(id).is_constant()) input_slot(id);
    }
    made.insert(graph.nodes[position].outputs.begin(), graph.nodes[position].outputs.end());
  }
}

std::pair<Step, std::shared_ptr<FastStep>> StepBuilder::finish() {
  if (const DType dtype = program().dtype(operation_.result); unrounded_)
    narrow(*half_of(dtype), *unrounded_, {FastStep::kResultBlock, unrounded_->layout, width_of(dtype)});
  list_inputs();
  step_.fast = [body = body_](const FastCall& call) { body->run(call); };
  return {std::move(step_), body_};
}

}  // namespace circlet::plan
