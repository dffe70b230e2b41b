#pragma once

#include <optional>
#include <set>

#include "verify/bounds/bounds.h"
#include "verify/probe/index_ranges.h"
#include "verify/random.h"

namespace circlet::verify {

// One kind of values for a trial.
struct Pattern {
  enum class Reals {
    Dense,  // normal, times `scale` plus `shift`, in units of the typical size
    Rows,   // the same, with some rows zero, equal, shifted, scaled or one-hot
    Ties,   // quarters, and the segment's constants
    Sweep,  // every magnitude, and both sides of every constant
    Ends,   // each element as far as it can go, to the side of `shift`
  };
  enum class Integers { Near, Sweep, Every };

  Reals reals = Reals::Dense;
  double scale = 1, shift = 0;
  Integers integers = Integers::Near;
  std::size_t round = 0;  // a sweep that does not fit one tensor takes several
};

// A tensor into which values are injected.
struct Slot {
  TensorType type;
  double typical = 1;
  Tensor natural;                // what the probe put there, if it is still held
  IndexRange domain;             // of an integer: where the source has a result
  std::int64_t listed = 0;       // Every goes through the domain from minus this to this
  std::optional<Bounds> bounds;  // where they were needed
  bool is_sorted = false;
};

// Draws the values of one slot.
class Draws {
 public:
  Draws(Slot slot, const std::set<double>& constants, std::uint64_t seed);

  const Slot& slot() const { return slot_; }
  // How many rounds it takes to put each value of a sweep, or each listed integer, into `places` elements.
  std::size_t sweep_rounds(std::int64_t places = 1) const;
  std::size_t listing_rounds() const;

  // Some elements of a sweep repeat those of `other`, so that two operands meet as equals.
  Tensor draw(const Pattern& pattern, std::size_t trial, const Tensor& other);

 private:
  void list_reals();
  void list_integers();
  void fill_reals(const Pattern& pattern, std::span<double> elements);
  void mark_rows(std::span<double> elements, double size);
  void fill_integers(const Pattern& pattern, std::span<std::int64_t> elements);
  void fill_truths(const Pattern& pattern, std::size_t trial, std::span<std::int64_t> elements);
  double within_bounds(const Pattern& pattern, double element, std::int64_t position);

  Slot slot_;
  Random random_;
  std::vector<double> constants_, points_;
  std::vector<std::int64_t> listing_;
};

}  // namespace circlet::verify
