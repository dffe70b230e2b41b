#include "runtime/io/pt2/frozen_observers.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/error.h"

namespace circlet::pt2 {
namespace {

class Observer {
 public:
  Observer(const Graph& graph, const Node& node) : graph_(graph), node_(node) {}

  // The node's operator, operands and arguments from now on.
  Node frozen() const {
    if (content("observer_on").real(0) != 0) {
      throw Error(ErrorKind::Unsupported, "its observer is on, so its scale changes from call to call",
                  "Freeze it before the export: model.apply(torch.ao.quantization.disable_observer).");
    }
    if (content("fake_quant_on").real(0) == 0) {
      return {.op = "aten.clone.default",
              .inputs = {operand("self")},
              .attributes = {{"self", Operand{0}}, {"memory_format", {}}}};
    }
    require_current_scales();
    const bool is_by_channel = node_.attributes.get_or("per_row_fake_quant", false).boolean();
    Node plain{.op = is_by_channel ? "aten.fake_quantize_per_channel_affine.default"
                                   : "aten.fake_quantize_per_tensor_affine.tensor_qparams",
               .inputs = {operand("self"), operand("scale"), operand("zero_point")},
               .attributes = {{"self", Operand{0}}, {"scale", Operand{1}}, {"zero_point", Operand{2}}}};
    if (is_by_channel) plain.attributes.set("axis", node_.attributes.at("ch_axis"));
    for (const char* end : {"quant_min", "quant_max"}) plain.attributes.set(end, node_.attributes.at(end));
    return plain;
  }

 private:
  ValueId operand(std::string_view name) const { return node_.inputs.at(node_.attributes.at(name).operand().slot); }

  const Tensor& content(std::string_view name) const {
    const Tensor& stored = graph_.value(operand(name)).constant;
    if (!stored.defined() || stored.size() == 0) fail(ErrorKind::Unsupported, "its {} is no buffer with content", name);
    return stored;
  }

  // PyTorch derives the scale from the range again in each call that fake-quantizes, and stores it.
  void require_current_scales() const {
    constexpr double kLeastScale = 6.1e-5, kScaleOfNothing = 0.1;
    const Tensor &lows = content("running_min"), &highs = content("running_max"), &scales = content("scale");
    const double steps = node_.attributes.at("quant_max").real() - node_.attributes.at("quant_min").real();
    const bool is_symmetric = node_.attributes.get_or("symmetric_quant", false).boolean();
    bool is_current = lows.size() == scales.size() && highs.size() == scales.size();
    for (std::int64_t i = 0; is_current && i < scales.size(); ++i) {
      const double low = std::min(lows.real(i), 0.0), high = std::max(highs.real(i), 0.0), half = std::floor(steps / 2);
      const double scale =
          is_symmetric && low < 0 && high > 0 ? std::max(-low / (half + 1), high / half) : (high - low) / steps;
      is_current = std::fabs(scales.real(i) / (scale == 0 ? kScaleOfNothing : std::max(scale, kLeastScale)) - 1) < 1e-5;
    }
    if (is_current) return;
    throw Error(ErrorKind::Unsupported, "its stored scale is not that of the range it has observed",
                "Call the model once with fake quantization on, and export it again.");
  }

  const Graph& graph_;
  const Node& node_;
};

}  // namespace

void replace_frozen_observers(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.op != "aten.fused_moving_avg_obs_fake_quant.default") continue;
    try {
      Node plain = Observer(graph, node).frozen();
      node.op = std::move(plain.op);
      node.inputs = std::move(plain.inputs);
      node.attributes = std::move(plain.attributes);
    } catch (Error& error) {
      error.at_node(node.name, node.op, node.source_line());
      throw;
    }
  }
}

}  // namespace circlet::pt2
