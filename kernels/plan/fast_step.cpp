#include "kernels/plan/fast_step.h"

#include "runtime/core/error.h"

namespace circlet::plan {

void FastStep::run(const FastCall& call) {
  for (const Input& input : inputs) {
    const Tensor& given = *call.inputs[input.slot];
    const std::span<const std::byte> bytes = given.bytes();
    if (bytes.size() != input.bytes || given.shape() != input.shape) {
      fail(ErrorKind::Internal, "a step planned for the shape {} was given {}", shape_text(input.shape),
           given.type().text());
    }
    blocks[input.block] = const_cast<std::byte*>(bytes.data());  // Kernels only read their operands.
  }
  for (std::size_t i = 0; i < result_blocks.size() && !keeps_result; ++i)
    blocks[result_blocks[i]] = call.outputs[i]->mutable_bytes().data();
  const Frame frame{blocks.data(), *scratch, call, call.parallel};
  for (const Launch& launch : launches) launch(frame);
}

}  // namespace circlet::plan
