#include "commands/verify_signatures.h"

#include <algorithm>
#include <map>
#include <set>

#include "commands/inputs.h"
#include "commands/signatures.h"
#include "commands/verify_settings.h"
#include "runtime/core/error.h"
#include "runtime/ir/target_check.h"
#include "verify/boundary.h"
#include "verify/port_names.h"
#include "verify/state_forms.h"

namespace circlet {
namespace {

using verify::Report;

struct Pair {
  ModelFile source, candidate;

  const std::string& name() const {
    return (source.model.signature.key.empty() ? candidate : source).model.signature.key;
  }
};

void add_fault(Report& report, verify::Check check, std::string message, std::string fix) {
  report.faults.push_back({.check = check, .message = std::move(message), .fix = std::move(fix), .on_samples = true});
}

std::multiset<std::string> boundary_names(const Model& model) {
  std::multiset<std::string> names{model.entry().name};
  for (const auto* ids : {&model.entry().inputs, &model.entry().outputs}) {
    for (const ValueId id : *ids) names.insert(model.entry().value(id).name);
  }
  return names;
}

// tflite2circle keeps the graph of each signature, and the names in it, but drops the signatures.
std::vector<Model> entry_points_like(const Model& model, const std::vector<Model>& keyed) {
  if (!model.signature.key.empty() || model.other_signatures.empty() || keyed.size() == 1) return entry_points(model);
  std::vector<Model> graphs = model.other_signatures, found;
  graphs.insert(graphs.begin(), entry_points(model).front());
  for (const Model& wanted : keyed) {
    if (graphs.empty()) break;
    auto same = std::find_if(graphs.begin(), graphs.end(),
                             [&](const Model& graph) { return boundary_names(graph) == boundary_names(wanted); });
    if (same == graphs.end()) same = graphs.begin();
    same->signature.key = wanted.signature.key;
    same->path = model.path;
    found.push_back(std::move(*same));
    graphs.erase(same);
  }
  return found;
}

// Two such files have only the order of their graphs left.
bool have_the_same_unnamed_graphs(const Model& source, const Model& candidate) {
  return source.signature.key.empty() && candidate.signature.key.empty() && !source.other_signatures.empty() &&
         source.other_signatures.size() == candidate.other_signatures.size();
}

std::vector<Model> numbered_entry_points(Model model) {
  model.signature.key = "0";
  for (std::size_t i = 0; i < model.other_signatures.size(); ++i)
    model.other_signatures[i].signature.key = std::to_string(i + 1);
  return entry_points(std::move(model));
}

void keep_only(const std::string& name, std::vector<Model>& sources, std::vector<Model>& candidates) {
  const auto is_other = [&](const Model& model) { return model.signature.key != name; };
  const auto has_it = [&](const std::vector<Model>& side) { return !std::all_of(side.begin(), side.end(), is_other); };
  if (!has_it(sources) && (sources.size() > 1 || !has_it(candidates))) {
    const std::vector<Model>& side = sources.size() > 1 || candidates[0].signature.key.empty() ? sources : candidates;
    Model whole = side.front();
    whole.other_signatures.assign(side.begin() + 1, side.end());
    chosen_signature(std::move(whole), name);  // throws, with the names that there are
  }
  for (std::vector<Model>* side : {&sources, &candidates}) {
    if (side->size() > 1) std::erase_if(*side, is_other);
  }
}

// A source without signatures stands against each of the candidate's.
std::vector<Pair> pair_up(const ModelFile& source, const ModelFile& candidate, const std::string& chosen,
                          Report& report) {
  std::vector<Model> sources = entry_points_like(source.model, entry_points(candidate.model));
  std::vector<Model> candidates = entry_points_like(candidate.model, sources);
  if (have_the_same_unnamed_graphs(source.model, candidate.model)) {
    sources = numbered_entry_points(source.model);
    candidates = numbered_entry_points(candidate.model);
  }
  if (!chosen.empty()) keep_only(chosen, sources, candidates);
  const bool are_single = sources.size() == 1 && candidates.size() == 1;
  constexpr const char* kAdvice = "To check one signature alone, name it with --signature.";
  std::vector<Pair> pairs;
  std::set<const Model*> taken;
  for (const Model& one : sources) {
    const std::size_t before = pairs.size();
    for (const Model& other : candidates) {
      const std::string &key = one.signature.key, &other_key = other.signature.key;
      if (!are_single && !key.empty() && key != other_key) continue;
      if (!key.empty() && !other_key.empty() && key != other_key)
        report.warn({"note", fmt::format("the signature '{}' is called '{}' in the candidate", key, other_key)});
      taken.insert(&other);
      Model first = verify::with_lost_state(one, other);
      pairs.push_back({{source.bytes, first}, {candidate.bytes, verify::with_lost_state(other, first)}});
    }
    if (pairs.size() > before) continue;
    const std::string& name = one.signature.key.empty() ? chosen : one.signature.key;
    add_fault(report, verify::Check::Boundary, fmt::format("the candidate lacks the signature '{}'", name), kAdvice);
  }
  for (const Model& other : candidates) {
    if (taken.contains(&other) || other.signature.key.empty()) continue;
    add_fault(report, verify::Check::Boundary,
              fmt::format("the candidate has a signature '{}', which the source lacks", other.signature.key), kAdvice);
  }
  return pairs;
}

// Keeps the entries that bear on one pair. One that bears on none stays for all, so that it is refused.
template <typename Entry, typename Bears>
void keep_those_for(const Pair& pair, const std::vector<Pair>& pairs, std::vector<Entry>& entries, Bears bears) {
  std::erase_if(entries, [&](const Entry& entry) {
    const auto on = [&](const Pair& each) { return bears(each.source.model, entry); };
    return !on(pair) && std::any_of(pairs.begin(), pairs.end(), on);
  });
}

VerifySettings settings_for(const Pair& pair, const std::vector<Pair>& pairs, VerifySettings settings) {
  const auto names_a_port = [](const Model& model, const std::string& entry) {
    const std::string name = entry.substr(0, entry.find('='));
    return verify::inputs_of(model).find(name) || verify::outputs_of(model).find(name);
  };
  for (std::vector<std::string>* entries : {&settings.ranges, &settings.renamed, &settings.kept_outputs})
    keep_those_for(pair, pairs, *entries, names_a_port);
  keep_those_for(pair, pairs, settings.inputs,
                 [](const Model& model, const std::string& path) { return !inputs_for(model, path).empty(); });
  for (std::string& path : settings.inputs) {
    if (const std::string own = inputs_for(pair.source.model, path); !own.empty()) path = own;
  }
  keep_those_for(pair, pairs, settings.input_arrays, [](const Model& model, const std::vector<NamedArray>& arrays) {
    try {
      std::vector<std::string> notes;
      bind_inputs(model, arrays, notes);
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::BadInput) throw;
      return false;
    }
  });
  if (settings.inputs.empty() && settings.input_arrays.empty()) settings.conversion.quantization.sequence = false;
  if (&pair != pairs.data()) settings.if_equivalent = {};
  return settings;
}

template <typename T>
void append(std::vector<T>& to, std::vector<T>& from) {
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
}

// `where` goes before each message: "in the signature 'decode', ".
void join(Report& whole, Report part, const std::string& where, const std::string& label) {
  for (std::vector<verify::Finding>* findings : {&part.faults, &part.waived}) {
    for (verify::Finding& finding : *findings) {
      finding.message.insert(0, where);
      if (!finding.probe.empty()) finding.probe.insert(0, label);
    }
  }
  for (verify::ProbeSummary& probe : part.probes) probe.name.insert(0, label);
  if (!whole.accuracy || (whole.equivalent() && !part.equivalent())) whole.accuracy = std::move(part.accuracy);
  if (part.device) {
    const std::size_t starts = part.device->starts + (whole.device ? whole.device->starts : 0);
    if (!whole.device || (whole.equivalent() && !part.equivalent())) whole.device = std::move(part.device);
    whole.device->starts = starts;
  }
  append(whole.faults, part.faults);
  append(whole.waived, part.waived);
  append(whole.probes, part.probes);
  append(whole.tensors, part.tensors);
  append(whole.segments, part.segments);
  for (verify::Warning& warning : part.warnings) {
    warning.message.insert(0, where);
    whole.warnings.push_back(std::move(warning));
  }
  for (const verify::CheckSummary& check : part.checks) whole.count(check.check, check.compared, check.times_noise);
  whole.single_call = whole.single_call || part.single_call;
}

// Signatures share the state of one name. The candidate's must be shared in the same way.
class SharedState {
 public:
  explicit SharedState(const Model& source) {
    for (const Model& entry_point : entry_points(source)) {
      for (const State& state : entry_point.states) users_[state.name] += state.initial.defined() ? 1 : 0;
    }
  }

  bool is_shared_by(const Model& source) const {
    return std::any_of(source.states.begin(), source.states.end(),
                       [&](const State& state) { return users_.contains(state.name) && users_.at(state.name) > 1; });
  }

  void check(const Pair& pair, const verify::Boundary& boundary, Report& report) {
    if (pair.source.model.signature.key.empty()) return;
    for (const State& other : pair.candidate.model.states) {
      for (const State& state : pair.source.model.states) {
        if (!other.initial.defined() || boundary.source_input(other.input) != state.input) continue;
        const bool is_split = partners_.try_emplace(state.name, other.name).first->second != other.name;
        const bool is_merged = sources_.try_emplace(other.name, state.name).first->second != state.name;
        if (!is_split && !is_merged) continue;
        add_fault(report, verify::Check::Boundary,
                  fmt::format("the signature '{}' keeps the state '{}' in '{}', so the candidate's signatures do not "
                              "share it as the source's do",
                              pair.name(), state.name, other.name),
                  "");
      }
    }
  }

 private:
  std::map<std::string, std::size_t> users_;
  std::map<std::string, std::string> partners_, sources_;
};

// Another signature may leave anything in the state, which this one's own calls never would.
Report verify_on_any_state(const Pair& pair, const verify::Boundary& boundary, VerifySettings settings,
                           const VerifyPair& verify_pair) {
  if (settings.nhwc_inputs || settings.nhwc_outputs) {
    throw Error(ErrorKind::Unsupported,
                "state that signatures share cannot be checked with --nhwc-inputs or --nhwc-outputs",
                "To check each signature's first call alone, add --single-call.");
  }
  auto [source, candidate] = verify::with_free_state(pair.source.model, pair.candidate.model, boundary);
  settings.renamed = settings.kept_outputs = settings.limits = {};
  settings.if_equivalent = {};
  settings.runner = settings.precision = {};
  Report report =
      verify_pair({pair.source.bytes, std::move(source)}, {pair.candidate.bytes, std::move(candidate)}, settings);
  report.warnings.clear();
  report.tensors.clear();
  report.segments.clear();
  return report;
}

}  // namespace

Report verify_signatures(const ModelFile& source, const ModelFile& candidate, const VerifySettings& settings,
                         const VerifyPair& verify_pair) {
  const verify::Settings parsed = parse_settings(settings);
  Report whole{.source = source.model.path, .candidate = candidate.model.path, .seed = parsed.seed};
  const std::vector<Pair> pairs = pair_up(source, candidate, settings.conversion.signature, whole);
  require(pairs.size() <= 1 || settings.outputs.empty(), "--outputs needs --signature, since there are several");
  if (parsed.target && candidate.model.dialect == Dialect::Circle) {
    std::set<std::string> reasons;
    for (const Pair& pair : pairs) reasons.merge(file_refusals(*parsed.target, pair.candidate.model));
    for (const std::string& reason : reasons) add_fault(whole, verify::Check::Target, reason, "");
  }
  const bool has_inputs = !settings.inputs.empty() || !settings.input_arrays.empty();
  SharedState shared(source.model);
  for (const Pair& pair : pairs) {
    VerifySettings own = pairs.size() == 1 ? settings : settings_for(pair, pairs, settings);
    if (!whole.equivalent()) own.reproducer.clear();
    Report part = verify_pair(pair.source, pair.candidate, own);
    const bool is_generated = own.inputs.empty() && own.input_arrays.empty();
    if (has_inputs && is_generated) part.warn({"note", "none of the given inputs fit, so generated ones were used"});
    if (part.equivalent() && !own.single_call && !pair.source.model.states.empty()) {
      Report ignored;
      const verify::Boundary boundary(pair.source.model, pair.candidate.model, parse_settings(own), ignored);
      shared.check(pair, boundary, part);
      if (is_generated && own.outputs.empty() && shared.is_shared_by(pair.source.model)) {
        join(part, verify_on_any_state(pair, boundary, own, verify_pair),
             "on a state that another signature may leave, ", "any_state/");
      }
    }
    if (pairs.size() == 1) {
      std::swap(whole, part);
      join(whole, std::move(part), "", "");
    } else {
      join(whole, std::move(part), fmt::format("in the signature '{}', ", pair.name()), pair.name() + "/");
    }
  }
  return whole;
}

}  // namespace circlet
