#include "kernels/fast/loops/install.h"

namespace circlet::fast::CIRCLET_ISA {

void install(Loops& table) {
  table.lanes = kLanes;
  install_movement(table);
  install_elementwise(table);
  install_halves(table);
  install_statistics(table);
  install_product(table);
  install_small_weights(table);
  install_small_digits(table);
  install_attention(table);
  install_winograd(table);
  install_windows(table);
  install_integers(table.integer);
  install_integer_depthwise(table.integer);
}

}  // namespace circlet::fast::CIRCLET_ISA
