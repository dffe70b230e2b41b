#include "commands/inputs.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "commands/paths.h"
#include "runtime/core/error.h"
#include "runtime/exec/session.h"
#include "runtime/ir/dataflow.h"
#include "runtime/ir/quantization.h"
#include "verify/port_names.h"

namespace circlet {
namespace {

std::string unnamed(std::size_t position) { return fmt::format("arr_{}", position); }

// The array for each name, or null. An equal name comes before one that differs in TICO's prefix; no array serves
// twice.
std::vector<const NamedArray*> match_by_name(const std::vector<std::string>& names,
                                             const std::vector<NamedArray>& arrays) {
  std::vector<const NamedArray*> matches(names.size());
  for (const bool exact : {true, false}) {
    const std::set<const NamedArray*> used(matches.begin(), matches.end());
    std::map<std::string, const NamedArray*> free;
    for (const NamedArray& array : arrays) {
      if (!used.contains(&array)) free.emplace(exact ? array.name : bare_name(array.name), &array);
    }
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (matches[i] != nullptr) continue;
      if (const auto found = free.extract(exact ? names[i] : bare_name(names[i]))) matches[i] = found.mapped();
    }
  }
  return matches;
}

std::vector<std::string> names_of(const Graph& graph, const std::vector<ValueId>& ids, std::size_t count) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < count; ++i) names.push_back(graph.value(ids[i]).name);
  return names;
}

// The array for each input by the signature's names. Empty if there are none, or the tensors' own names fit better.
std::vector<const NamedArray*> arrays_for_ports(const Model& model, const std::vector<NamedArray>& arrays) {
  const verify::PortNames names = verify::inputs_of(model);
  std::vector<const NamedArray*> matches(names.tensors.size());
  std::size_t by_port = 0, by_tensor = 0;
  for (std::size_t i = 0; i < matches.size() && !names.ports.empty(); ++i) {
    for (const NamedArray& array : arrays) {
      if (array.name == names.name(i)) matches[i] = &array;
      by_tensor += array.name == names.tensors[i] ? 1 : 0;
    }
    by_port += matches[i] != nullptr ? 1 : 0;
  }
  if (by_port == 0 || by_port < by_tensor) matches.clear();
  return matches;
}

bool holds(DType dtype, Scalar value) {
  if (is_floating(dtype)) return !std::isfinite(value.as_real()) || std::isfinite(round_to(dtype, value.as_real()));
  if (value.is_real() && (value.as_real() != std::trunc(value.as_real()) || std::abs(value.as_real()) >= 0x1p63)) {
    return false;
  }
  return value.as_integer() >= lowest_integer(dtype) && value.as_integer() <= highest_integer(dtype);
}

Tensor fit_type(const Value& input, const Tensor& given, std::vector<std::string>& notes) {
  const DType wanted = input.type.dtype;
  if (given.dtype() == wanted) return given.narrowed();
  if (is_quantized(input) && is_floating(given.dtype())) return quantize(given, *input.quantization, wanted);
  require(is_floating(given.dtype()) == is_floating(wanted), "the input '{}' must be {}, but the array is {}",
          input.name, dtype_name(wanted), dtype_name(given.dtype()));
  for (std::int64_t i = 0; i < given.size(); ++i) {
    require(holds(wanted, given.at(i)), "the input '{}' is {}, which cannot hold the array's value {}", input.name,
            dtype_name(wanted), given.real(i));
  }
  notes.push_back(fmt::format("the input '{}' was converted from {} to {}", input.name, dtype_name(given.dtype()),
                              dtype_name(wanted)));
  return given.cast(wanted);
}

void check_shape(const Value& input, const Shape& given) {
  const auto fits = [&](Shape shape) { return input.type.admits({input.type.dtype, std::move(shape)}); };
  if (fits(given)) return;
  Shape batched = given;
  batched.insert(batched.begin(), 1);
  std::string fix;
  if (given.size() == 4 && fits({given[0], given[3], given[1], given[2]})) {
    fix = "The array looks like NHWC and the input like NCHW. Use array.transpose(0, 3, 1, 2).";
  } else if (given.size() == 4 && fits({given[0], given[2], given[3], given[1]})) {
    fix = "The array looks like NCHW and the input like NHWC. Use array.transpose(0, 2, 3, 1).";
  } else if (fits(batched)) {
    fix = "The array lacks the batch axis. Use array[None].";
  }
  throw Error(ErrorKind::BadInput,
              fmt::format("the input '{}' must have the shape {}, but the array has {}", input.name,
                          shape_text(input.type.shape), shape_text(given)),
              fix);
}

// TICO keeps an input for each constant argument. Nothing reads it, so users need not give it.
bool is_idle(const Model& model, const Dataflow& dataflow, ValueId input) {
  const Graph& graph = model.entry();
  const Shape& shape = graph.value(input).type.shape;
  return model.dialect == Dialect::Circle && dataflow.readers(input).empty() && is_static(shape) &&
         std::find(graph.outputs.begin(), graph.outputs.end(), input) == graph.outputs.end();
}

// PyTorch's own layers, such as nn.Sequential, call their argument so. Users never see that name.
bool has_name_of_a_layers_argument(const Value& input) { return input.name == "input"; }

[[noreturn]] void refuse_names(const Model& model, const std::vector<NamedArray>& arrays, const std::string& cause) {
  const verify::PortNames names = verify::inputs_of(model);
  std::string wanted;
  for (std::size_t i = 0; i < model.user_input_count(); ++i) {
    const Value& input = model.entry().value(model.entry().inputs[i]);
    wanted += fmt::format("{}{} {}", i == 0 ? "" : ", ", bare_name(names.name(i)), input.type.text());
  }
  std::string given;
  for (const NamedArray& array : arrays) given += (given.empty() ? "" : ", ") + array.name;
  throw Error(ErrorKind::BadInput, cause,
              fmt::format("The model takes: {}. The arrays are: {}.", wanted.empty() ? "nothing" : wanted,
                          given.empty() ? "none" : given));
}

// By the names of forward's arguments, unless the graph's own names for them find more arrays.
std::vector<const NamedArray*> match_inputs(const Graph& graph, std::size_t count,
                                            const std::vector<NamedArray>& arrays) {
  std::vector<std::string> names = names_of(graph, graph.inputs, count);
  const std::vector<const NamedArray*> by_graph = match_by_name(names, arrays);
  for (std::size_t i = 0; i < count; ++i) {
    if (const std::string& own = graph.value(graph.inputs[i]).aten.qualified_name; !own.empty()) names[i] = own;
  }
  const std::vector<const NamedArray*> by_argument = match_by_name(names, arrays);
  const auto missing = [](const auto& matches) { return std::count(matches.begin(), matches.end(), nullptr); };
  return missing(by_graph) < missing(by_argument) ? by_graph : by_argument;
}

}  // namespace

std::vector<Tensor> bind_inputs(const Model& model, const std::vector<NamedArray>& arrays,
                                std::vector<std::string>& notes) {
  const Graph& graph = model.entry();
  const Dataflow dataflow(graph);
  const std::size_t count = model.user_input_count();
  const std::vector<const NamedArray*> named = match_inputs(graph, count, arrays);
  std::map<std::string_view, const NamedArray*> by_name;
  for (const NamedArray& array : arrays) by_name.emplace(array.name, &array);
  std::set<const NamedArray*> used;
  std::vector<Tensor> inputs;
  std::size_t position = 0;
  const std::vector<const NamedArray*> by_port = arrays_for_ports(model, arrays);
  for (std::size_t i = 0; i < count; ++i) {
    const Value& input = graph.value(graph.inputs[i]);
    const bool idle = is_idle(model, dataflow, graph.inputs[i]);
    const NamedArray* array = by_port.empty() ? named[i] : by_port[i];
    if (array == nullptr && (!idle || arrays.size() >= count)) {
      const auto found = by_name.find(unnamed(position++));
      if (found != by_name.end()) array = found->second;
    }
    if (array == nullptr && count == 1 && arrays.size() == 1 && has_name_of_a_layers_argument(input))
      array = arrays.data();
    if (array == nullptr && idle) {
      inputs.push_back(Tensor::zeros(input.type.dtype, input.type.shape));
      continue;
    }
    if (array == nullptr) refuse_names(model, arrays, fmt::format("there is no array for the input '{}'", input.name));
    if (array->refusal) std::rethrow_exception(array->refusal);
    used.insert(array);
    check_shape(input, array->tensor.shape());
    inputs.push_back(fit_type(input, array->tensor, notes));
  }
  for (const NamedArray& array : arrays) {
    if (used.contains(&array)) continue;
    if (array.name.starts_with("arr_")) refuse_names(model, arrays, "there are more unnamed arrays than inputs");
    notes.push_back(fmt::format("the array '{}' is not an input of the model, and was not used", array.name));
  }
  check_inputs(model, inputs);
  return inputs;
}

InputSet::InputSet(const Model& model, const std::string& path) : model_(model) {
  std::vector<TensorType> types;
  for (std::size_t i = 0; i < model.user_input_count(); ++i)
    types.push_back(model.entry().value(model.entry().inputs[i]).type);
  data_ = open_data_set(path, types);
}

std::vector<Tensor> InputSet::read(std::size_t sample, std::vector<std::string>& notes) const {
  std::vector<std::string> own;
  std::vector<Tensor> inputs = in_file(names()[sample], [&] { return bind_inputs(model_, data_.read(sample), own); });
  if (const std::vector<std::string>& others = data_.passed_over; !others.empty()) {
    own.push_back(fmt::format("documents and models in a folder are not samples: {} in all, such as '{}'",
                              others.size(), shareable_path(others[0])));
  }
  for (std::string& note : own) {
    if (std::find(notes.begin(), notes.end(), note) == notes.end()) notes.push_back(std::move(note));
  }
  return inputs;
}

std::vector<Tensor> read_inputs(const Model& model, const std::string& path, std::vector<std::string>& notes,
                                std::optional<std::size_t> sample) {
  const InputSet set(model, path);
  const std::size_t count = set.names().size();
  in_file(path, [&] {
    require(sample.value_or(0) < count, "there is no such sample: they are numbered from 0 to {}", count - 1);
  });
  if (!sample && count > 1) notes.push_back(fmt::format("there are {} samples, and only the first was used", count));
  return set.read(sample.value_or(0), notes);
}

std::vector<NamedArray> name_outputs(const Model& model, const std::vector<Tensor>& outputs) {
  const verify::PortNames ports = verify::outputs_of(model);
  std::vector<std::string> names;
  for (std::size_t i = 0; i < outputs.size(); ++i) names.push_back(ports.name(i));
  std::vector<NamedArray> named(outputs.size());
  std::set<std::string> taken = {""};
  // First those that can keep their names, so that a name which is made up is never another output's.
  for (const bool only_own : {true, false}) {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const std::string stem = savable_name(bare_name(names[i]));
      if (!named[i].name.empty() || (only_own && (stem != bare_name(names[i]) || taken.contains(stem)))) continue;
      named[i] = {stem, outputs[i]};
      for (std::size_t number = i; !taken.insert(named[i].name).second; ++number) {
        named[i].name = fmt::format("{}_{}", stem, number);
      }
    }
  }
  return named;
}

std::vector<Tensor> read_outputs(const std::string& path, const Model& source, const Model& candidate) {
  const std::vector<NamedArray> arrays = read_arrays(path);
  const std::size_t count = candidate.user_output_count();
  in_file(path, [&] {
    require(arrays.size() == count, "holds {} arrays, but the model has {} outputs", arrays.size(), count);
  });
  const auto unmatched = [](const auto& matches) { return std::count(matches.begin(), matches.end(), nullptr); };
  std::vector<const NamedArray*> best(count);
  for (const Model* model : {&candidate, &source}) {
    if (model->user_output_count() != count) continue;
    std::vector<std::string> saved_names;
    for (const NamedArray& output : name_outputs(*model, std::vector<Tensor>(count)))
      saved_names.push_back(output.name);
    for (const auto& names : {names_of(model->entry(), model->entry().outputs, count), saved_names}) {
      const std::vector<const NamedArray*> matches = match_by_name(names, arrays);
      if (unmatched(matches) < unmatched(best)) best = matches;
    }
  }
  const std::set<const NamedArray*> used(best.begin(), best.end());
  std::vector<Tensor> outputs;
  const NamedArray* next = arrays.data();
  for (const NamedArray* match : best) {
    while (match == nullptr && used.contains(next)) ++next;
    outputs.push_back((match != nullptr ? match : next++)->tensor);
  }
  return outputs;
}

}  // namespace circlet
