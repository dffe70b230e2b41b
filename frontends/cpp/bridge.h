#pragma once

#include <circlet/circlet.h>

#include "commands/kernel_set.h"
#include "runtime/core/error.h"

// Between the public types and the internal ones.
namespace circlet::library {

// Runs `work`, and turns the internal error into the public one.
template <typename Work>
auto guarded(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Failure(error.what());
  }
}

ElementType public_type(DType dtype);
Array to_array(const Tensor& tensor);
std::vector<Array> to_arrays(const std::vector<Tensor>& tensors);
std::vector<Tensor> to_tensors(const std::vector<Array>& arrays);
std::shared_ptr<const KernelSet> to_kernel_set(const Kernels& kernels);

}  // namespace circlet::library
