#pragma once

#include "kernels/plan/step_builder.h"

// The kernels that do each kind of operation.
namespace circlet::plan {

// The operand of a view with its axes rearranged, before the last reshape.
Layout rearranged(const View& view, const Layout& operand);

void add_launches(const View& view, StepBuilder& step);
void add_launches(const Gather& gather, StepBuilder& step);
void add_launches(const GatherElements& gather, StepBuilder& step);
void add_launches(const MoveSlices& move, StepBuilder& step);
void add_launches(const UpdateRows& update, StepBuilder& step);
void add_launches(const UpdateBlock& update, StepBuilder& step);
void add_launches(const Pad& pad, StepBuilder& step);
void add_launches(const MirrorPad& pad, StepBuilder& step);
void add_launches(const Concatenate& concatenate, StepBuilder& step);

void add_launches(const Map& map, StepBuilder& step);
void add_launches(const Combine& combine, StepBuilder& step);
void add_launches(const CombineWhole& combine, StepBuilder& step);
void add_launches(const Power& power, StepBuilder& step);
void add_launches(const Convert& convert, StepBuilder& step);
void add_launches(const Compare& compare, StepBuilder& step);
void add_launches(const Select& select, StepBuilder& step);
void add_launches(const Reduce& reduce, StepBuilder& step);
void add_launches(const TopK& top, StepBuilder& step);
void add_launches(const Softmax& softmax, StepBuilder& step);
void add_launches(const Normalize& normalize, StepBuilder& step);

void add_launches(const Linear& linear, StepBuilder& step);
void add_launches(const MatrixProduct& product, StepBuilder& step);
void add_launches(const IntegerMatrixProduct& product, StepBuilder& step);
void add_launches(const Attention& attention, StepBuilder& step);
void add_launches(const Rotate& rotate, StepBuilder& step);
void add_launches(const Convolve& convolve, StepBuilder& step);
void add_launches(const ConvolveTransposed& convolve, StepBuilder& step);
void add_launches(const Pool& pool, StepBuilder& step);
void add_launches(const Bilinear& bilinear, StepBuilder& step);

void add_launches(const Recur& recur, StepBuilder& step);
void add_launches(const RecurInGeneral& recur, StepBuilder& step);
void add_launches(const FilterInTime& filter, StepBuilder& step);
void add_launches(const Branch& branch, StepBuilder& step);
void add_launches(const Loop& loop, StepBuilder& step);

void add_launches(const IntegerConvolve& convolve, StepBuilder& step);
void add_launches(const IntegerCombine& combine, StepBuilder& step);
void add_launches(const IntegerPool& pool, StepBuilder& step);
void add_launches(const IntegerSum& sum, StepBuilder& step);
void add_launches(const IntegerSoftmax& softmax, StepBuilder& step);
void add_launches(const Quantize& quantize, StepBuilder& step);
void add_launches(const Requantize& requantize, StepBuilder& step);
void add_launches(const LookUp& look_up, StepBuilder& step);

}  // namespace circlet::plan
