#include "commands/inputs.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "runtime/core/error.h"
#include "runtime/exec/session.h"
#include "runtime/ir/dataflow.h"
#include "runtime/ir/quantization.h"

namespace circlet {
namespace {

std::string unnamed(std::size_t position) { return fmt::format("arr_{}", position); }

const NamedArray* find_array(const std::vector<NamedArray>& arrays, const std::string& name) {
  for (const bool exact : {true, false}) {
    for (const NamedArray& array : arrays) {
      if (exact ? array.name == name : bare_name(array.name) == bare_name(name)) return &array;
    }
  }
  return nullptr;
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

[[noreturn]] void refuse_names(const Model& model, const std::vector<NamedArray>& arrays, const std::string& cause) {
  std::string wanted;
  for (std::size_t i = 0; i < model.user_input_count(); ++i) {
    const Value& input = model.entry().value(model.entry().inputs[i]);
    wanted += fmt::format("{}{} {}", i == 0 ? "" : ", ", bare_name(input.name), input.type.text());
  }
  std::string given;
  for (const NamedArray& array : arrays) given += (given.empty() ? "" : ", ") + array.name;
  throw Error(ErrorKind::BadInput, cause,
              fmt::format("The model takes: {}. The arrays are: {}.", wanted.empty() ? "nothing" : wanted,
                          given.empty() ? "none" : given));
}

}  // namespace

std::vector<Tensor> bind_inputs(const Model& model, const std::vector<NamedArray>& arrays,
                                std::vector<std::string>& notes) {
  const Graph& graph = model.entry();
  const Dataflow dataflow(graph);
  const std::size_t count = model.user_input_count();
  std::set<const NamedArray*> used;
  std::vector<Tensor> inputs;
  std::size_t position = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Value& input = graph.value(graph.inputs[i]);
    const bool idle = is_idle(model, dataflow, graph.inputs[i]);
    const NamedArray* array = find_array(arrays, input.name);
    if (array == nullptr && (!idle || arrays.size() >= count)) array = find_array(arrays, unnamed(position++));
    if (array == nullptr && idle) {
      inputs.push_back(Tensor::zeros(input.type.dtype, input.type.shape));
      continue;
    }
    if (array == nullptr) refuse_names(model, arrays, fmt::format("there is no array for the input '{}'", input.name));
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
  std::vector<NamedArray> named;
  std::set<std::string> taken;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string stem = plain_name(bare_name(model.entry().value(model.entry().outputs[i]).name));
    std::string name = stem;
    for (std::size_t number = i; name.empty() || !taken.insert(name).second; ++number) {
      name = plain_name(fmt::format("{}_{}", stem.substr(0, 180), number));
    }
    named.push_back({name, outputs[i]});
  }
  return named;
}

}  // namespace circlet
