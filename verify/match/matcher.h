#pragma once

#include <map>
#include <vector>

#include "verify/match/fingerprint.h"
#include "verify/match/group.h"

namespace circlet::verify {

// Pairs the graphs' tensors by their values on one probe. Names play no part.
class Matcher {
 public:
  Matcher(const Graphs& graphs, const Probe& probe);  // runs the source; throws SourceFailure

  // Keeps the firm pairs, and gives each other tensor its nearest likeness, if it has one.
  void extend(Pairing& pairing);

  // Past a gross fault nothing looks alike. This tries giving the first tensors of the site's candidate group the
  // values of the first ones of its source group; where the graphs then agree again, it adds that pair and returns
  // true.
  bool split(Pairing& pairing, std::size_t site, bool site_is_far);

 private:
  struct Known {
    ValueId value;
    std::size_t node;
    bool rearranges;
    Fingerprint fingerprint;
  };
  // Positions in `known_`, of tensors with the same number of elements.
  struct Bucket {
    std::vector<std::size_t> in_order, by_magnitude;
  };
  struct Proposal {
    std::size_t known;
    ValueId candidate;
    Resemblance resemblance;
    double rank;  // lower is better
  };

  std::vector<std::size_t> neighbours(std::int64_t size, const Moments& moments, std::size_t cursor) const;
  std::vector<Proposal> propose(Pairing& pairing);
  void reject_harmful(Pairing& pairing, const Pass& pass) const;
  const std::vector<Layout>& layouts_of(const Known& known);
  std::optional<Resemblance> resemblance(const Known& known, const Tensor& candidate, double furthest);
  bool heals(Execution execution, const std::vector<const Known*>& witnesses, std::size_t& budget);
  std::vector<std::size_t> causal_bounds(const Pairing& pairing) const;
  // Adds a pair for the best proposal of each value, and returns those that are merely alike.
  std::set<std::pair<ValueId, ValueId>> assign(Pairing& pairing, const std::vector<Proposal>& proposals);
  void sort_pairs(Pairing& pairing) const;

  const Graphs& graphs_;
  const Probe& probe_;
  std::vector<Known> known_;  // in the source's order
  std::map<std::int64_t, Bucket> buckets_;
  std::map<std::pair<Shape, bool>, std::vector<Layout>> layouts_;
  std::set<std::pair<ValueId, ValueId>> fresh_;  // the pairs that were close on this probe
  double close_;                                 // the distance that rounding explains
};

}  // namespace circlet::verify
