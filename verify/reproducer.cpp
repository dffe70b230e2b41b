#include "verify/reproducer.h"

#include <algorithm>
#include <numeric>

#include "runtime/core/error.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/size_expression.h"
#include "verify/segments/segment_run.h"

namespace circlet::verify {
namespace {

// Appends operators to a Circle graph.
class Adapter {
 public:
  explicit Adapter(Graph& graph) : graph_(graph) {}

  // The Circle operators that turn `from` into a value like `to`: reshaped to `before`, transposed, and reshaped again.
  ValueId adapt(ValueId from, const Shape& before, const std::vector<std::size_t>& axes, const Value& to) {
    const bool same_numbers =
        graph_.value(from).type.dtype == to.type.dtype && graph_.value(from).quantization == to.quantization;
    if (!same_numbers && is_quantized(graph_.value(from)))
      from = add("DEQUANTIZE", {from}, {.type = {DType::Float32, shape_of(from)}});
    from = reshape(from, before);
    if (!axes.empty()) {
      from = add("TRANSPOSE", {from, indices({axes.begin(), axes.end()})}, like(from, Layout(axes).permuted(before)));
    }
    from = reshape(from, to.type.shape);
    if (same_numbers || (!is_quantized(to) && graph_.value(from).type.dtype == to.type.dtype)) return from;
    return add(is_quantized(to) ? "QUANTIZE" : "CAST", {from}, {.type = to.type, .quantization = to.quantization});
  }

 private:
  Shape shape_of(ValueId id) { return graph_.value(id).type.shape; }
  Value like(ValueId id, Shape shape) {
    return {.type = {graph_.value(id).type.dtype, std::move(shape)}, .quantization = graph_.value(id).quantization};
  }
  ValueId indices(const std::vector<std::int64_t>& values) {
    const Tensor constant = Tensor::of_integers(DType::Int32, {static_cast<std::int64_t>(values.size())}, values);
    return graph_.add_value({.name = "layout", .type = constant.type(), .constant = constant});
  }
  ValueId reshape(ValueId from, const Shape& shape) {
    return shape_of(from) == shape ? from : add("RESHAPE", {from, indices(shape)}, like(from, shape));
  }
  ValueId add(const char* op, std::vector<ValueId> inputs, Value result) {
    result.name = fmt::format("boundary_{}", graph_.nodes.size());
    const ValueId made = graph_.add_value(result);
    graph_.nodes.push_back({.name = result.name, .op = op, .inputs = std::move(inputs), .outputs = {made}});
    return made;
  }

  Graph& graph_;
};

// What a trial makes of each value of a cut; nothing if it fails.
std::map<ValueId, Tensor> record(const Side& side, Cut cut, const std::vector<Tensor>& entries) {
  cut.results = cut.entries;
  for (const std::size_t position : cut.nodes)
    cut.results.insert(cut.results.end(), side.node(position).outputs.begin(), side.node(position).outputs.end());
  const std::vector<Tensor> made = Part(side, cut).try_run(entries);
  std::map<ValueId, Tensor> values;
  for (std::size_t i = 0; i < (made.empty() ? entries : made).size(); ++i)
    values[cut.results[i]] = (made.empty() ? entries : made)[i];
  return values;
}

void make_static(Value& value, const Tensor& content) {
  if (value.aten.is_number && value.type.dtype == DType::Int64) {
    value.aten.sizes = {SizeExpression::parse(fmt::format("Integer({})", content.integer(0)), content.integer(0))};
  } else if (!is_static(value.type.shape)) {
    value.type.shape = content.shape();
    value.aten.sizes.clear();
    value.aten.strides.clear();
  }
}

Value at_boundary(const Value& value) {
  return {.name = value.name, .type = value.type, .quantization = value.quantization};
}

// The source's part, with an input for every entry of either side.
Reproducer cut_source(const Segments& segments, Site site, const Holdings& trial) {
  const Side& source = segments.graphs().source;
  Cut cut = segments[site].source.cut;
  std::map<ValueId, Tensor> made = record(source, cut, SegmentRun(segments, site).source_entries(trial));
  Reproducer reproducer;
  cut.entries.clear();
  for (const Site entry : segments[site].entries()) {
    const ValueId id = segments.pair(entry).source;
    const Held& held = trial.at(entry);
    if (id == kNoValue) continue;
    const std::vector<std::size_t>& nodes = cut.nodes;
    // A value that the source's part makes itself can be no input of it.
    if (std::count(nodes.begin(), nodes.end(), source.flow().producer(id).value_or(SIZE_MAX)) > 0) return {};
    cut.entries.push_back(id);
    const DType dtype = source.graph().value(id).type.dtype;
    reproducer.inputs.push_back(held.source.defined() ? source.stored(id, held.source).narrowed()
                                                      : Tensor::zeros(dtype, held.shape));
    made[id] = reproducer.inputs.back();
  }
  CutModel part(source.model(), cut);
  Graph& graph = part.model.entry();
  for (std::size_t i = 0; i < graph.values.size(); ++i) {
    if (made.contains(part.originals[i])) make_static(graph.values[i], made.at(part.originals[i]));
  }
  for (const ValueId id : graph.inputs) graph.value(id).aten = {};
  reproducer.source = std::move(part.model);
  return reproducer;
}

Model cut_candidate(const Segments& segments, Site site, const Holdings& trial, const Model& stored,
                    const Graph& source) {
  const Side& side = segments.graphs().candidate;
  const SideCut& own = segments[site].candidate;
  const std::vector<Tensor> entries = SegmentRun(segments, site).candidate_entries(trial);
  const std::map<ValueId, Tensor> made = record(side, own.cut, entries);
  CutModel part(stored, own.cut);
  Graph& graph = part.model.entry();
  const auto as_run = [&](ValueId id) {
    Value value = graph.value(id);
    if (made.contains(part.originals[index(id)])) value.type.shape = made.at(part.originals[index(id)]).shape();
    return value;
  };
  const std::vector<ValueId> taken = std::exchange(graph.inputs, {});
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  ValueId result = graph.outputs[0];
  const Shape result_shape = as_run(result).type.shape;
  Adapter adapter(graph);
  for (const Site entry : segments[site].entries()) {
    const auto place =
        static_cast<std::size_t>(std::find(own.entries.begin(), own.entries.end(), entry) - own.entries.begin());
    if (segments.pair(entry).source == kNoValue) {
      graph.value(taken[place]).constant = entries[place].narrowed();
      continue;
    }
    const Value input = at_boundary(source.value(source.inputs[graph.inputs.size()]));
    graph.inputs.push_back(graph.add_value(input));
    if (place == taken.size()) continue;
    const ValueId adapted =
        adapter.adapt(graph.inputs.back(), input.type.shape, segments.pair(entry).layout.axes(), as_run(taken[place]));
    for (Node& node : nodes) std::replace(node.inputs.begin(), node.inputs.end(), taken[place], adapted);
    if (result == taken[place]) result = adapted;
  }
  graph.nodes.insert(graph.nodes.end(), nodes.begin(), nodes.end());

  const Layout& layout = segments.pair(site).layout;
  const Value wanted = at_boundary(source.value(source.outputs[0]));
  if ((!segments.is_output(site) || !layout.keeps_order()) && is_static(result_shape) && is_static(wanted.type.shape) &&
      element_count(result_shape) == element_count(wanted.type.shape)) {
    std::vector<std::size_t> inverse(layout.axes().size());
    for (std::size_t i = 0; i < inverse.size(); ++i) inverse[layout.axes()[i]] = i;
    result = adapter.adapt(result, layout.permuted(wanted.type.shape), inverse, wanted);
  }
  // Cut once more, to drop the values that the adapters have replaced.
  Cut all{std::vector<std::size_t>(graph.nodes.size()), graph.inputs, {result}};
  std::iota(all.nodes.begin(), all.nodes.end(), 0);
  return CutModel(part.model, all).model;
}

}  // namespace

std::shared_ptr<const Reproducer> cut_reproducer(const Segments& segments, Site site, const Holdings& trial,
                                                 const Model& stored_candidate) {
  if (stored_candidate.dialect != Dialect::Circle) return nullptr;
  Reproducer reproducer = cut_source(segments, site, trial);
  if (reproducer.source.graphs.empty()) return nullptr;
  reproducer.candidate = cut_candidate(segments, site, trial, stored_candidate, reproducer.source.entry());
  return std::make_shared<const Reproducer>(std::move(reproducer));
}

}  // namespace circlet::verify
