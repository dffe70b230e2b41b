#pragma once

#include <deque>

#include "verify/segments/draws.h"
#include "verify/segments/roots.h"
#include "verify/segments/segment_run.h"

namespace circlet::verify {

// The trials of one segment: values for its entries, of the kinds that its evidence calls for.
class Injection {
 public:
  // `run` has just run on `natural`. With `bounds`, every value lies within them and has the structure of a real one.
  Injection(const Segments& segments, const Holdings& natural, Site site, SegmentRun& run, BoundsFinder* bounds,
            std::uint64_t seed);

  const Roots& roots() const { return roots_; }
  std::size_t size() const { return patterns_.size(); }
  bool is_sweep(std::size_t trial) const { return patterns_[trial].reals == Pattern::Reals::Sweep; }
  // Whether the trials hold every value for which the source has a result, or every row of its tables.
  bool lists_every_value() const { return lists_every_value_; }

  // Whether every element goes through the same function of one real number.
  bool is_one_function() const;
  bool has_integers() const;

  // These throw SourceFailure. With `positive`, no integer is zero or negative, as for a divisor.
  Holdings trial(std::size_t trial, bool positive = false);
  // The probe's values, but for these elements of a pointwise segment's trial; nothing if it is not pointwise.
  std::optional<Holdings> only_at(const Holdings& trial, std::span<const std::int64_t> elements);

 private:
  Holdings computed_from(const std::vector<Tensor>& values);
  IndexRange domain_of(std::size_t root, const std::vector<Slot>& slots);
  void plan();

  const Segments& segments_;
  const Holdings& natural_;
  Site site_;
  SegmentRun& run_;
  std::int64_t work_;
  Roots roots_;
  std::deque<SegmentRun> computers_;  // one for each computed root
  std::vector<Draws> draws_;          // one for each free root
  std::vector<Pattern> patterns_;
  bool lists_every_value_ = false;
};

}  // namespace circlet::verify
