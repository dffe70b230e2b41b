#include "verify/reproducer.h"

#include <algorithm>

#include "runtime/ir/quantization.h"
#include "runtime/ir/size_expression.h"

namespace circlet::verify {
namespace {

// Copies part of a model's entry graph into a new model.
class Cut {
 public:
  explicit Cut(const Model& whole) : whole_(whole.entry()) {
    model_.dialect = whole.dialect;
    model_.description = whole.description;
    model_.graphs = {Graph{.name = whole_.name}};
    model_.graphs.insert(model_.graphs.end(), whole.graphs.begin() + 1, whole.graphs.end());
  }

  Graph& graph() { return model_.entry(); }
  Model take() { return std::move(model_); }

  ValueId copy_of(ValueId original) {
    if (original == kNoValue) return kNoValue;
    const auto [entry, is_new] = copies_.try_emplace(original, kNoValue);
    if (is_new) entry->second = graph().add_value(whole_.value(original));
    return entry->second;
  }
  void stand_in(ValueId original, ValueId value) { copies_[original] = value; }
  const std::map<ValueId, ValueId>& copies() const { return copies_; }

  void copy_nodes(const std::vector<std::size_t>& positions) {
    for (const std::size_t position : positions) {
      Node node = whole_.nodes[position];
      for (ValueId& id : node.inputs) id = copy_of(id);
      for (ValueId& id : node.outputs) id = copy_of(id);
      graph().nodes.push_back(std::move(node));
    }
  }

  // The Circle operators that turn `from` into a value like `to`: reshaped to `before`, transposed, and reshaped again.
  ValueId adapt(ValueId from, const Shape& before, const std::vector<std::size_t>& axes, const Value& to) {
    const bool same_numbers =
        graph().value(from).type.dtype == to.type.dtype && graph().value(from).quantization == to.quantization;
    if (!same_numbers && is_quantized(graph().value(from)))
      from = add("DEQUANTIZE", {from}, {.type = {DType::Float32, shape_of(from)}});
    from = reshape(from, before);
    if (!axes.empty()) {
      from = add("TRANSPOSE", {from, indices({axes.begin(), axes.end()})}, like(from, Layout(axes).permuted(before)));
    }
    from = reshape(from, to.type.shape);
    if (same_numbers || (!is_quantized(to) && graph().value(from).type.dtype == to.type.dtype)) return from;
    return add(is_quantized(to) ? "QUANTIZE" : "CAST", {from}, {.type = to.type, .quantization = to.quantization});
  }

 private:
  Shape shape_of(ValueId id) { return graph().value(id).type.shape; }
  Value like(ValueId id, Shape shape) {
    return {.type = {graph().value(id).type.dtype, std::move(shape)}, .quantization = graph().value(id).quantization};
  }
  ValueId indices(const std::vector<std::int64_t>& values) {
    const Tensor constant = Tensor::of_integers(DType::Int32, {static_cast<std::int64_t>(values.size())}, values);
    return graph().add_value({.name = "layout", .type = constant.type(), .constant = constant});
  }
  ValueId reshape(ValueId from, const Shape& shape) {
    return shape_of(from) == shape ? from : add("RESHAPE", {from, indices(shape)}, like(from, shape));
  }
  ValueId add(const char* op, std::vector<ValueId> inputs, Value result) {
    result.name = fmt::format("boundary_{}", graph().nodes.size());
    const ValueId made = graph().add_value(result);
    graph().nodes.push_back({.name = result.name, .op = op, .inputs = std::move(inputs), .outputs = {made}});
    return made;
  }

  const Graph& whole_;
  Model model_;
  std::map<ValueId, ValueId> copies_;
};

bool reads(const Side& side, const Group& group, ValueId result, ValueId input) {
  const std::vector<std::size_t>& readers = side.flow().readers(input);
  return result == input ||
         std::find_first_of(readers.begin(), readers.end(), group.nodes.begin(), group.nodes.end()) != readers.end();
}

// The earlier pairs and the graph inputs that either group reads. A candidate's side may be missing.
std::vector<Pair> find_entries(const Graphs& graphs, const FaultSite& fault, const Groups& groups, const Pair& end) {
  std::set<std::size_t> anchors(groups.source.anchors.begin(), groups.source.anchors.end());
  anchors.insert(groups.candidate.anchors.begin(), groups.candidate.anchors.end());
  std::vector<Pair> entries;
  for (std::size_t i = 0; i < graphs.source.graph().inputs.size(); ++i) {
    Pair entry{.source = graphs.source.graph().inputs[i]};
    for (std::size_t j = 0; j < graphs.candidate.graph().inputs.size(); ++j) {
      if (graphs.boundary.source_input(j) == i)
        entry = {entry.source, graphs.candidate.graph().inputs[j], graphs.boundary.input_layout(j)};
    }
    if (reads(graphs.source, groups.source, end.source, entry.source) ||
        (entry.candidate != kNoValue && reads(graphs.candidate, groups.candidate, end.candidate, entry.candidate))) {
      entries.push_back(entry);
    }
  }
  for (const std::size_t anchor : anchors) entries.push_back(fault.pairing.pairs[anchor]);
  return entries;
}

// What one probe made of the source: each value's shape, the numbers, and the content of the entries.
struct Recording {
  std::map<ValueId, Shape> shapes;
  std::map<ValueId, Tensor> contents;
};

Recording record_source(const Side& source, const Probe& probe, const std::vector<Pair>& entries) {
  Recording recording;
  for (const Pair& entry : entries) recording.contents[entry.source];
  Execution execution = source.start(probe.inputs);
  const auto note = [&](const std::vector<ValueId>& ids) {
    for (const ValueId id : ids) {
      recording.shapes[id] = execution.value(id).shape();
      if (recording.contents.contains(id) || source.graph().value(id).aten.is_number) {
        recording.contents[id] = execution.value(id).narrowed().clone();
      }
    }
  };
  note(source.graph().inputs);
  while (!execution.done()) note(source.node(execution.advance().nodes.front()).outputs);
  return recording;
}

void make_static(Value& value, ValueId original, const Recording& recording) {
  if (value.aten.is_number && value.type.dtype == DType::Int64 && recording.contents.contains(original)) {
    const std::int64_t number = recording.contents.at(original).integer(0);
    value.aten.sizes = {SizeExpression::parse(fmt::format("Integer({})", number), number)};
  } else if (!is_static(value.type.shape) && recording.shapes.contains(original)) {
    value.type.shape = recording.shapes.at(original);
    value.aten.sizes.clear();
    value.aten.strides.clear();
  }
}

}  // namespace

Reproducer cut_reproducer(const Graphs& graphs, const Model& candidate, const FaultSite& fault, bool from_inputs) {
  const Groups groups = groups_of(graphs, fault.pairing, fault.site, from_inputs ? 0 : SIZE_MAX);
  const Pair end = graphs.sites(fault.pairing)[fault.site];
  const std::vector<Pair> entries = find_entries(graphs, fault, groups, end);
  const Recording recording = record_source(graphs.source, fault.probe, entries);

  std::map<ValueId, Shape> shapes;
  const std::vector<Tensor> given = graphs.boundary.candidate_inputs(fault.probe.inputs, candidate.entry());
  for (std::size_t i = 0; i < given.size(); ++i) shapes[candidate.entry().inputs[i]] = given[i].shape();
  const auto note_shape = [&](std::size_t, ValueId id, const Execution& execution) {
    shapes[id] = execution.value(id).shape();
  };
  run_lockstep(graphs, fault.pairing, fault.probe, {.on_candidate = note_shape});
  const auto as_run = [&](ValueId id) {
    Value value = candidate.entry().value(id);
    if (shapes.contains(id)) value.type.shape = shapes.at(id);
    return value;
  };

  Reproducer reproducer;
  Cut source(graphs.source.model());
  for (const Pair& entry : entries) {
    source.graph().inputs.push_back(source.copy_of(entry.source));
    source.graph().value(source.copy_of(entry.source)).aten = {};
    reproducer.inputs.push_back(recording.contents.at(entry.source));
  }
  source.copy_nodes(groups.source.nodes);
  source.graph().outputs = {source.copy_of(end.source)};
  for (const auto& [original, copy] : source.copies()) make_static(source.graph().value(copy), original, recording);
  const auto boundary_value = [&](ValueId original) {
    const Value& value = source.graph().value(source.copy_of(original));
    return Value{.name = value.name, .type = value.type, .quantization = value.quantization};
  };

  Cut cut(candidate);
  for (const Pair& entry : entries) {
    const Value input = boundary_value(entry.source);
    cut.graph().inputs.push_back(cut.graph().add_value(input));
    if (entry.candidate == kNoValue) continue;
    cut.stand_in(entry.candidate,
                 cut.adapt(cut.graph().inputs.back(), input.type.shape, entry.layout.axes(), as_run(entry.candidate)));
  }
  for (std::size_t i = 0; i < given.size(); ++i) {
    const ValueId input = candidate.entry().inputs[i];
    if (!graphs.boundary.source_input(i)) cut.graph().value(cut.copy_of(input)).constant = given[i];
  }
  cut.copy_nodes(groups.candidate.nodes);
  ValueId result = cut.copy_of(end.candidate);
  const Value wanted = boundary_value(end.source);
  const Shape made = as_run(end.candidate).type.shape;
  const bool is_output = fault.site >= fault.pairing.pairs.size();
  if ((!is_output || !end.layout.keeps_order()) && is_static(made) &&
      element_count(made) == element_count(wanted.type.shape)) {
    std::vector<std::size_t> inverse(end.layout.axes().size());
    for (std::size_t i = 0; i < inverse.size(); ++i) inverse[end.layout.axes()[i]] = i;
    result = cut.adapt(result, end.layout.permuted(wanted.type.shape), inverse, wanted);
  }
  cut.graph().outputs = {result};

  reproducer.source = source.take();
  reproducer.candidate = cut.take();
  return reproducer;
}

}  // namespace circlet::verify
