// The error of a runtime's table or series is a cost, which the report shows, and never a fault.

#include <algorithm>

#include "runtime/ir/quantization.h"
#include "tests/converter/quantize/support.h"
#include "tests/support/recorded_cases.h"

namespace circlet {
namespace {

class Approximated : public Quantized {
 protected:
  verify::Report verified_against(const Model& source, const Model& candidate, const std::vector<Tensor>& inputs) {
    OutputFile file(scratch_ + "/source.circle");
    write_circle(source, file);
    file.commit();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      OutputFile raw(scratch_ + "/input" + std::to_string(i));
      raw.write(inputs[i].narrowed().bytes());
      raw.commit();
    }
    return verified(candidate, {.inputs = {scratch_ + "/input"}, .limits = {"db=-inf"}}, scratch_ + "/source.circle");
  }

  verify::Report against_float(const Recorded& recorded, const Model& candidate) {
    Model source = recorded.model;
    std::vector<Tensor> inputs = recorded.inputs;
    for (std::size_t i = 0; i < inputs.size(); ++i)
      inputs[i] = dequantize(inputs[i], *source.entry().value(source.entry().inputs[i]).quantization);
    for (Value& value : source.entry().values) {
      if (value.quantization) value = {value.name, {DType::Float32, value.type.shape}};
    }
    return verified_against(source, candidate, inputs);
  }

  static const Recorded& recorded(std::string_view name) {
    const auto& all = recorded_cases();
    return all.at(std::find_if(all.begin(), all.end(), [&](const Recorded& r) { return r.name == name; }) -
                  all.begin());
  }

  static constexpr const char* kCoarsest[] = {"RSQRT_wide_q16",      "LOG_ramp_q16",
                                              "TANH_wide_q16",       "SOFTMAX_sharp_q16",
                                              "HARD_SWISH_wide_qu8", "RESIZE_BILINEAR_centres_q16",
                                              "LOG_SOFTMAX_sharp_q8"};
};

TEST_F(Approximated, OperatorsVerifyAgainstTheirFloatForms) {
  for (const char* name : kCoarsest) {
    const verify::Report report = against_float(recorded(name), recorded(name).model);
    EXPECT_TRUE(report.equivalent()) << name << verify::to_terminal(report);
    // The inputs lie on their grid, so all of the error is the layer's own.
    EXPECT_EQ(verify::to_json(report).find("computed in float"), std::string::npos) << name;
    EXPECT_NEAR(report.accuracy.value().layers.at(0).own_db, report.accuracy->outputs.at(0).metrics.back(), 1) << name;
  }
}

TEST_F(Approximated, OperatorsVerifyAgainstTheSameInFloatBetweenTheirGrids) {
  for (const char* name : kCoarsest) {
    Model source = recorded(name).model;
    Graph& graph = source.entry();
    Node node = graph.nodes[0];
    const auto real = [&](ValueId id) {
      return graph.add_value({graph.value(id).name + "_real", {DType::Float32, graph.value(id).type.shape}});
    };
    const Node before{"before", "DEQUANTIZE", {node.inputs[0]}, {real(node.inputs[0])}};
    const Node after{"after", "QUANTIZE", {real(node.outputs[0])}, {node.outputs[0]}};
    node.inputs[0] = before.outputs[0];
    node.outputs = after.inputs;
    graph.nodes = {before, node, after};
    const verify::Report report = verified_against(source, recorded(name).model, recorded(name).inputs);
    EXPECT_TRUE(report.equivalent()) << name << verify::to_terminal(report);
  }
}

TEST_F(Approximated, AWrongOptionOrOperatorIsStillAFault) {
  for (const char* name : {"SOFTMAX_sharp_q8", "SOFTMAX_sharp_one_qu8", "SOFTMAX_sharp_q16"}) {
    Model wrong = recorded(name).model;
    wrong.entry().nodes[0].attributes.set("beta", 0.85);
    EXPECT_FALSE(against_float(recorded(name), wrong).equivalent()) << name;
  }
  Model wrong = recorded("HARD_SWISH_wide_q8").model;
  wrong.entry().nodes[0].op = "GELU";
  EXPECT_FALSE(against_float(recorded("HARD_SWISH_wide_q8"), wrong).equivalent());
}

}  // namespace
}  // namespace circlet
