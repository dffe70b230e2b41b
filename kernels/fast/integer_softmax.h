#pragma once

#include <array>

#include "kernels/fast/types.h"

namespace circlet::fast {

// Over rows of 8-bit data, to a grid that spans its type from 0 to 1. It gives the bits of LiteRT's reference kernel.
class IntegerSoftmax {
 public:
  // `step` is the operand's scale times beta, between 2^-26 and 2^20.
  IntegerSoftmax(Stored in, double step, Stored out);

  void run(const void* in, Index rows, Index count, void* out) const;

 private:
  Stored in_, out_;
  std::array<std::int32_t, 256> powers_{};  // By how far an element lies below its row's largest; 2^31 stands for 1.
};

}  // namespace circlet::fast
