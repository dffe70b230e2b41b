#include "kernels/reference/onnx/operators.h"

#include <algorithm>

#include "kernels/reference/onnx/control_flow.h"
#include "kernels/reference/onnx/onnx_reference.h"
#include "runtime/ir/onnx_node.h"

namespace circlet {
namespace onnx {
namespace {

Kernel kernel_of(const Operator& row) {
  const auto run = [&row](Call& call) {
    std::vector<Fact> operands;
    for (const Tensor& input : call.inputs()) operands.push_back({input.defined(), input.type(), input});
    Arguments args(call.node(), std::move(operands), &call);
    return row.run(args);
  };
  const auto shapes = [&row](const Graph&, const Node& node, std::span<const KnownOperand> known) {
    std::vector<Fact> operands;
    for (const KnownOperand& operand : known) operands.push_back({operand.present, operand.type, operand.content});
    try {
      return row.types({node, std::move(operands)});
    } catch (const UnknownRank&) {
      refuse("the rank of its result depends on the inputs");
    }
  };
  return {row.traits, run, shapes};
}

bool is_word_of(std::string_view word, std::string_view words) {
  while (!words.empty()) {
    const std::string_view first = words.substr(0, words.find(' '));
    if (first == word) return true;
    words.remove_prefix(std::min(words.size(), first.size() + 1));
  }
  return false;
}

}  // namespace

void require_known_attributes(const Node& node, std::string_view known) {
  for (const auto& entry : node.attributes) {
    if (entry.first == kOpset || is_word_of(entry.first, known)) continue;
    refuse("the attribute '{}' is not supported", printable(entry.first));
  }
}

Types Operator::types(const Arguments& args) const {
  require_known_attributes(args.node(), attributes);
  require(args.count() <= most_operands, "it has {} operands, but takes at most {}", args.count(), most_operands);
  Types all = rule(args);
  if (all.size() < args.result_count())
    refuse("it has {} results, but only {} can be given", args.result_count(), all.size());
  return all;
}

Tensors Operator::run(Arguments& args) const {
  Types ruled = types(args);
  args.set_results(ruled);
  ruled.resize(args.result_count());
  const auto is_empty = [](const TensorType& type) { return contains(type.shape, 0) && is_static(type.shape); };
  Tensors results;
  if (std::all_of(ruled.begin(), ruled.end(), is_empty)) {
    for (const TensorType& type : ruled) results.push_back(Tensor::wide(type.dtype, type.shape));
    return results;
  }
  results = compute(args);
  results.resize(ruled.size());
  for (std::size_t slot = 0; slot < results.size(); ++slot) {
    Tensor& result = results[slot];
    if (result.dtype() != ruled[slot].dtype) {
      const Tensor computed = std::exchange(result, Tensor::wide_uninitialized(ruled[slot].dtype, result.shape()));
      result.assign(computed);
    }
    if (!ruled[slot].admits(result.type())) {
      fail(ErrorKind::Internal, "the kernel gives {}, but its rule {}", result.type().text(), ruled[slot].text());
    }
  }
  return results;
}

TensorType same_type(const Arguments& args) { return args.type(); }

TensorType same_floating_type(const Arguments& args) {
  args.require_floating();
  return args.type();
}

const Operators& operators() {
  static const Operators table = [] {
    Operators all;
    for (const auto add : {add_arithmetic, add_attention, add_convolution, add_creation, add_detection, add_functions,
                           add_indexing, add_layout, add_normalization, add_ordering, add_pooling, add_products,
                           add_quantization, add_recurrent, add_reductions, add_resampling, add_signals, add_slicing}) {
      add(all);
    }
    return all;
  }();
  return table;
}

}  // namespace onnx

const KernelTable& onnx_reference() {
  static const KernelTable table = [] {
    KernelTable all;
    for (const auto& [name, row] : onnx::operators()) all.add(name, onnx::kernel_of(row));
    onnx::add_control_flow(all);
    return all;
  }();
  return table;
}

}  // namespace circlet
