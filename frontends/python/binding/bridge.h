#pragma once

#include <nanobind/nanobind.h>

#include "commands/kernel_set.h"
#include "commands/option.h"
#include "runtime/io/arrays/arrays.h"

// Between Python's values and Circlet's. The package's own modules prepare what arrives here.
namespace circlet::python {

namespace nb = nanobind;

// Lets other Python threads run while it lives, and lets a signal's handler stop the work.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  bool was_watching_;
  nb::gil_scoped_release release_;
};

void install_error_handling();

// A Python object that C++ may copy and drop without the GIL.
std::shared_ptr<nb::object> shared(nb::handle object);

std::string from_python(nb::handle text);  // a str, in the file system's encoding
nb::str to_python(std::string_view text);
nb::list to_python(const std::vector<std::string>& texts);

// Raises TypeError for an unknown name or a value of the wrong kind.
void set_options(const Options& options, const nb::dict& values);

// An array crosses as (name, dtype, shape, buffer).
std::vector<NamedArray> arrays_from_python(nb::handle arrays);
nb::tuple to_python(const NamedArray& array);

// From operator names to functions of (arguments by name, unnamed operands) that return a list of arrays.
std::shared_ptr<const KernelSet> kernels_from_python(const nb::dict& references);

}  // namespace circlet::python
