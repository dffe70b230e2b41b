#pragma once

#include <map>
#include <optional>

#include "verify/segments/segments.h"

namespace circlet::verify {

// What a site holds in one run.
struct Held {
  Tensor source;  // as reals; dropped after its last reader
  Shape shape;
  std::optional<Shape> candidate_shape;  // none if the candidate has no tensor that fits
  double typical = 1;

  // The candidate goes on from the source's values, unless one of these is set.
  Tensor candidate;  // in the source's layout
  Tensor noise;      // how far each of its elements may be off through rounding
  Tensor unfit;      // as the candidate holds it, where the source has no such tensor

  bool differs() const { return candidate.defined() || unfit.defined(); }
};

// The values at the sites. A trial lays its own over those of a probe.
class Holdings {
 public:
  explicit Holdings(const Holdings* below = nullptr) : below_(below) {}

  const Held& at(Site site) const {
    const auto found = held_.find(site);
    return found != held_.end() || below_ == nullptr ? held_.at(site) : below_->at(site);
  }
  bool has_own(Site site) const { return held_.contains(site); }
  void set(Site site, Held held) { held_.insert_or_assign(site, std::move(held)); }
  // Gives a site other elements, the same for both graphs.
  void replace(Site site, Tensor source) {
    const Held& old = at(site);
    set(site, {.source = std::move(source),
               .shape = old.shape,
               .candidate_shape = old.candidate_shape,
               .typical = old.typical});
  }

  // Frees the tensors that no segment after this one reads.
  void release_after(const Segments& segments, Site site) {
    std::set<Site> read = segments[site].entries();
    read.insert(site);
    for (const Site one : read) {
      const std::set<Site>& readers = segments.readers(one);
      const bool is_needed = segments.is_input(one) || (!readers.empty() && *readers.rbegin() > site);
      if (!is_needed && held_.contains(one)) replace(one, Tensor());
    }
  }

 private:
  const Holdings* below_;
  std::map<Site, Held> held_;
};

}  // namespace circlet::verify
