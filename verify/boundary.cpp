#include "verify/boundary.h"

#include <algorithm>
#include <set>

#include "runtime/core/error.h"
#include "runtime/ir/dataflow.h"
#include "runtime/ir/quantization.h"
#include "verify/compare/deviation.h"
#include "verify/origins.h"

namespace circlet::verify {
namespace {

std::span<const ValueId> user_inputs(const Model& model) {
  return std::span(model.entry().inputs).first(model.user_input_count());
}

std::span<const ValueId> user_outputs(const Model& model) {
  return std::span(model.entry().outputs).first(model.user_output_count());
}

std::optional<std::size_t> find_named(const Model& model, std::span<const ValueId> ids, const std::string& name) {
  for (const bool exact : {true, false}) {
    for (std::size_t i = 0; i < ids.size(); ++i) {
      const std::string& own = model.entry().value(ids[i]).name;
      if (exact ? own == name : bare_name(own) == bare_name(name)) return i;
    }
  }
  return std::nullopt;
}

std::string names_of(const Model& model, std::span<const ValueId> ids) {
  std::string names;
  for (const ValueId id : ids) names += (names.empty() ? "" : ", ") + bare_name(model.entry().value(id).name);
  return names.empty() ? "none" : names;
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
    require(find_named(source, user_inputs(source), from) || find_named(source, user_outputs(source), from),
            "--rename: the source has no input or output '{}'", from);
    require(find_named(candidate, user_inputs(candidate), to) || find_named(candidate, user_outputs(candidate), to),
            "--rename: the candidate has no input or output '{}'", to);
  }
  link_inputs();
  link_outputs();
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
  const auto ids = user_inputs(source_);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    std::string name = source_.entry().value(ids[i]).name;
    for (const auto& [from, to] : settings_.boundary.renamed) {
      if (find_named(source_, ids, from) == i) name = to;
    }
    const auto found = find_named(candidate_, user_inputs(candidate_), name);
    if (found && !inputs_[*found].source) inputs_[*found].source = i;
  }
  // An input that the candidate lacks needs no verdict here: if it matters, the outputs will differ.
  const Dataflow flow(candidate_.entry());
  std::size_t linked = 0;
  for (std::size_t i = 0; i < candidate_.user_input_count(); ++i) {
    if (!inputs_[i].source) inputs_[i].fixed = stand_in(source_, candidate_, flow, i, true);
    if (!inputs_[i].source && !inputs_[i].fixed.defined()) return false;
    linked += inputs_[i].source ? 1 : 0;
  }
  return linked > 0 || ids.empty() || candidate_.user_input_count() == 0;
}

// The inputs that no name has linked, in order.
bool Boundary::link_inputs_by_position() {
  const Dataflow flow(candidate_.entry());
  const bool keeps_constants = candidate_.user_input_count() > source_.user_input_count();
  std::set<std::size_t> left;
  for (std::size_t i = 0; i < source_.user_input_count(); ++i) left.insert(i);
  for (const InputLink& link : inputs_) left.erase(link.source.value_or(SIZE_MAX));
  for (std::size_t i = 0; i < candidate_.user_input_count(); ++i) {
    if (inputs_[i].source) continue;
    inputs_[i].fixed = keeps_constants ? stand_in(source_, candidate_, flow, i, false) : Tensor();
    if (inputs_[i].fixed.defined()) continue;
    if (left.empty()) return false;
    inputs_[i].source = left.extract(left.begin()).value();
  }
  return left.empty();
}

void Boundary::link_inputs() {
  if (!link_inputs_by_name() && !link_inputs_by_position()) {
    return mismatch(fmt::format("the source's inputs are {}, but the candidate's are {}",
                                names_of(source_, user_inputs(source_)), names_of(candidate_, user_inputs(candidate_))),
                    "If inputs were renamed, declare each with --rename SOURCE=CANDIDATE.", {});
  }
  for (std::size_t i = 0; i < candidate_.user_input_count(); ++i) {
    if (inputs_[i].source) check_input(i);
  }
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

void Boundary::link_outputs() {
  const auto ids = user_outputs(source_);
  std::vector<std::size_t> kept;
  for (const std::string& name : settings_.boundary.kept_outputs) {
    std::optional<std::size_t> found = find_named(source_, ids, name);
    for (std::size_t i = 0; i < ids.size() && !found; ++i) {
      if (name == std::to_string(i)) found = i;
    }
    require(found.has_value(), "--keep-output: the source has no output '{}'; it has {}", name, names_of(source_, ids));
    kept.push_back(found.value_or(0));
  }
  for (std::size_t i = 0; settings_.boundary.kept_outputs.empty() && i < ids.size(); ++i) kept.push_back(i);
  if (kept.size() != candidate_.user_output_count()) {
    std::vector<Origin> blamed;
    for (const std::size_t position : kept) {
      const bool present =
          find_named(candidate_, user_outputs(candidate_), source_.entry().value(ids[position]).name).has_value();
      if (!present && blamed.empty())
        blamed.push_back(origin_of(source_.entry(), Dataflow(source_.entry()), ids[position]));
    }
    return mismatch(
        fmt::format("{} outputs are expected ({}), but the candidate has {} ({})", kept.size(), names_of(source_, ids),
                    candidate_.user_output_count(), names_of(candidate_, user_outputs(candidate_))),
        "If only some outputs were kept, declare each with --keep-output NAME.", std::move(blamed));
  }
  // Renamed outputs take the places of their new names; the others keep their order in the places that are left.
  std::vector<std::optional<std::size_t>> sources(kept.size());
  for (const auto& [from, to] : settings_.boundary.renamed) {
    const auto source = std::find(kept.begin(), kept.end(), find_named(source_, ids, from));
    const auto place = find_named(candidate_, user_outputs(candidate_), to);
    if (source == kept.end() || !place || sources[*place]) continue;
    sources[*place] = *source;
    kept.erase(source);
  }
  for (std::size_t place = 0, next = 0; place < sources.size(); ++place) {
    const std::size_t source = sources[place] ? sources[place].value_or(0) : kept[next++];
    outputs_.push_back(
        {source, place, declared_layout(settings_.boundary.nhwc_outputs, source_.entry().value(ids[source]))});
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
      const bool alike = state.initial.type() == other->initial.type();
      const Scale scale = scale_of(state.initial);
      if (alike && score(deviation(state.initial, other->initial, scale, Nans::MustMatch), scale).times_noise <= 1)
        continue;
      mismatch(fmt::format("the buffer '{}' starts with other content in the candidate", state.name), "", writer,
               !alike);
    } else if (!is_buffer) {
      report_.warn(
          {"unchecked",
           fmt::format("the source writes into its input '{}', which the candidate does not return", state.name),
           writer});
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
    inputs_[extra.input].fixed = extra.initial;
    report_.single_call = settings_.single_call;
    if (settings_.single_call) continue;
    mismatch(fmt::format("the candidate updates a buffer '{}', which the source does not", extra.name),
             "To check the first call alone, add --single-call.", {}, false);
  }
  if (settings_.single_call && source_.user_input_count() < source_.entry().inputs.size()) report_.single_call = true;
}

std::vector<Shape> Boundary::common_input_shapes() const {
  std::vector<Shape> shapes;
  for (const ValueId id : user_inputs(source_)) shapes.push_back(source_.entry().value(id).type.shape);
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
      inputs.push_back(link.fixed.cast(taken.type.dtype));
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
