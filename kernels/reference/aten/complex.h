#pragma once

#include <complex>

#include "kernels/reference/aten/arguments.h"

// Complex tensors are held as pairs of reals; see runtime/ir/aten_complex.h.
namespace circlet::aten {

using Complex = std::complex<double>;

// The parts have one shape and one floating type.
struct Parts {
  Tensor real, imaginary;
};

Parts parts_of(const Tensor& pairs);
// Any argument, be it real or complex, a tensor or a number.
Parts parts_of(const Arguments& args, const Attribute& argument);
inline Parts parts_of_self(const Arguments& args) {
  return parts_of(args, args.call().node().attributes.begin()->second);
}
Tensor paired(const Parts& parts);

}  // namespace circlet::aten
