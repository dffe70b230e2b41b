#include "tests/converter/sketch.h"

#include <random>

#include "kernels/reference/aten/aten_reference.h"
#include "kernels/reference/circle/circle_reference.h"
#include "runtime/exec/session.h"
#include "runtime/ir/aten_signature.h"
#include "tests/support/recorded_programs.h"

namespace circlet::testing {
namespace {

Tensor seeded(const TensorType& type, std::size_t seed, double low, double high) {
  std::mt19937_64 random(seed);
  Tensor tensor = Tensor::zeros(type.dtype, type.shape);
  for (std::int64_t i = 0; i < tensor.size(); ++i)
    tensor.set_real(i, std::uniform_real_distribution(low, high)(random));
  return tensor;
}

}  // namespace

Sketch::Sketch() : model_{.dialect = Dialect::Aten, .graphs = {Graph()}} {}

ValueId Sketch::input(Shape shape, DType dtype) {
  graph().inputs.push_back(
      graph().add_value({fmt::format("input_{}", graph().inputs.size()), {dtype, std::move(shape)}}));
  return graph().inputs.back();
}

ValueId Sketch::constant(Tensor content) { return graph().add_value({"weight", content.type(), content}); }

ValueId Sketch::weights(Shape shape) {
  return constant(seeded({DType::Float32, std::move(shape)}, graph().values.size(), 0.5, 1.5));
}

ValueId Sketch::add(const std::string& op, Shape result, const std::vector<ValueId>& tensors,
                    const Attributes& others) {
  const std::int64_t line = std::ssize(graph().nodes) + 1;
  Node node{.name = fmt::format("node_{}", line), .op = op, .inputs = tensors};
  node.origins = {{.node = node.name, .file = "sketch.py", .line = line}};
  if (const AtenSignature* signature = find_aten_signature(op)) {
    for (const AtenParameter& parameter : signature->parameters) {
      const std::size_t position = node.attributes.size();
      const Attribute argument =
          position < tensors.size() ? Attribute(Operand{position}) : parameter.fallback.value_or(Attribute());
      node.attributes.set(parameter.name, parameter.normalized(argument));
      if (position == 0 && (parameter.is_aliased || parameter.is_written)) node.aliases = 0;
      if (parameter.is_written) node.writes.push_back(position);
    }
  }
  for (const auto& entry : others) node.attributes.set(entry.first, entry.second);
  node.outputs = {graph().add_value({node.name, {graph().value(tensors.at(0)).type.dtype, std::move(result)}})};
  graph().nodes.push_back(node);
  return node.outputs[0];
}

ValueId Sketch::convolution(ValueId x, std::int64_t channels) {
  const Shape shape = graph().value(x).type.shape;
  return add("aten.conv2d.default", {shape[0], channels, shape[2], shape[3]}, {x, weights({channels, shape[1], 3, 3})},
             {{"padding", Shape{1, 1}}});
}

const Model& Sketch::finish(std::vector<ValueId> outputs) {
  graph().outputs = std::move(outputs);
  validate(model_);
  return model_;
}

std::string operators_of(const Model& model) {
  std::string text;
  for (const Node& node : model.entry().nodes) text += (text.empty() ? "" : " ") + node.op;
  return text;
}

Model convert_faithfully(const Model& source, const ConvertOptions& options) {
  Model converted = convert(source, options).model;
  std::vector<Tensor> inputs;
  for (const ValueId id : source.entry().inputs)
    inputs.push_back(seeded(source.entry().value(id).type, inputs.size(), -3, 3));
  expect_close(Session(converted, circle_reference()).call(inputs), Session(source, aten_reference()).call(inputs));
  return converted;
}

}  // namespace circlet::testing
