#include "frontends/python/binding/bridge.h"

#include <chrono>

#include "commands/option_values.h"
#include "runtime/core/error.h"
#include "runtime/core/limits.h"

namespace circlet::python {
namespace {

thread_local bool watching = false;  // this thread came from Python, and has let go of the GIL
thread_local nb::python_error* raised_by_handler = nullptr;

bool signal_handler_raised() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kInterval(100);  // taking the GIL may mean a wait
  thread_local Clock::time_point next_check;
  if (!watching) return false;
  if (raised_by_handler != nullptr) return true;
  if (Clock::now() < next_check) return false;
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) raised_by_handler = new nb::python_error();
  next_check = Clock::now() + kInterval;
  return raised_by_handler != nullptr;
}

void raise_in_python(const Error& error) {
  if (const std::unique_ptr<nb::python_error> raised{std::exchange(raised_by_handler, nullptr)})
    return raised->restore();
  const ErrorKind kind = error.kind();
  const char* name = kind == ErrorKind::BadInput || kind == ErrorKind::Undefined ? "InputError"
                     : kind == ErrorKind::Unsupported                            ? "UnsupportedError"
                                                                                 : "Error";
  PyErr_SetObject(nb::module_::import_("circlet._errors").attr(name).ptr(), to_python(error.what()).ptr());
}

OptionValue option_from_python(nb::handle value) {
  if (PyBool_Check(value.ptr())) return value.ptr() == Py_True;
  if (std::int64_t integer = 0; PyLong_Check(value.ptr())) {
    require(nb::try_cast(value, integer), "an option's value does not fit in 64 bits");
    return integer;
  }
  if (PyFloat_Check(value.ptr())) return nb::cast<double>(value);
  if (PyUnicode_Check(value.ptr())) return from_python(value);
  std::vector<std::string> list;
  for (const nb::handle element : value) list.push_back(from_python(element));
  return list;
}

nb::object operand_to_python(const Tensor& operand) {
  if (!operand.defined()) return nb::none();
  return to_python(NamedArray{"", is_floating(operand.dtype()) ? operand.cast(DType::Float64) : operand});
}

// An array is a tuple, and every other sequence a list.
nb::object argument_to_python(const Attribute& argument, const Call& call) {
  if (argument.is<Operand>()) return operand_to_python(call.input(argument.operand().slot));
  if (argument.is_none()) return nb::none();
  if (argument.is<bool>()) return nb::bool_(argument.boolean());
  if (argument.is<std::int64_t>()) return nb::int_(argument.integer());
  if (argument.is<double>()) return nb::float_(argument.real());
  if (argument.is<DType>()) return to_python(dtype_name(argument.dtype()));
  if (argument.is<Subgraph>()) fail(ErrorKind::Unsupported, "a Python reference cannot take a subgraph");
  if (argument.is<std::string>()) return to_python(argument.string());
  nb::list list;
  for (const Attribute& element : argument.list()) list.append(argument_to_python(element, call));
  return list;
}

std::vector<Tensor> call_reference(nb::handle function, const Call& call) {
  nb::dict named;
  for (const auto& [name, argument] : call.node().attributes)
    named[to_python(name)] = argument_to_python(argument, call);
  nb::list operands;
  for (const Tensor& operand : call.inputs()) {
    if (call.node().op.starts_with("CUSTOM:")) operands.append(operand_to_python(operand));
  }
  std::vector<Tensor> results;
  for (const NamedArray& result : arrays_from_python(function(named, operands))) results.push_back(result.tensor);
  return results;
}

}  // namespace

WithoutGil::WithoutGil() : was_watching_(std::exchange(watching, true)) {}

WithoutGil::~WithoutGil() { watching = was_watching_; }

void install_error_handling() {
  set_interrupt_check(signal_handler_raised);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      raise_in_python(error);
    }
  });
}

std::shared_ptr<nb::object> shared(nb::handle object) {
  return {new nb::object(nb::borrow(object)), [](const nb::object* held) {
            const nb::gil_scoped_acquire gil;
            delete held;
          }};
}

std::string from_python(nb::handle text) {
  const auto bytes = nb::steal<nb::bytes>(PyUnicode_EncodeFSDefault(text.ptr()));
  if (!bytes.is_valid()) throw nb::python_error();
  return {bytes.c_str(), bytes.size()};
}

nb::str to_python(std::string_view text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

nb::list to_python(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(to_python(text));
  return list;
}

void set_options(const Options& options, const nb::dict& values) {
  try {
    for (const auto [name, value] : values)
      set_option(find_option(options, from_python(name)), option_from_python(value));
  } catch (const Error& error) {
    throw nb::type_error(error.what());
  }
}

std::vector<NamedArray> arrays_from_python(nb::handle arrays) {
  std::vector<NamedArray> converted;
  for (const nb::handle array : arrays) {
    const std::string type = from_python(array[1]);
    const std::optional<DType> dtype = dtype_named(type);
    require(dtype.has_value(), "no model takes an array of {}", type);
    Shape shape;
    for (const nb::handle size : array[2]) shape.push_back(nb::cast<std::int64_t>(size));
    Py_buffer buffer;
    if (PyObject_GetBuffer(nb::object(array[3]).ptr(), &buffer, PyBUF_SIMPLE) != 0) throw nb::python_error();
    const std::shared_ptr<Py_buffer> owner(&buffer, PyBuffer_Release);
    // Copied, since other threads may write to the array once the GIL is released.
    const std::span bytes(static_cast<const std::byte*>(buffer.buf), static_cast<std::size_t>(buffer.len));
    converted.push_back({from_python(array[0]), Tensor::borrow(*dtype, std::move(shape), bytes, owner).clone()});
  }
  return converted;
}

nb::tuple to_python(const NamedArray& array) {
  // NumPy lacks these types.
  const DType declared = array.tensor.dtype();
  const DType dtype = declared == DType::BFloat16 ? DType::Float32
                      : declared == DType::Int4   ? DType::Int8
                      : declared == DType::UInt4  ? DType::UInt8
                                                  : declared;
  const Tensor plain = array.tensor.cast(dtype);
  nb::list shape;
  for (const std::int64_t size : plain.shape()) shape.append(size);
  return nb::make_tuple(to_python(array.name), to_python(dtype_name(dtype)), shape,
                        nb::bytearray(plain.bytes().data(), plain.bytes().size()));
}

std::shared_ptr<const KernelSet> kernels_from_python(const nb::dict& references) {
  auto kernels = std::make_shared<KernelSet>();
  for (const auto [op, function] : references) {
    kernels->add_reference(from_python(op), [held = shared(function)](Call& call) {
      const nb::gil_scoped_acquire gil;
      return call_reference(*held, call);
    });
  }
  return kernels;
}

}  // namespace circlet::python
