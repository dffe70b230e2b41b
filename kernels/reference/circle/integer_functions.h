#pragma once

#include "kernels/reference/circle/definitions.h"

// Integer kernels of the operators that are not linear. integer_kernels.cpp says which nodes each one takes.
namespace circlet::circle {

// integer_functions.cpp: functions of one element.
Tensor table_function(const Definition& definition, Call& call);
Tensor logistic_or_tanh(const Definition& definition, Call& call);
Tensor integer_hard_swish(const Definition& definition, Call& call);
Tensor integer_sqrt(const Definition& definition, Call& call);
Tensor integer_rsqrt(const Definition& definition, Call& call);

// integer_rows.cpp: functions of the last axis.
Tensor integer_softmax(const Definition& definition, Call& call);
Tensor integer_log_softmax(const Definition& definition, Call& call);
Tensor integer_l2_normalization(const Definition& definition, Call& call);

// integer_resizing.cpp
Tensor integer_bilinear(const Definition& definition, Call& call);

}  // namespace circlet::circle
