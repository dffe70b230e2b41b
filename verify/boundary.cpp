#include "verify/boundary.h"

#include <algorithm>
#include <set>

#include "runtime/core/error.h"
#include "runtime/ir/dataflow.h"
#include "runtime/ir/quantization.h"
#include "verify/compare/deviation.h"
#include "verify/origins.h"
#include "verify/port_names.h"

namespace circlet::verify {
namespace {

// The order in which unnamed inputs or outputs stand for the other model's.
std::vector<std::size_t> order_against(const PortNames& own, const PortNames& other, const Model& other_model) {
  const bool was_imported = other_model.dialect == Dialect::Circle && other.ports.empty();
  return was_imported ? own.listed_order() : own.numbered_order();
}

// The candidate's place for each of the source's outputs, if a signature's names decide them all.
std::vector<std::size_t> places_by_name(const PortNames& source, const PortNames& candidate, bool are_both_circle) {
  const bool by_tensors = are_both_circle && source.ports.empty() != candidate.ports.empty();
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < source.tensors.size() && !(source.ports.empty() && candidate.ports.empty()); ++i) {
    const auto place = by_tensors ? candidate.find_tensor(source.tensors[i]) : candidate.find(source.name(i));
    if (!place || std::find(places.begin(), places.end(), *place) != places.end()) return {};
    places.push_back(*place);
  }
  // The callers of a file without a signature go by position, so it must keep the other's order or its signature's.
  if (!by_tensors || std::is_sorted(places.begin(), places.end()) || places.size() != candidate.tensors.size())
    return places;
  const std::vector<std::size_t> wanted = source.listed_order(), given = candidate.listed_order();
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (places[wanted[i]] != given[i]) return {};
  }
  return places;
}

Tensor as_reals(const Model& model, const State& state) {
  const Value& value = model.entry().value(model.entry().inputs[state.input]);
  return is_quantized(value) ? dequantize(state.initial, *value.quantization).narrowed() : state.initial;
}

// A quantized state can only start at the nearest of its own values.
Tensor as_held(const Tensor& reals, const Model& model, const State& state) {
  const Value& value = model.entry().value(model.entry().inputs[state.input]);
  if (!is_quantized(value) || !is_floating(reals.dtype())) return reals;
  const Quantization& grid = *value.quantization;
  return dequantize(quantize(reals, grid, DType::Int32), grid).narrowed();
}

bool may_be_equal(const Shape& first, const Shape& second) {
  const auto agree = [](std::int64_t a, std::int64_t b) { return a == b || a == kDynamic || b == kDynamic; };
  return std::equal(first.begin(), first.end(), second.begin(), second.end(), agree);
}

Layout declared_layout(bool nhwc, const Value& value) {
  return nhwc && value.type.shape.size() == 4 ? Layout::nhwc() : Layout();
}

// What to feed an input that the source lacks: one that TICO keeps for a constant argument, or that nothing reads.
Tensor stand_in(const Model& source, const Model& candidate, const Dataflow& flow, std::size_t position, bool by_name) {
  const Graph& graph = candidate.entry();
  const ValueId id = graph.inputs[position];
  const TensorType& type = graph.value(id).type;
  if (!is_static(type.shape)) return {};
  for (const ConstantInput& constant : source.constant_inputs) {
    if (by_name ? constant.name != bare_name(graph.value(id).name) : constant.position != position) continue;
    const Attribute& value = constant.value;
    if (value.is<double>()) return Tensor::full(type.dtype, type.shape, Scalar::real(value.real()));
    const bool is_whole = value.is<bool>() || value.is<std::int64_t>();
    return Tensor::full(type.dtype, type.shape, Scalar::integer(is_whole ? value.integer() : 0));
  }
  const bool idle = flow.readers(id).empty() && std::count(graph.outputs.begin(), graph.outputs.end(), id) == 0;
  return by_name && idle ? Tensor::zeros(type.dtype, type.shape) : Tensor();
}

}  // namespace

DType real_dtype(const Value& value) { return is_quantized(value) ? DType::Float32 : value.type.dtype; }

Boundary::Boundary(const Model& source, const Model& candidate, const Settings& settings, Report& report)
    : source_(source),
      candidate_(candidate),
      settings_(settings),
      report_(report),
      inputs_(candidate.entry().inputs.size()) {
  for (const auto& [from, to] : settings.boundary.renamed) {
    require(inputs_of(source).find(from) || outputs_of(source).find(from),
            "--rename: the source has no input or output '{}'", from);
    require(inputs_of(candidate).find(to) || outputs_of(candidate).find(to),
            "--rename: the candidate has no input or output '{}'", to);
  }
  link_inputs();
  link_outputs();
  check_ports();
  link_states();
  report.count(Check::Boundary, inputs_.size() + outputs_.size());
}

void Boundary::mismatch(std::string message, std::string fix, std::vector<Origin> blamed, bool fatal) {
  usable_ = usable_ && !fatal;
  report_.faults.push_back({.check = Check::Boundary,
                            .message = std::move(message),
                            .fix = std::move(fix),
                            .source_nodes = std::move(blamed),
                            .on_samples = true});
}

bool Boundary::link_inputs_by_name() {
  const PortNames own = inputs_of(source_), other = inputs_of(candidate_);
  std::set<std::size_t> done;
  const auto link = [&](std::optional<std::size_t> from, std::optional<std::size_t> to) {
    if (from && to && !inputs_[*to].source && done.insert(*from).second) inputs_[*to].source = from;
  };
  for (const auto& [from, to] : settings_.boundary.renamed) link(own.find(from), other.find(to));
  // A Circle file that has lost its signature has kept the names of its tensors.
  const bool tensors_first = other.ports.empty() && candidate_.dialect == Dialect::Circle;
  for (const bool by_tensor : {tensors_first, !tensors_first}) {
    for (std::size_t i = 0; i < own.tensors.size(); ++i)
      link(i, by_tensor ? other.find_tensor(own.tensors[i]) : other.find(own.name(i)));
  }
  // An input that the candidate lacks needs no verdict here: if it matters, the outputs will differ.
  const Dataflow flow(candidate_.entry());
  std::size_t linked = 0;
  for (std::size_t i = 0; i < candidate_.user_input_count(); ++i) {
    if (!inputs_[i].source) inputs_[i].fixed = stand_in(source_, candidate_, flow, i, true);
    if (!inputs_[i].source && !inputs_[i].fixed.defined()) return false;
    linked += inputs_[i].source ? 1 : 0;
  }
  return linked > 0 || own.tensors.empty() || candidate_.user_input_count() == 0;
}

// The inputs that no name has linked, in order.
bool Boundary::link_inputs_by_position() {
  const Dataflow flow(candidate_.entry());
  const bool keeps_constants = candidate_.user_input_count() > source_.user_input_count();
  const PortNames own = inputs_of(source_), other = inputs_of(candidate_);
  std::vector<std::size_t> left = order_against(own, other, candidate_);
  for (const InputLink& link : inputs_) std::erase(left, link.source);
  for (const std::size_t i : order_against(other, own, source_)) {
    if (inputs_[i].source) continue;
    inputs_[i].fixed = keeps_constants ? stand_in(source_, candidate_, flow, i, false) : Tensor();
    if (inputs_[i].fixed.defined()) continue;
    if (left.empty()) return false;
    inputs_[i].source = left.front();
    left.erase(left.begin());
  }
  return left.empty();
}

void Boundary::link_inputs() {
  if (!link_inputs_by_name() && !link_inputs_by_position()) {
    return mismatch(fmt::format("the source's inputs are {}, but the candidate's are {}", inputs_of(source_).list(),
                                inputs_of(candidate_).list()),
                    "If inputs were renamed, declare each with --rename SOURCE=CANDIDATE.", {});
  }
  for (std::size_t i = 0; i < candidate_.user_input_count(); ++i) {
    if (inputs_[i].source) check_input(i);
  }
}

// A signature's callers reach only what it lists, and only by its names.
void Boundary::check_ports() {
  if (source_.signature.key.empty() || candidate_.signature.inputs.size() + candidate_.signature.outputs.size() == 0)
    return;
  const auto check = [&](std::string_view kind, const PortNames& own, const PortNames& other, std::size_t from,
                         std::size_t to) {
    if (to >= other.tensors.size() || !own.is_port(from)) return;
    if (!other.is_port(to)) {
      mismatch(fmt::format("the candidate's signature lacks the {} '{}'", kind, own.name(from)), "", {}, false);
    } else if (own.name(from) != other.name(to)) {
      report_.warn({"note", fmt::format("the {} '{}' is called '{}' in the candidate's signature", kind, own.name(from),
                                        other.name(to))});
    }
  };
  const PortNames own_inputs = inputs_of(source_), other_inputs = inputs_of(candidate_);
  const PortNames own_outputs = outputs_of(source_), other_outputs = outputs_of(candidate_);
  for (std::size_t i = 0; i < inputs_.size(); ++i)
    check("input", own_inputs, other_inputs, inputs_[i].source.value_or(SIZE_MAX), i);
  for (const OutputLink& link : outputs_) check("output", own_outputs, other_outputs, link.source, link.candidate);
}

void Boundary::check_input(std::size_t candidate) {
  InputLink& link = inputs_[candidate];
  const Value& wanted = source_.entry().value(source_.entry().inputs[link.source.value_or(0)]);
  const Value& taken = candidate_.entry().value(candidate_.entry().inputs[candidate]);
  link.layout = declared_layout(settings_.boundary.nhwc_inputs, wanted);
  const Shape& shape = wanted.type.shape;
  if (real_dtype(wanted) == real_dtype(taken) && may_be_equal(link.layout.permuted(shape), taken.type.shape)) return;
  std::string fix = "If the inputs were renamed or reordered, declare each with --rename SOURCE=CANDIDATE.";
  if (shape.size() == 4 && real_dtype(wanted) == real_dtype(taken)) {
    if (may_be_equal(Layout::nhwc().permuted(shape), taken.type.shape))
      fix = "It looks like NHWC. Declare that with --nhwc-inputs.";
    if (may_be_equal(shape, taken.type.shape)) fix = "It has kept its layout. Leave out --nhwc-inputs.";
  }
  mismatch(fmt::format("the input '{}' is {} in the source, but {} in the candidate", wanted.name, wanted.type.text(),
                       taken.type.text()),
           fix, {{.node = wanted.name}});
}

// The source's outputs that the candidate is to have, in the order in which they stand for its own.
std::vector<std::size_t> Boundary::kept_outputs() const {
  const PortNames own = outputs_of(source_);
  if (settings_.boundary.kept_outputs.empty()) return order_against(own, outputs_of(candidate_), candidate_);
  std::vector<std::size_t> kept;
  for (const std::string& name : settings_.boundary.kept_outputs) {
    std::optional<std::size_t> found = own.find(name);
    for (std::size_t i = 0; i < own.tensors.size() && !found; ++i) {
      if (name == std::to_string(i)) found = i;
    }
    require(found.has_value(), "--keep-output: the source has no output '{}'; it has {}", name, own.list());
    kept.push_back(found.value_or(0));
  }
  return kept;
}

void Boundary::link_outputs() {
  const PortNames own = outputs_of(source_), other = outputs_of(candidate_);
  const Graph& graph = source_.entry();
  std::vector<std::size_t> kept = kept_outputs();
  if (kept.size() != other.tensors.size()) {
    std::vector<Origin> blamed;
    for (const std::size_t position : kept) {
      if (!other.find(own.name(position)) && blamed.empty())
        blamed.push_back(origin_of(graph, Dataflow(graph), graph.outputs[position]));
    }
    return mismatch(fmt::format("{} outputs are expected ({}), but the candidate has {} ({})", kept.size(), own.list(),
                                other.tensors.size(), other.list()),
                    "If only some outputs were kept, declare each with --keep-output NAME.", std::move(blamed));
  }
  // Outputs take the places of their new names, or of their names in a signature. The others keep their order.
  std::vector<std::optional<std::size_t>> sources(kept.size());
  const auto link = [&](std::optional<std::size_t> from, std::optional<std::size_t> place) {
    const auto source = std::find(kept.begin(), kept.end(), from);
    if (source == kept.end() || !place || sources[*place]) return;
    sources[*place] = *source;
    kept.erase(source);
  };
  for (const auto& [from, to] : settings_.boundary.renamed) link(own.find(from), other.find(to));
  for (const Signature::Port& port : own.ports) {
    if (const auto place = other.find(port.name); place && other.is_port(*place)) link(port.position, place);
  }
  const bool are_both_circle = source_.dialect == Dialect::Circle && candidate_.dialect == Dialect::Circle;
  const std::vector<std::size_t> named = places_by_name(own, other, are_both_circle);
  for (std::size_t i = 0; i < named.size(); ++i) link(i, named[i]);
  for (const std::size_t place : order_against(other, own, source_)) {
    if (!sources[place]) link(kept.front(), place);
  }
  for (std::size_t place = 0; place < sources.size(); ++place) {
    const std::size_t source = sources[place].value_or(0);
    outputs_.push_back(
        {source, place, declared_layout(settings_.boundary.nhwc_outputs, graph.value(graph.outputs[source]))});
  }
}

void Boundary::link_states() {
  const Dataflow flow(source_.entry());
  std::vector<bool> linked(candidate_.states.size());
  for (std::size_t i = 0; i < source_.states.size(); ++i) {
    const State& state = source_.states[i];
    const bool is_buffer = state.initial.defined();
    const auto is_same = [&](const State& other) {
      return other.initial.defined() == is_buffer &&
             (is_buffer ? other.name == state.name : inputs_[other.input].source == state.input);
    };
    auto other = std::find_if(candidate_.states.begin(), candidate_.states.end(), is_same);
    if (other == candidate_.states.end() && is_buffer && candidate_.states.size() == source_.states.size()) {
      other = candidate_.states.begin() + static_cast<std::ptrdiff_t>(i);  // the names were stripped
    }
    const std::vector<Origin> writer = {origin_of(source_.entry(), flow, source_.entry().outputs[state.output])};
    const auto place = static_cast<std::size_t>(other - candidate_.states.begin());
    if (other != candidate_.states.end() && !linked[place] && other->initial.defined() == is_buffer) {
      linked[place] = true;
      outputs_.push_back({state.output, other->output, {}});
      if (!is_buffer) continue;
      inputs_[other->input].source = state.input;
      carries_state_ = !settings_.single_call;
      const Tensor wanted = as_held(as_reals(source_, state), candidate_, *other), given = as_reals(candidate_, *other);
      const bool alike = wanted.type() == given.type();
      const Scale scale = scale_of(wanted);
      if (alike && score(deviation(wanted, given, scale, Nans::MustMatch), scale).times_noise <= 1) continue;
      mismatch(fmt::format("the buffer '{}' starts with other content in the candidate", state.name), "", writer,
               !alike);
    } else if (!is_buffer) {
      report_.single_call = report_.single_call || settings_.single_call;
      if (settings_.single_call) continue;
      mismatch(fmt::format("the source writes into its input '{}', which the candidate does not return", state.name),
               "If no caller reads that input afterwards, add --single-call.", writer, false);
    } else if (!settings_.single_call) {
      mismatch(fmt::format("the source updates the buffer '{}' on every call, but the candidate has lost that update",
                           state.name),
               "To check the first call alone, add --single-call.", writer, false);
    }
    report_.single_call = report_.single_call || (is_buffer && settings_.single_call);
  }
  for (std::size_t i = 0; i < linked.size(); ++i) {
    const State& extra = candidate_.states[i];
    if (linked[i] || !extra.initial.defined()) continue;
    inputs_[extra.input].fixed = as_reals(candidate_, extra);
    report_.single_call = settings_.single_call;
    if (settings_.single_call) continue;
    mismatch(fmt::format("the candidate updates a buffer '{}', which the source does not", extra.name),
             "To check the first call alone, add --single-call.", {}, false);
  }
  if (settings_.single_call && source_.user_input_count() < source_.entry().inputs.size()) report_.single_call = true;
}

std::vector<Shape> Boundary::common_input_shapes() const {
  std::vector<Shape> shapes;
  for (const ValueId id : std::span(source_.entry().inputs).first(source_.user_input_count()))
    shapes.push_back(source_.entry().value(id).type.shape);
  for (std::size_t i = 0; i < candidate_.user_input_count(); ++i) {
    if (!inputs_[i].source) continue;
    const Shape& taken = candidate_.entry().value(candidate_.entry().inputs[i]).type.shape;
    Shape& shape = shapes[inputs_[i].source.value_or(0)];
    for (std::size_t axis = 0; axis < taken.size(); ++axis) {
      std::int64_t& size = shape[inputs_[i].layout.keeps_order() ? axis : inputs_[i].layout.axes()[axis]];
      if (size == kDynamic) size = taken[axis];
    }
  }
  return shapes;
}

std::vector<Tensor> Boundary::candidate_inputs(const std::vector<Tensor>& source_inputs, const Graph& candidate) const {
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const InputLink& link = inputs_[i];
    const Value& taken = candidate.value(candidate.inputs[i]);
    if (!link.source) {
      const bool is_on_grid = is_quantized(taken) && is_floating(link.fixed.dtype());
      inputs.push_back(is_on_grid ? quantize(link.fixed, *taken.quantization, taken.type.dtype)
                                  : link.fixed.cast(taken.type.dtype));
      continue;
    }
    const Value& given = source_.entry().value(source_.entry().inputs[*link.source]);
    Tensor tensor = source_inputs[*link.source];
    if (is_quantized(given)) tensor = dequantize(tensor, *given.quantization);
    tensor = link.layout.to_candidate(tensor, link.layout.permuted(tensor.shape()));
    if (is_quantized(taken)) tensor = quantize(tensor, *taken.quantization, taken.type.dtype);
    if (!taken.type.admits(tensor.type())) {
      fail(ErrorKind::BadInput, "the source takes {} for the input '{}', but the candidate only {}",
           tensor.type().text(), given.name, taken.type.text());
    }
    inputs.push_back(std::move(tensor));
  }
  return inputs;
}

}  // namespace circlet::verify
