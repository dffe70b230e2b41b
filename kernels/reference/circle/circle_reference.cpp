#include "kernels/reference/circle/circle_reference.h"

#include <algorithm>

#include "kernels/reference/circle/evaluation.h"
#include "kernels/reference/circle/integer_kernels.h"
#include "kernels/reference/circle/quantized_path.h"
#include "kernels/reference/circle/scales.h"
#include "runtime/ir/circle_operator.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/small_weights.h"

namespace circlet {
namespace {

using namespace circle;

bool ignores_scales(QuantizedPath path) { return path == QuantizedPath::None || path == QuantizedPath::Stored; }

Tensors run_through_float(const Definition& definition, Call& call) {
  Tensors inputs = call.inputs();
  const bool gives_floats = !call.node().outputs.empty() && !is_quantized(call.output_value(0));
  for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
    if (!call.has_input(slot) || !is_quantized(call.input_value(slot))) continue;
    const Value& value = call.input_value(slot);
    const bool is_small_weight = gives_floats && value.is_constant() && codes_of(inputs[slot].dtype());
    inputs[slot] = is_small_weight ? as_float32(inputs[slot], *value.quantization)
                                   : real_numbers(inputs[slot], *value.quantization);
  }
  Call real(call.graph(), call.node(), std::move(inputs), call.parallel());
  Tensors results = evaluate(definition, real);
  call.note_terms(real.terms());
  for (std::size_t i = 0; i < std::min(results.size(), call.node().outputs.size()); ++i) {
    const Value& result = call.output_value(i);
    if (is_quantized(result)) results[i] = stored_integers(results[i], *result.quantization, result.type.dtype);
  }
  return results;
}

Tensors run(const Definition& definition, Call& call) {
  if (ignores_scales(quantized_path(call.graph(), call.node()))) return evaluate(definition, call);
  const IntegerKernel kernel = integer_kernel_for(call.graph(), call.node());
  return kernel != nullptr ? Tensors{kernel(definition, call)} : run_through_float(definition, call);
}

// A definition's rule sees a quantized tensor as the real numbers that it stands for.
Types result_types(const Definition& definition, const Graph& graph, const Node& node,
                   std::span<const KnownOperand> operands) {
  if (ignores_scales(quantized_path(graph, node)) && node.op != "QUANTIZE")
    return definition.rule({graph, node, operands});
  std::vector<KnownOperand> real(operands.begin(), operands.end());
  const std::optional<WeightedSlots> weighted = weighted_slots(node);
  for (std::size_t slot = 0; slot < std::min(real.size(), node.inputs.size()); ++slot) {
    const bool is_bias = weighted && slot == weighted->bias;
    if (node.inputs[slot] == kNoValue || !(is_quantized(graph.value(node.inputs[slot])) || is_bias)) continue;
    real[slot].type.dtype = DType::Float32;
    real[slot].content = Tensor();
  }
  Types types = definition.rule({graph, node, real});
  for (std::size_t i = 0; i < std::min(types.size(), node.outputs.size()); ++i) {
    const Value& declared = graph.value(node.outputs[i]);
    if (is_quantized(declared) || node.op == "QUANTIZE") types[i].dtype = declared.type.dtype;
  }
  return types;
}

Definitions make_definitions() {
  Definitions definitions;
  for (const auto define :
       {define_attention,     define_binary,    define_blocks,   define_control,     define_convolution,
        define_creation,      define_detection, define_indexing, define_joining,     define_lstm,
        define_normalization, define_pooling,   define_products, define_rearranging, define_recurrent,
        define_reduction,     define_resizing,  define_slicing,  define_sparse,      define_spectra,
        define_stablehlo,     define_unary,     define_complex,  define_mediapipe}) {
    define(definitions);
  }
  return definitions;
}

const std::map<std::string, Definition>& definitions() {
  static const Definitions made = make_definitions();
  return made.all();
}

KernelTable make_table() {
  KernelTable table;
  for (const auto& entry : definitions()) {
    const Definition* definition = &entry.second;
    table.add(entry.first, {circle_operator(entry.first).traits, [=](Call& call) { return run(*definition, call); },
                            [=](const Graph& graph, const Node& node, std::span<const KnownOperand> operands) {
                              return result_types(*definition, graph, node, operands);
                            }});
  }
  return table;
}

}  // namespace

const KernelTable& circle_reference() {
  static const KernelTable table = make_table();
  return table;
}

KernelTable without_approximations(KernelTable kernels) {
  for (const std::string& op : approximated_operators()) {
    if (kernels.find(op) == nullptr) continue;
    Kernel kernel = kernels.at(op);
    kernel.run = [&definition = definitions().at(op), plain = kernel.run](Call& call) {
      const bool is_integer = quantized_path(call.graph(), call.node()) == QuantizedPath::Integer;
      return is_integer ? run_through_float(definition, call) : plain(call);
    };
    kernels.add(op, std::move(kernel));
  }
  return kernels;
}

}  // namespace circlet
