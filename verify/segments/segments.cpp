#include "verify/segments/segments.h"

#include <algorithm>

#include "verify/segments/evidence.h"

namespace circlet::verify {
namespace {

// The values of a cut whose elements its results depend on.
std::set<ValueId> elements_read(const Side& side, const Cut& cut) {
  std::set<ValueId> read(cut.results.begin(), cut.results.end());
  for (auto position = cut.nodes.rbegin(); position != cut.nodes.rend(); ++position) {
    const Node& node = side.node(*position);
    const auto is_read = [&](ValueId id) { return read.contains(id); };
    if (node.writes.empty() && std::none_of(node.outputs.begin(), node.outputs.end(), is_read)) continue;
    for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
      if (side.reads_elements(*position, slot)) read.insert(node.inputs[slot]);
    }
  }
  return read;
}

}  // namespace

std::set<Site> Segment::entries() const {
  std::set<Site> all(source.entries.begin(), source.entries.end());
  all.insert(candidate.entries.begin(), candidate.entries.end());
  return all;
}

std::set<Site> Segment::data_entries() const {
  std::set<Site> all = source.data;
  all.insert(candidate.data.begin(), candidate.data.end());
  return all;
}

Segments::Segments(const Graphs& graphs, const Pairing& pairing) : graphs_(graphs) {
  for (const ValueId id : graphs.source.graph().inputs) sites_.push_back({.source = id});
  const std::vector<ValueId>& inputs = graphs.candidate.graph().inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Pair& pair = graphs.boundary.source_input(i) ? sites_[*graphs.boundary.source_input(i)] : sites_.emplace_back();
    pair.candidate = inputs[i];
    pair.layout = graphs.boundary.input_layout(i);
  }
  first_pair_ = sites_.size();
  first_output_ = first_pair_ + pairing.pairs.size();
  for (Pair& pair : graphs.sites(pairing)) sites_.push_back(std::move(pair));
  for (Site site = 0; site < first_output_; ++site) {
    source_sites_.emplace(sites_[site].source, site);
    candidate_sites_.emplace(sites_[site].candidate, site);
  }
  segments_.resize(size());
  readers_.resize(size());
  is_joined_.resize(size());
  for (Site site = first_pair_; site < size(); ++site) cut(site);
}

bool Segments::is_end(Site site) const {
  const OpenedModel* opened = graphs_.source.opened();
  return is_output(site) || (opened != nullptr && opened->loop_results.contains(sites_[site].source));
}

void Segments::cut(Site site) {
  const auto cut_side = [&](const Side& side, ValueId result, const std::map<ValueId, Site>& sites) {
    const auto is_entry = [&](ValueId id) {
      const auto found = sites.find(id);
      return found != sites.end() && found->second < site && !is_joined_[found->second];
    };
    const std::size_t read_after = is_output(site) ? SIZE_MAX : side.flow().producer(result).value() + 1;
    SideCut part{side.cutter().find({result}, read_after, is_entry)};
    const std::set<ValueId> read = elements_read(side, part.cut);
    for (const ValueId id : part.cut.entries) {
      part.entries.push_back(sites.at(id));
      if (read.contains(id)) part.data.insert(sites.at(id));
    }
    return part;
  };
  Segment& segment = segments_[site];
  for (const Site entry : segment.entries()) readers_[entry].erase(site);
  segment = {};
  if (is_joined_[site]) return;
  segment.source = cut_side(graphs_.source, sites_[site].source, source_sites_);
  segment.candidate = cut_side(graphs_.candidate, sites_[site].candidate, candidate_sites_);
  classify(graphs_, segment);
  for (const Site entry : segment.entries()) readers_[entry].insert(site);
}

std::set<Site> Segments::join(const std::set<Site>& sites) {
  std::set<Site> changed;
  for (const Site site : sites) {
    is_joined_[site] = true;
    changed.insert(readers_[site].begin(), readers_[site].end());
  }
  for (const Site site : sites) {
    changed.erase(site);
    cut(site);
  }
  for (const Site site : changed) cut(site);
  return changed;
}

Pairing Segments::pairing() const {
  Pairing left;
  for (Site site = first_pair_; site < first_output_; ++site) {
    if (!is_joined_[site]) left.pairs.push_back(sites_[site]);
  }
  return left;
}

}  // namespace circlet::verify
