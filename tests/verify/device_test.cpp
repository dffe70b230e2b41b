#include <algorithm>
#include <cmath>

#include "commands/convert.h"
#include "commands/kernel_set.h"
#include "commands/load.h"
#include "kernels/plan/planner.h"
#include "runtime/exec/execution.h"
#include "runtime/ir/quantization.h"
#include "tests/converter/sketch.h"
#include "tests/verify/support.h"
#include "verify/device/device.h"

namespace circlet::verify {
namespace {

using circlet::testing::Sketch;

// The reference, after a test has had its way with the graph, and with each node's results.
struct StandIn final : Device, Observer {
  DeviceAnswer run(const DeviceJob& job) override {
    ++starts;
    Model model = job.model;
    if (fails_on(model.entry())) return {.trouble = "crashes"};
    change_graph(model.entry());
    DeviceAnswer answer;
    Execution execution(model, reference_kernels(Dialect::Circle), {.observer = this});
    for (const Tensor& output : execution.run(job.inputs)) answer.outputs.push_back(output.narrowed());
    return answer;
  }
  void after_node(const Call& call, const Kernel&, std::vector<Tensor>& results) override {
    results[0] = results[0].clone();
    for (std::int64_t i = 0; i < results[0].size(); ++i)
      results[0].set_real(i, change_result(call, results[0].real(i)));
  }

  Report check(const Model& source, const Model& candidate, Settings settings = {}) {
    settings.device = this;
    settings.wants_reproducer = true;
    return circlet::verify::check(source, candidate, settings);
  }

  std::function<bool(const Graph&)> fails_on = [](const Graph&) { return false; };
  std::function<void(Graph&)> change_graph = [](Graph&) {};
  std::function<double(const Call&, double)> change_result = [](const Call&, double result) { return result; };
  std::size_t starts = 0;
};

std::function<bool(const Graph&)> has(const std::string& op_or_name) {
  return [=](const Graph& graph) {
    return std::any_of(graph.nodes.begin(), graph.nodes.end(),
                       [&](const Node& node) { return node.op == op_or_name || node.name == op_or_name; });
  };
}

void approximate_gelus(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.op == "GELU") node.attributes.set("approximate", true);
  }
}

// Node N is a GELU where N is 2 more than a multiple of 5.
Model chain(int length) {
  Sketch sketch;
  const Shape shape{2, 8};
  const ValueId input = sketch.input(shape);
  for (ValueId x = input;;) {
    x = sketch.add("aten.add.Tensor", shape, {x, input});
    x = sketch.add("aten.gelu.default", shape, {x});
    x = sketch.add("aten.mul.Tensor", shape, {x, sketch.weights({8})});
    x = sketch.add("aten.sin.default", shape, {x});
    x = sketch.add("aten.tanh.default", shape, {x});
    if (std::ssize(sketch.graph().nodes) >= length) return sketch.finish({x});
  }
}

Settings on_ramp(const Shape& shape, double reach) {
  std::vector<double> values(static_cast<std::size_t>(element_count(shape)));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = reach * std::sin(static_cast<double>(i + 1));
  return with_inputs({Tensor::of_reals(DType::Float32, shape, values)});
}

Model shrunk(const Model& source, const QuantizeSettings& quantization) {
  ConvertSettings settings;
  settings.quantization = quantization;
  MemorySink sink;
  convert_model(source, settings, sink);
  return load_checked(sink.take(), "candidate").model;
}

TEST(Runtime, MayApproximateAndThatIsACost) {
  StandIn device;
  device.change_result = [](const Call& call, double y) { return call.node().op == "TANH" ? y * (1 + 2e-6) : y; };
  const Model source = chain(20);
  const Report report = device.check(source, conversion_of(source));
  EXPECT_TRUE(report.equivalent()) << report;
  ASSERT_EQ(report.device->accuracy.layers.size(), 4U);
  EXPECT_EQ(report.device->accuracy.layers[0].source.node, "node_5");
  EXPECT_NEAR(report.device->accuracy.layers[0].own_db, -20 * std::log10(2e-6), 1);
  EXPECT_EQ(report.device->starts, device.starts);
  EXPECT_LE(device.starts, 3U);
}

TEST(Runtime, MayRoundEachPartialSumWhereTheWholeCancels) {
  constexpr std::int64_t kRows = 64, kDepth = 2048;
  Sketch sketch;
  Tensor weights = Tensor::zeros(DType::Float32, {4, kDepth}), x = Tensor::zeros(DType::Float32, {kRows, kDepth});
  for (std::int64_t i = 0; i < weights.size(); ++i) weights.set_real(i, i < kDepth && 2 * i >= kDepth ? -0.1F : 0.1F);
  for (std::int64_t i = 0; i < x.size(); ++i) x.set_real(i, 1 + 1e-3 * std::sin(static_cast<double>(i * i)));
  const std::vector<ValueId> operands{sketch.input(x.shape()), sketch.constant(weights)};
  const Model source = sketch.finish({sketch.add("aten.linear.default", {kRows, 4}, operands)});
  StandIn device;
  device.change_result = [next = std::int64_t{0}](const Call& call, double) mutable {
    const std::int64_t row = next / 4 % kRows, column = next++ % 4;
    float sum = 0;
    for (std::int64_t k = 0; k < kDepth; ++k)
      sum += static_cast<float>(call.input(0).real(row * kDepth + k) * call.input(1).real(column * kDepth + k));
    return sum;
  };
  const Report report = device.check(source, conversion_of(source), with_inputs({x}));
  EXPECT_TRUE(report.equivalent()) << report;
}

TEST(Runtime, MayRoundASumNearOneBeforeItsLogarithm) {
  Sketch sketch;
  const Model source =
      sketch.finish({sketch.add("aten.log_softmax.int", {8, 2}, {sketch.input({8, 2})}, {{"dim", 1}})});
  StandIn device;
  device.change_result = [](const Call&, double y) { return y > -1 ? -std::log(static_cast<float>(std::exp(-y))) : y; };
  Tensor scores = Tensor::zeros(DType::Float32, {8, 2});
  for (std::int64_t row = 0; row < 8; ++row) scores.set_real(2 * row, 11 + 0.1 * static_cast<double>(row));
  const Report report = device.check(source, conversion_of(source), with_inputs({scores}));
  EXPECT_TRUE(report.equivalent()) << report;
}

TEST(Runtime, EachWrongNodeIsBlamedAndCutOut) {
  StandIn device;
  device.change_graph = approximate_gelus;
  const Model source = chain(10);
  const Report report = device.check(source, conversion_of(source));
  ASSERT_EQ(report.faults.size(), 2U) << report;
  EXPECT_EQ(blamed(report, 0), Names{"node_2"});
  EXPECT_EQ(blamed(report, 1), Names{"node_7"});
  EXPECT_EQ(report.faults[0].check, Check::Device);
  EXPECT_EQ(report.faults[0].trial->job.model.entry().nodes.size(), 1U);

  const Report waived = device.check(source, conversion_of(source), {.waivers = {{"node_2", "a"}, {"node_7", "b"}}});
  EXPECT_TRUE(waived.equivalent()) << waived;
  EXPECT_EQ(waived.waived.size(), 2U);
  EXPECT_TRUE(device.check(source, conversion_of(source), {.atol = 0.01}).equivalent());
  EXPECT_EQ(blamed(device.check(source, conversion_of(source), {.atol = 1e-5})), Names{"node_2"});
}

TEST(Runtime, OneKernelAmongFiveHundredOperatorsTakesFewStarts) {
  const Model source = chain(500), candidate = conversion_of(source);
  ASSERT_EQ(candidate.entry().nodes.size(), 500U);
  const auto starts = [&](StandIn& device, const std::string& culprit) {
    const Report report = device.check(source, candidate, on_ramp({2, 8}, 2));
    EXPECT_EQ(blamed(report), Names{culprit}) << report;
    EXPECT_LE(device.starts, 25U);
    return device.starts;
  };
  StandIn wrong, crashing, crashing_once;
  wrong.change_graph = approximate_gelus;
  crashing.fails_on = has("GELU");
  crashing_once.fails_on = has(candidate.entry().nodes[386].name);
  const std::size_t counts[] = {starts(wrong, "node_2"), starts(crashing, "node_2"), starts(crashing_once, "node_387")};
  fmt::print("starts: {} for wrong values, {} for a crash on each node, {} on one\n", counts[0], counts[1], counts[2]);
}

TEST(Runtime, ACrashHidesNoOtherFault) {
  StandIn device;
  device.change_graph = approximate_gelus;
  device.fails_on = [](const Graph& graph) { return has("SIN")(graph) || has("TANH")(graph); };
  const Report report = device.check(chain(5), conversion_of(chain(5)));
  ASSERT_EQ(report.faults.size(), 3U) << report;
  EXPECT_EQ((Names{blamed(report, 0)[0], blamed(report, 1)[0], blamed(report, 2)[0]}),
            (Names{"node_2", "node_4", "node_5"}));
}

TEST(Runtime, AClampThatNoSampleReachesIsTried) {
  Sketch sketch;
  const ValueId small = sketch.add("aten.sin.default", {64}, {sketch.input({64})});
  const Model source = sketch.finish({sketch.add("aten.relu6.default", {64}, {small})});
  StandIn device;
  device.change_graph = [](Graph& graph) {
    for (Node& node : graph.nodes) node.op = node.op == "RELU6" ? "RELU" : node.op;
  };
  const Report report = device.check(source, conversion_of(source));
  ASSERT_EQ(blamed(report), Names{"node_2"}) << report;
  EXPECT_FALSE(report.faults[0].reached);
  EXPECT_TRUE(device.check(source, conversion_of(source), on_ramp({64}, 3)).equivalent());
}

TEST(Runtime, AWrongFusionIsCutDownToItsOperators) {
  const Model source = chain(60), candidate = conversion_of(source);
  const std::string name = candidate.entry().nodes[33].name;
  StandIn device;
  device.change_result = [&](const Call& call, double y) {
    const std::vector<ValueId>& inputs = call.graph().inputs;
    const bool is_fused =
        call.node().name == name && std::count(inputs.begin(), inputs.end(), call.node().inputs[0]) == 0;
    return is_fused ? y + 100 : y;
  };
  const Report report = device.check(source, candidate, on_ramp({2, 8}, 1));
  EXPECT_EQ(blamed(report), (Names{"node_34", "node_33"})) << report;
}

TEST(Runtime, AnOperatorThatFailsOnlyAloneIsNoFault) {
  StandIn device;
  device.fails_on = [](const Graph& graph) {
    return std::any_of(graph.nodes.begin(), graph.nodes.end(), [&](const Node& node) {
      return node.op == "SIN" && std::count(graph.inputs.begin(), graph.inputs.end(), node.inputs[0]) > 0;
    });
  };
  const Report report = device.check(chain(5), conversion_of(chain(5)));
  EXPECT_TRUE(report.equivalent()) << report;
  EXPECT_TRUE(warns(report, "unchecked"));
}

TEST(Runtime, ThatRunsNothingGivesNoVerdict) {
  StandIn device;
  device.fails_on = [](const Graph&) { return true; };
  EXPECT_THROW(device.check(chain(50), conversion_of(chain(50))), Error);
  EXPECT_LE(device.starts, 5U);
}

TEST(Runtime, AnIntegerKernelMayBeOneStepOff) {
  const Model source = load_model("tests/fixtures/quantize/classifier.pt2");
  const Model candidate = shrunk(source, {.dtype = "int8", .calibration = "tests/fixtures/quantize/images"});
  for (const double steps : {1, 2}) {
    StandIn device;
    device.change_result = [&](const Call& call, double y) {
      return call.node().op == "CONV_2D" && is_quantized(call.output_value(0)) ? std::min(y + steps, 127.0) : y;
    };
    const Report report = device.check(source, candidate);
    ASSERT_EQ(report.equivalent(), steps == 1) << report;
    EXPECT_EQ(report.device->accuracy.layers.at(0).op, "CONV_2D");
  }
}

Names kept(const Report& report) {
  Names names;
  for (const LayerAccuracy& layer : report.accuracy->layers) {
    if (layer.needs_float32) names.push_back(layer.source.node);
  }
  return names;
}

// x / sqrt(x * x), and then a function of that.
Report signs_in_float16(double reach, const std::map<std::string, std::string>& waivers = {}) {
  Sketch sketch;
  const ValueId x = sketch.input({8});
  const ValueId inverse = sketch.add("aten.rsqrt.default", {8}, {sketch.add("aten.mul.Tensor", {8}, {x, x})});
  const ValueId signs = sketch.add("aten.mul.Tensor", {8}, {inverse, x});
  const Model source = sketch.finish({sketch.add("aten.sin.default", {8}, {signs})});
  Settings settings = on_ramp({8}, reach);
  settings.in_float16 = true;
  settings.waivers = waivers;
  return check(source, conversion_of(source), settings);
}

TEST(Float16, IsACostWhileAllFits) {
  const Report report = signs_in_float16(100);
  ASSERT_TRUE(report.equivalent()) << report;
  const LayerAccuracy& square = report.accuracy->layers.at(0);
  EXPECT_NEAR(square.largest.value(), std::pow(100 * std::sin(8), 2), 10);
  EXPECT_NEAR(square.own_db, 68, 8);  // 11 bits
  EXPECT_EQ(kept(report), Names());
}

TEST(Float16, BlamesTheFirstOverflowAndListsWhatToKeep) {
  const Report report = signs_in_float16(300);
  ASSERT_EQ(report.faults.size(), 1U) << report;
  EXPECT_EQ(report.faults[0].check, Check::Precision);
  EXPECT_EQ(blamed(report), Names{"node_1"});
  EXPECT_EQ(kept(report), (Names{"node_1", "node_2"}));
  EXPECT_GT(report.accuracy->db_if_kept.value(), 55);
  EXPECT_TRUE(signs_in_float16(300, {{"node_1", "it saturates"}}).equivalent());
}

TEST(Float16, FollowsAnUnderflowToWhereItIsInfinite) {
  const Report report = signs_in_float16(1e-4);
  EXPECT_EQ(blamed(report), Names{"node_2"}) << report;
  EXPECT_EQ(kept(report), (Names{"node_1", "node_2", "node_3"}));
  EXPECT_GT(report.accuracy->db_if_kept.value(), 55);
}

TEST(Float16, AnInfiniteOperandCountsWhereItChangesTheResult) {
  for (const auto& [op, is_harmless] : {std::pair("aten.minimum.default", true), std::pair("aten.div.Tensor", false)}) {
    Sketch sketch;
    const ValueId x = sketch.input({2});
    const Model source =
        sketch.finish({sketch.add(op, {2}, {x, sketch.constant(Tensor::of_reals(DType::Float32, {2}, {1e5, 3e5}))})});
    Settings settings = on_ramp({2}, 1000);
    settings.in_float16 = true;
    const Report report = check(source, conversion_of(source), settings);
    EXPECT_EQ(report.failed(Check::Precision), !is_harmless) << report;
  }
}

}  // namespace
}  // namespace circlet::verify
