#include "verify/quantized/source_grids.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "runtime/ir/quantization.h"
#include "verify/quantized/twin.h"
#include "verify/segments/blame.h"

namespace circlet::verify {
namespace {

struct Grid {
  double scale = 0;
  std::int64_t zero_point = 0;

  // The same grid has another zero point in uint8 than in int8.
  bool operator==(const Grid& other) const {
    return std::abs(scale - other.scale) <= 1e-6 * scale && (zero_point - other.zero_point) % 128 == 0;
  }
};

// A fake-quantize node, or the second of a quantize and a dequantize.
struct Rounding {
  std::size_t position;
  ValueId real;
  Grid grid;
};

std::optional<double> fixed_number(const Graph& graph, const Dataflow& flow, const Node& node, const char* name) {
  const Attribute argument = node.attributes.get_or(name, {});
  if (argument.is<double>() || argument.is<std::int64_t>()) return argument.real();
  ValueId id = argument.is<Operand>() ? node.inputs[argument.operand().slot] : kNoValue;
  while (id != kNoValue && !graph.value(id).is_constant()) {
    const std::optional<std::size_t> maker = flow.producer(id);
    id = maker && graph.nodes[*maker].op.starts_with("aten.to.") ? graph.nodes[*maker].inputs[0] : kNoValue;
  }
  return id != kNoValue && graph.value(id).constant.size() == 1 ? std::optional(graph.value(id).constant.real(0))
                                                                : std::nullopt;
}

std::vector<Rounding> roundings_of(const Graph& graph) {
  const Dataflow flow(graph);
  const auto grid_of = [&](const Node& node) {
    const auto scale = fixed_number(graph, flow, node, "scale"), zero = fixed_number(graph, flow, node, "zero_point");
    return scale && zero ? std::optional(Grid{*scale, static_cast<std::int64_t>(*zero)}) : std::nullopt;
  };
  std::vector<Rounding> found;
  for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
    const Node *last = &graph.nodes[position], *first = last;
    if (last->op.starts_with("quantized_decomposed.dequantize_per_tensor.")) {
      const std::optional<std::size_t> maker = flow.producer(last->inputs[0]);
      first = maker ? &graph.nodes[*maker] : last;
      if (!first->op.starts_with("quantized_decomposed.quantize_per_tensor.")) continue;
    } else if (!last->op.starts_with("aten.fake_quantize_per_tensor_affine.")) {
      continue;
    }
    const std::optional<Grid> grid = grid_of(*first);
    const ValueId real = first->inputs[0];
    if (grid && grid == grid_of(*last) && flow.varies(real) && !flow.last_writer(real) &&
        graph.value(real).type == graph.value(last->outputs[0]).type)
      found.push_back({position, real, *grid});
  }
  return found;
}

std::optional<Grid> grid_of(const Value& value) {
  if (!is_quantized(value) || value.quantization->scales.size() != 1) return std::nullopt;
  return Grid{value.quantization->scales[0], value.quantization->zero_points.at(0)};
}

// A candidate may also round in float arithmetic, and then holds the scale as a constant.
bool has_scale(const Graph& graph, const Grid& grid) {
  return std::any_of(graph.values.begin(), graph.values.end(), [&](const Value& value) {
    if (!value.is_constant() || value.constant.size() != 1 || !is_floating(value.type.dtype)) return false;
    const double number = value.constant.real(0);
    return Grid{number, grid.zero_point} == grid || Grid{1 / number, grid.zero_point} == grid;
  });
}

bool has_grid(const Graph& graph, const Grid& grid) {
  const auto is_on_it = [&](const Value& value) { return !value.is_constant() && grid_of(value) == grid; };
  return std::any_of(graph.values.begin(), graph.values.end(), is_on_it) || has_scale(graph, grid);
}

// Whether the value is on the grid, or is put on it before anything is computed from it.
bool comes_to_grid(const Side& side, ValueId id, const Grid& grid) {
  std::set<ValueId> seen{id};
  for (std::vector<ValueId> open = {id}; !open.empty();) {
    const ValueId next = open.back();
    open.pop_back();
    if (grid_of(side.graph().value(next)) == grid) return true;
    for (const std::size_t reader : side.flow().readers(next)) {
      const Node& node = side.node(reader);
      const Form form = side.form(reader);
      if (form != Form::Moves && form != Form::Clamps && !node.op.ends_with("QUANTIZE")) continue;
      std::copy_if(node.outputs.begin(), node.outputs.end(), std::back_inserter(open),
                   [&](ValueId made) { return seen.insert(made).second; });
    }
  }
  return false;
}

}  // namespace

std::optional<Model> without_lone_grids(const Model& source, const Model& candidate) {
  if (!quantizes_activations(candidate) || candidate.dialect == source.dialect) return std::nullopt;
  std::optional<Model> lifted;
  for (const Rounding& rounding : roundings_of(source.entry())) {
    if (has_grid(candidate.entry(), rounding.grid)) continue;
    Node& node = (lifted ? *lifted : lifted.emplace(source)).entry().nodes[rounding.position];
    node.op = "aten.clone.default";
    node.inputs = {rounding.real};
    node.attributes = {};
    node.attributes.set("self", Operand{0});
    node.attributes.set("memory_format", {});
  }
  return lifted;
}

void check_replaced_grids(const Model& source, const Graphs& graphs, const Pairing& pairing, const Settings& settings,
                          Report& report) {
  const std::vector<Rounding> roundings = roundings_of(source.entry());
  std::map<ValueId, const Rounding*> rounded;
  for (const Rounding& rounding : roundings) rounded.emplace(graphs.source.arranged_from(rounding.real), &rounding);
  std::vector<Pair> sites = graphs.sites(pairing);
  const std::vector<ValueId>& inputs = graphs.candidate.graph().inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (const auto linked = graphs.boundary.source_input(i))
      sites.push_back({graphs.source.graph().inputs[*linked], inputs[i]});
  }
  for (const Pair& pair : sites) {
    const std::optional<Grid> own = grid_of(graphs.candidate.graph().value(pair.candidate));
    const auto named = rounded.find(graphs.source.arranged_from(pair.source));
    const auto is_own = [&](const Rounding& rounding) { return rounding.grid == own; };
    if (!own || named == rounded.end() || std::any_of(roundings.begin(), roundings.end(), is_own) ||
        comes_to_grid(graphs.candidate, pair.candidate, named->second->grid) ||
        has_scale(graphs.candidate.graph(), named->second->grid))
      continue;
    const Node& node = source.entry().nodes[named->second->position];
    const std::optional<std::size_t> maker = graphs.candidate.flow().producer(pair.candidate);
    const auto waiver = settings.waivers.find(node.name);
    (waiver == settings.waivers.end() ? report.faults : report.waived)
        .push_back({.check = Check::Quantization,
                    .message = fmt::format("'{}' has the scale {:.6g} and the zero point {}, but the source rounds it "
                                           "with {:.6g} and {}",
                                           graphs.candidate.graph().value(pair.candidate).name, own->scale,
                                           own->zero_point, named->second->grid.scale, named->second->grid.zero_point),
                    .fix = "Give it the source's scale and zero point.",
                    .source_nodes = {origin_of(node)},
                    .operators =
                        describe_operators(graphs.candidate, maker ? std::vector{*maker} : std::vector<std::size_t>()),
                    .on_samples = true,
                    .waiver = waiver == settings.waivers.end() ? "" : waiver->second});
    rounded.erase(named);
  }
}

}  // namespace circlet::verify
