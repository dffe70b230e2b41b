#pragma once

#include <map>
#include <set>

#include "verify/match/pairing.h"

namespace circlet::verify {

// A position among the places where the graphs meet: the inputs, then the pairs, then the outputs.
using Site = std::size_t;

// A cut of one side, and the sites at which it is entered.
struct SideCut {
  Cut cut;
  std::vector<Site> entries;  // as in the cut
  std::set<Site> data;        // those whose elements it reads, and not just their sizes
};

// What each graph does to make one site from earlier ones.
struct Segment {
  SideCut source, candidate;
  Evidence evidence = Evidence::Sampled;  // the best that its operators allow
  bool is_thin = true;                    // the source's part holds no product and reads no table
  bool is_pointwise = true;               // each element comes from the same place in the entries
  std::int64_t table_rows = 0;            // the longest axis of a constant from which data picks

  std::set<Site> entries() const;
  std::set<Site> data_entries() const;
};

// Both graphs, cut at their pairs. If every segment agrees on all that its entries can hold, the graphs agree.
class Segments {
 public:
  Segments(const Graphs& graphs, const Pairing& pairing);

  const Graphs& graphs() const { return graphs_; }
  std::size_t size() const { return sites_.size(); }
  const Pair& pair(Site site) const { return sites_[site]; }
  const Segment& operator[](Site site) const { return segments_[site]; }

  bool is_input(Site site) const { return site < first_pair_; }
  bool is_output(Site site) const { return site >= first_output_; }
  std::size_t output_of(Site site) const { return site - first_output_; }  // among the boundary's links
  // Whether a difference there counts as it is: at an output, or in the first turn of a loop.
  bool is_end(Site site) const;
  bool has_segment(Site site) const { return !is_input(site) && !is_joined_[site]; }
  const std::set<Site>& readers(Site site) const { return readers_[site]; }

  // Gives up these pairs, so that their segments become part of those that read them. Returns the latter.
  std::set<Site> join(const std::set<Site>& sites);
  Pairing pairing() const;  // what is left of it

 private:
  void cut(Site site);

  const Graphs& graphs_;
  std::vector<Pair> sites_;
  Site first_pair_ = 0, first_output_ = 0;
  std::map<ValueId, Site> source_sites_, candidate_sites_;
  std::vector<Segment> segments_;
  std::vector<std::set<Site>> readers_;
  std::vector<bool> is_joined_;
};

}  // namespace circlet::verify
