#pragma once

#include <cstdint>
#include <limits>

namespace circlet {

struct Node;

// What an operator does to floating values, which tells `verify` how much noise it adds.
enum class Numerics : std::uint8_t {
  Moves,            // copies or rearranges elements: reshape, gather, pad, concatenate
  Exact,            // computes without rounding: negate, maximum, where, integer and logical operators
  Rounds,           // rounds once or a few times for each element
  Sums,             // adds up many terms; the kernel says how many through Call::note_terms
  Steps,            // jumps where an operand crosses a threshold: comparisons, floor, argmax, narrowing casts
  RoundsThenSteps,  // rounds and then jumps: floor division, remainder, quantization
};

// What kind of function an operator is. It decides which values `verify` injects, and how it bounds the results. Each
// form is a promise, so an operator that fits none exactly is Other, or Elementwise.
enum class Form : std::uint8_t {
  Other,
  ReadsShape,  // looks at no element of its first operand: sizes, zeros_like
  Moves,       // each element of a result is one of an operand's, or a constant

  // Each element of the result comes from the same place in every operand, after broadcasting.
  Elementwise,
  Monotone,  // only rises or only falls with each operand, on either side of Traits::turn
  Additive,  // monotone: a sum or difference of its operands
  Power,     // monotone on either side of zero: a product of powers of its operands, as in x * y, x / y, rsqrt(x)
  Clamps,    // monotone: the larger or smaller of its operands and constants
  Casts,     // the same number in another type, where that type holds it
  Wraps,     // the remainder of its first operand by its second

  Scales,      // a factor and an offset for each channel of its first operand
  Linear,      // adds up its first operand's elements with fixed shares that are not negative: pools, resizes, cumsum
  Totals,      // linear: the sum or mean along some axes
  Multiplies,  // adds up products of two operands, and perhaps a third as a bias: matrix products, convolutions

  Picks,       // its first result is among its first operand's elements, and rises with them: amax, sort, max pools
  Locates,     // gives positions in its first operand: argmax, argsort
  Softmax,     // shares that add up to one
  Normalizes,  // divides groups of its first operand by their size; its other operands are a gain and an offset
  Attends,     // averages the rows of its third operand

  Branches,  // runs one of two subgraphs
  Loops,     // runs a subgraph while another says so
};

constexpr bool is_elementwise(Form form) { return form >= Form::Elementwise && form <= Form::Wraps; }

// What an operator's definition leaves to the implementation.
enum class Open : std::uint8_t {
  Nothing,
  TieOrder,         // which of equal elements comes first
  RepeatedIndices,  // which of several writes to one place stays
};

// What the rest of Circlet may know about an operator, in any dialect. It stands on the operator's row.
struct Traits {
  // NOLINTNEXTLINE(google-explicit-constructor): most rows give their numerics alone.
  constexpr Traits(Numerics how = Numerics::Rounds) : Traits(how, how == Numerics::Moves ? Form::Moves : Form::Other) {}
  constexpr Traits(Numerics how, Form kind) : numerics(how), form(kind) {}

  constexpr Traits within(double low, double high) const {
    Traits changed = *this;
    changed.lowest = low;
    changed.highest = high;
    return changed;
  }
  constexpr Traits turning_at(double point) const {
    Traits changed = *this;
    changed.turn = point;
    return changed;
  }
  constexpr Traits leaving(Open what) const {
    Traits changed = *this;
    changed.open = what;
    return changed;
  }
  constexpr Traits only_if(bool (*condition)(const Node&)) const {
    Traits changed = *this;
    changed.has_form = condition;
    return changed;
  }

  constexpr Form form_of(const Node& node) const { return has_form == nullptr || has_form(node) ? form : Form::Other; }

  Numerics numerics;
  Form form;
  Open open = Open::Nothing;
  double turn = 0;
  // The range of the first result, whatever the operands.
  double lowest = -std::numeric_limits<double>::infinity(), highest = std::numeric_limits<double>::infinity();
  // How far the runtimes' own float32 formula is off beyond its roundings, in roundings of the first operand.
  double cancellation = 0;
  // Each row of the places at which it samples starts with the number of an image, which nothing rounds.
  bool numbers_its_places = false;
  bool (*has_form)(const Node&) = nullptr;  // where the form holds only for some arguments
};

}  // namespace circlet
