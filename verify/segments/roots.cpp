#include "verify/segments/roots.h"

#include <algorithm>

namespace circlet::verify {
namespace {

constexpr int kFurthestBack = 12;  // segments

class RootFinder {
 public:
  RootFinder(const Segments& segments, const Holdings& holdings, Site site)
      : segments_(segments), source_(segments.graphs().source), holdings_(holdings), segment_(segments[site]) {
    for (const Site entry : segment_.source.data) add(entry, kSource);
    for (const Site entry : segment_.candidate.data) add(entry, kCandidate);
  }

  Roots find(Depth depth) {
    const auto must_be_computed = [&](const std::pair<const Site, unsigned>& root) {
      const Site site = root.first;
      if (segments_.is_input(site)) return false;
      return root.second != (kSource | kCandidate) ||
             (!is_condition(site) && follows_from_others(site, site, kFurthestBack)) ||
             (depth == Depth::Realistic && has_structure(site));
    };
    for (auto root = free_.rbegin();
         (root = std::find_if(free_.rbegin(), free_.rend(), must_be_computed)) != free_.rend();) {
      const auto [site, sides] = *root;
      free_.erase(site);
      computed_.insert(site);
      for (const Site entry : segments_[site].source.data) add(entry, sides);
    }
    Roots roots{.computed = {computed_.begin(), computed_.end()}};
    for (const auto& root : free_) roots.free.push_back(root.first);
    return roots;
  }

 private:
  static constexpr unsigned kSource = 1, kCandidate = 2;

  void add(Site site, unsigned sides) {
    const ValueId id = segments_.pair(site).source;
    if (id == kNoValue || computed_.contains(site)) return;
    const bool is_buffer = segments_.is_input(site) && site >= source_.model().user_input_count();
    if (is_buffer && !segments_.graphs().boundary.carries_state()) return;
    if (source_.holds_data(id)) {
      free_[site] |= sides;
    } else if (!holdings_.at(site).source.defined()) {
      // It follows from the sizes alone, and has been dropped since.
      computed_.insert(site);
      for (const Site entry : segments_[site].source.data) add(entry, sides);
    }
  }

  bool follows_from_others(Site site, Site asked, int budget) const {
    if (site != asked && (free_.contains(site) || computed_.contains(site))) return true;
    if (!source_.holds_data(segments_.pair(site).source)) return true;
    if (segments_.is_input(site) || budget <= 0 || !segments_[site].is_thin || free_.size() < 2) return false;
    const std::set<Site>& entries = segments_[site].source.data;
    return std::all_of(entries.begin(), entries.end(), [&](Site entry) {
      return follows_from_others(entry, asked, budget - static_cast<int>(entries.size()));
    });
  }

  // Both arms of a branch are checked, however rare the values that take one.
  bool is_condition(Site site) const {
    return std::any_of(segment_.source.cut.nodes.begin(), segment_.source.cut.nodes.end(), [&](std::size_t node) {
      return chooses_arm(source_.node(node)) && source_.node(node).inputs[0] == segments_.pair(site).source;
    });
  }

  DType dtype(Site site) const { return real_dtype(source_.graph().value(segments_.pair(site).source)); }

  template <typename Holds>
  bool any_node(Site site, Holds holds) const {
    const std::vector<std::size_t>& nodes = segments_[site].source.cut.nodes;
    return std::any_of(nodes.begin(), nodes.end(),
                       [&](std::size_t node) { return source_.reads_data(node) && holds(node); });
  }

  // Whether a site takes only separate values, by its type or by what it is made from.
  bool is_discrete(Site site, int budget) const {
    if (!is_floating(dtype(site)) || !source_.holds_data(segments_.pair(site).source)) return true;
    if (segments_.is_input(site) || budget <= 0 || !segments_[site].is_thin) return false;
    const auto steps = [&](std::size_t node) {
      const Form form = source_.form(node);
      return source_.numerics(node) >= Numerics::Steps && form != Form::Picks && form != Form::Wraps &&
             (form != Form::Casts || !is_floating(source_.graph().value(source_.node(node).outputs.at(0)).type.dtype));
    };
    const SideCut& part = segments_[site].source;
    std::set<ValueId> smooth;
    for (const Site entry : part.data) {
      if (!is_discrete(entry, budget - static_cast<int>(part.data.size()))) smooth.insert(segments_.pair(entry).source);
    }
    const auto is_smooth = [&](ValueId id) { return smooth.contains(id); };
    for (const std::size_t position : part.cut.nodes) {
      const std::vector<ValueId>& read = source_.flow().sources(position);
      if (source_.reads_data(position) && !steps(position) && std::any_of(read.begin(), read.end(), is_smooth))
        smooth.insert(source_.node(position).outputs.begin(), source_.node(position).outputs.end());
    }
    return !is_smooth(segments_.pair(site).source);
  }

  bool made_from_discrete(Site site, int budget) const {
    const std::set<Site>& entries = segments_[site].source.data;
    return std::all_of(entries.begin(), entries.end(),
                       [&](Site entry) { return is_discrete(entry, budget - static_cast<int>(entries.size())); });
  }

  bool has_structure(Site site) const {
    if (!segments_[site].is_thin || std::cmp_greater(computed_.size(), 4 * kFurthestBack)) return false;
    if (dtype(site) == DType::Bool) return made_from_discrete(site, kFurthestBack);
    if (!is_floating(dtype(site))) return false;
    if (is_discrete(site, kFurthestBack)) return true;
    const auto ties_elements = [&](std::size_t node) {
      return source_.form(node) == Form::Softmax || source_.form(node) == Form::Normalizes;
    };
    return segment_.evidence != Evidence::Swept &&
           (segments_[site].evidence == Evidence::Exact || any_node(site, ties_elements));
  }

  const Segments& segments_;
  const Side& source_;
  const Holdings& holdings_;
  const Segment& segment_;
  std::map<Site, unsigned> free_;  // each with the sides that depend on it
  std::set<Site> computed_;
};

}  // namespace

Roots find_roots(const Segments& segments, const Holdings& holdings, Site site, Depth depth) {
  return RootFinder(segments, holdings, site).find(depth);
}

}  // namespace circlet::verify
