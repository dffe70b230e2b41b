#pragma once

#include "kernels/fast/loops.h"
#include "kernels/fast/simd/vector.h"

namespace circlet::fast::CIRCLET_ISA {

void install(Loops& table);

void install_movement(Loops& table);
void install_elementwise(Loops& table);
void install_halves(Loops& table);
void install_statistics(Loops& table);
void install_product(Loops& table);
void install_small_weights(Loops& table);
void install_small_digits(Loops& table);
void install_attention(Loops& table);
void install_winograd(Loops& table);
void install_windows(Loops& table);
void install_integers(IntegerLoops& table);
void install_integer_depthwise(IntegerLoops& table);

}  // namespace circlet::fast::CIRCLET_ISA
