#include "verify/segments/blame.h"

#include <algorithm>

#include "verify/match/fingerprint.h"

namespace circlet::verify {
namespace {

// Past this size a segment is no fusion, but everything after a fault from which the graphs never recover.
constexpr std::size_t kLargestFusion = 12;
constexpr std::size_t kMostTries = 200;

// The constant that a value is, or is a rearrangement or a cast of.
Tensor constant_behind(const Side& side, ValueId id) {
  while (id != kNoValue && !side.flow().varies(id)) {
    const std::optional<std::size_t> maker = side.flow().producer(id);
    if (!maker) return side.graph().value(id).constant;
    const bool keeps = side.only_moves(*maker) || side.form(*maker) == Form::Casts;
    id = keeps && !side.node(*maker).inputs.empty() ? side.node(*maker).inputs[0] : kNoValue;
  }
  return {};
}

Moments moments_of(const Tensor& constant) { return Moments::of(constant.cast(DType::Float64).values<double>()); }

// The elements of the node's real constants: those that the candidate has too, and the others.
std::pair<std::int64_t, std::int64_t> count_constants(const Segments& segments, Site site, std::size_t position) {
  const Side &source = segments.graphs().source, &candidate = segments.graphs().candidate;
  const double near = candidate.original() != nullptr ? 1e-3 : 1e-12;
  std::int64_t kept = 0, lost = 0;
  for (const ValueId id : source.node(position).inputs) {
    const Tensor constant = constant_behind(source, id);
    if (constant.size() == 0 || !is_floating(constant.dtype())) continue;
    const Moments own = moments_of(constant);
    bool is_kept = false;
    for (const std::size_t node : segments[site].candidate.cut.nodes) {
      for (const ValueId other : candidate.node(node).inputs) {
        const Tensor& held = other != kNoValue ? candidate.graph().value(other).constant : Tensor();
        is_kept = is_kept || (held.size() == constant.size() && own.distance_to(moments_of(held)) <= near);
      }
    }
    (is_kept ? kept : lost) += constant.size();
  }
  return {kept, lost};
}

// Constants and options are what a converter most often gets wrong, unless the constants are plainly still there.
std::int64_t suspicion(const Segments& segments, Site site, std::size_t position) {
  const Side& source = segments.graphs().source;
  const auto [kept, lost] = count_constants(segments, site, position);
  if (lost > 0) return 8 + lost;
  if (source.only_moves(position)) return source.rearranges(position) ? 0 : 2;
  const Attributes& options = source.node(position).attributes;
  const auto is_real = [](const Attributes::Entry& entry) { return entry.second.is<double>(); };
  return kept > 1 ? 1 : 3 + std::min<std::int64_t>(4, std::count_if(options.begin(), options.end(), is_real));
}

std::vector<std::size_t> ranked(const Segments& segments, Site site, std::vector<std::size_t> nodes) {
  const Side& source = segments.graphs().source;
  const auto drop_unless_all = [&](auto is_innocent) {
    if (!std::all_of(nodes.begin(), nodes.end(), is_innocent)) std::erase_if(nodes, is_innocent);
  };
  drop_unless_all([&](std::size_t node) { return !source.varies(node); });
  drop_unless_all([&](std::size_t node) {
    return source.node(node).outputs.empty() || source.graph().value(source.node(node).outputs[0]).aten.is_number;
  });
  if (nodes.size() > kLargestFusion) return nodes;
  std::map<std::size_t, std::int64_t> ranks;
  for (const std::size_t node : nodes) ranks[node] = suspicion(segments, site, node);
  drop_unless_all([&](std::size_t node) {
    const Node& made = source.node(node);
    return source.rearranges(node) && made.aliases &&
           source.graph().value(made.outputs[0]).aten.strides ==
               row_major_strides(is_static(source.graph().value(made.outputs[0]).type.shape)
                                     ? source.graph().value(made.outputs[0]).type.shape
                                     : Shape());
  });
  std::stable_sort(nodes.begin(), nodes.end(), [&](std::size_t a, std::size_t b) { return ranks[a] > ranks[b]; });
  return nodes;
}

// The first values that a cut makes from its entries, but for its result.
std::vector<ValueId> inner_values(const Side& side, const Cut& cut, std::size_t most) {
  std::vector<ValueId> values;
  for (const std::size_t position : cut.nodes) {
    for (const ValueId id : side.node(position).outputs) {
      const bool is_plain =
          side.flow().varies(id) && !side.graph().value(id).aten.is_number && !side.flow().last_writer(id);
      if (is_plain && id != cut.results[0] && values.size() < most) values.push_back(id);
    }
  }
  return values;
}

double total_difference(const Tensor& expected, const Tensor& actual) {
  const Scale scale = scale_of(expected);
  return deviation(expected, actual, scale, Nans::Unchecked).squares;
}

// The first of the source's inner values that cures the candidate when put in the place of one of its own.
std::optional<ValueId> find_cure(const Segments& segments, Site site, const Holdings& trial, const Outcome& outcome) {
  const Graphs& graphs = segments.graphs();
  const Segment& segment = segments[site];
  Cut wanted = segment.source.cut, held = segment.candidate.cut;
  wanted.results = inner_values(graphs.source, wanted, kLargestFusion);
  held.results = inner_values(graphs.candidate, held, 4 * kLargestFusion);
  held.results.insert(held.results.end(), held.entries.begin(), held.entries.end());
  if (wanted.results.empty()) return std::nullopt;
  const SegmentRun run(segments, site);
  const std::vector<Tensor> entries = run.candidate_entries(trial);
  const std::vector<Tensor> right = Part(graphs.source, wanted).try_run(run.source_entries(trial));
  const std::vector<Tensor> own = Part(graphs.candidate, held).try_run(entries);
  Part candidate(graphs.candidate, segment.candidate.cut);
  const double before = total_difference(outcome.expected, outcome.actual);
  const auto cures = [&](ValueId id, const Tensor& value) {
    const std::map<ValueId, Tensor> substitute{{id, graphs.candidate.stored(id, value)}};
    std::vector<Tensor> changed = entries;
    for (std::size_t i = 0; i < entries.size(); ++i)
      changed[i] = held.entries[i] == id ? substitute.at(id) : entries[i];
    const std::vector<Tensor> made = candidate.try_run(changed, {.substitutes = &substitute});
    return !made.empty() && made[0].size() == outcome.expected.size() &&
           total_difference(outcome.expected, segments.pair(site).layout.to_source(made[0], outcome.expected.shape())) <
               before / 100;
  };
  std::size_t tries = 0;
  for (std::size_t i = 0; i < right.size(); ++i) {
    const bool is_arranged = graphs.source.arranged_from(wanted.results[i]) != wanted.results[i];
    for (std::size_t j = 0; j < own.size(); ++j) {
      if (own[j].size() != right[i].size() || is_floating(own[j].dtype()) != is_floating(right[i].dtype())) continue;
      for (const Layout& layout : Layout::all_of(right[i].shape())) {
        const bool fits = without_ones(layout.permuted(right[i].shape())) == without_ones(own[j].shape());
        if (!layout.keeps_order() && (!fits || (is_arranged && !layout.is_channels_last(right[i].shape())))) continue;
        if (++tries > kMostTries) return std::nullopt;
        if (cures(held.results[j], layout.to_candidate(right[i], own[j].shape()))) return wanted.results[i];
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::size_t> suspects(const Segments& segments, Site site) {
  return ranked(segments, site, segments[site].source.cut.nodes);
}

std::vector<std::size_t> suspects(const Segments& segments, Site site, const Holdings& trial, const Outcome& outcome) {
  const std::optional<ValueId> cure =
      outcome.actual.defined() ? find_cure(segments, site, trial, outcome) : std::nullopt;
  if (!cure) return suspects(segments, site);
  const Side& source = segments.graphs().source;
  const std::vector<ValueId>& entries = segments[site].source.cut.entries;
  const auto is_entry = [&](ValueId id) { return std::count(entries.begin(), entries.end(), id) > 0; };
  return ranked(segments, site,
                source.cutter().find({*cure}, source.flow().producer(*cure).value() + 1, is_entry).nodes);
}

std::vector<Origin> origins_of(const Side& source, const std::vector<std::size_t>& nodes, ValueId result) {
  if (nodes.empty()) return {source.origin_of_value(result)};
  std::vector<Origin> origins;
  const auto add = [&](const Origin& origin) {
    if (origins.size() < kMostBlamed && std::count(origins.begin(), origins.end(), origin) == 0)
      origins.push_back(origin);
  };
  for (const std::size_t node : nodes) add(source.origin(node));
  if (const OpenedModel::Home home = source.home(nodes.front()); home.is_inner)
    add(origin_of(source.opened()->file.entry().nodes[home.position]));
  return origins;
}

bool has_lost_constants(const Segments& segments, Site site, std::size_t node) {
  return count_constants(segments, site, node).second > 1;
}

std::vector<BlamedOperator> describe_operators(const Side& side, const std::vector<std::size_t>& nodes) {
  constexpr std::size_t kMostShown = 24;
  const Graph& graph = side.original() != nullptr ? *side.original() : side.graph();
  std::vector<BlamedOperator> operators;
  for (const std::size_t position : nodes) {
    const OpenedModel::Home home = side.home(position);
    if (operators.size() == kMostShown || (!operators.empty() && operators.back().position == home.position)) continue;
    const Node* in_file = side.opened() != nullptr ? &side.opened()->file.entry().nodes[home.position] : nullptr;
    const bool runs_subgraphs =
        in_file != nullptr && (home.is_inner || side.kernels().at(in_file->op).traits.form == Form::Branches);
    const Node& node = runs_subgraphs ? *in_file : graph.nodes[position - (home.is_activation ? 1 : 0)];
    operators.push_back({home.position, node.op, node.name, node.trace});
  }
  return operators;
}

}  // namespace circlet::verify
