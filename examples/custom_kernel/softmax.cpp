// Checks and times a SOFTMAX kernel against Circlet's reference, inside a real model.
//
//   custom_kernel MODEL.circle          the kernel is right
//   custom_kernel MODEL.circle --naive  it skips a step that only large inputs need, and is caught
#include <circlet/circlet.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>

namespace {

std::vector<circlet::Array> softmax(const circlet::Operands& operands, bool subtracts_largest) {
  const circlet::Array input = operands[0];
  const auto beta = static_cast<float>(operands.number("beta"));
  const auto length = static_cast<std::size_t>(input.shape().back());
  circlet::Array result(circlet::ElementType::Float32, input.shape());
  for (std::size_t start = 0; start < input.size(); start += length) {
    const float* from = input.data<float>() + start;
    float* to = result.mutable_data<float>() + start;
    const float shift = subtracts_largest ? *std::max_element(from, from + length) : 0;
    float sum = 0;
    for (std::size_t i = 0; i < length; ++i) {
      to[i] = std::exp(beta * (from[i] - shift));
      sum += to[i];
    }
    for (std::size_t i = 0; i < length; ++i) to[i] /= sum;
  }
  return {result};
}

}  // namespace

int main(int argc, char** argv) {
  const bool naive = argc == 3 && std::string(argv[2]) == "--naive";
  if (argc != 2 && !naive) {
    std::fputs("usage: custom_kernel MODEL.circle [--naive]\n", stderr);
    return 2;
  }
  circlet::Kernels kernels;
  kernels.fast["SOFTMAX"] = [naive](const circlet::Operands& operands) { return softmax(operands, !naive); };
  try {
    const circlet::KernelTrial trial = circlet::try_kernels(argv[1], kernels);
    std::printf("%s%zu nodes take %.1f us, and %.1f us on the reference\n", trial.verdict.text.c_str(), trial.nodes,
                1e6 * trial.seconds, 1e6 * trial.reference_seconds);
    return trial.verdict.equivalent ? 0 : 1;
  } catch (const circlet::Failure& failure) {
    std::fprintf(stderr, "error: %s\n", failure.what());
    return 2;
  }
}
