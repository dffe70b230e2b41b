#pragma once

#include "verify/compare/allowance.h"
#include "verify/part.h"
#include "verify/segments/holdings.h"

namespace circlet::verify {

// Where the values at a segment's entries come from.
enum class Values {
  Given,     // the archive's or the user's inputs
  Probed,    // inputs of our own
  Injected,  // put straight into the segment
};

// Both sides of a segment on the same values.
struct Outcome {
  Tensor expected;
  Tensor made;    // by the candidate; undefined if it failed, or could not run for an earlier fault
  Tensor actual;  // the same in the source's layout, if it fits
  std::string trouble;
  std::optional<std::size_t> failed_node;  // of the candidate
  Judgement judgement;

  bool differs() const { return !trouble.empty() || judgement.differs(); }
  // Whether each wrong element is off by less than float32 resolves in a tensor of this size.
  bool is_negligible(double typical) const;
};

// One segment, ready to run.
class SegmentRun {
 public:
  SegmentRun(const Segments& segments, Site site);

  // These throw SourceFailure.
  Tensor run_source(const Holdings& holdings, Values values);
  Outcome compare(const Holdings& holdings, Values values);
  // The candidate in its declared types, against the source in float64 and all that rounding does to it.
  Outcome compare_precision(const Holdings& holdings);

  Tensor run_candidate(const Holdings& holdings, Values values);  // in the source's layout; undefined if none fits
  const Part& source() const { return source_; }
  const Part& candidate() const { return candidate_.value(); }  // once it has run
  std::int64_t work() const { return source_.work(); }

  std::vector<Tensor> source_entries(const Holdings& holdings) const;
  std::vector<Tensor> candidate_entries(const Holdings& holdings, Jitter* jitter = nullptr) const;

 private:
  Tensor in_source_layout(const std::vector<Tensor>& results, const Shape& shape) const;
  Standard standard(Values values) const;
  std::pair<Tensor, Tensor> comparable(const Outcome& outcome, Values values) const;
  std::vector<Rerun> rerun(const Holdings& holdings, Values values, const Outcome& outcome, std::uint64_t round);

  const Segments& segments_;
  const Graphs& graphs_;
  Site site_;
  const Segment& segment_;
  const Pair& pair_;
  Part source_;
  std::optional<Part> candidate_;
};

// The nearest values that both graphs can hold at a pair.
Tensor held_by_both(const Graphs& graphs, const Pair& pair, Tensor real);

}  // namespace circlet::verify
