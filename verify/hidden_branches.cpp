#include "verify/hidden_branches.h"

#include <algorithm>

#include "verify/campaign.h"

namespace circlet::verify {
namespace {

constexpr const char* kProbeName = "other_branches";

void absorb(Report found, Report& report) {
  report.probes.push_back({kProbeName, "every probe again, with the branches of cond and IF exchanged",
                           found.equivalent() ? "passed" : "failed"});
  for (const CheckSummary& check : found.checks) report.count(check.check, check.compared, check.times_noise);
  for (Finding& fault : found.faults) {
    fault.message = "in a branch that no probe takes, " + fault.message;
    fault.probe = kProbeName;
    fault.on_samples = false;
    report.faults.push_back(std::move(fault));
  }
  if (report.waived.empty()) report.waived = std::move(found.waived);
  report.reproducers = std::move(found.reproducers);
}

class Search {
 public:
  Search(const Subject& source, const Subject& candidate, Settings settings, GraphsRun& run, Report& report)
      : source_(source), candidate_(candidate), settings_(std::move(settings)), run_(run), report_(report) {
    // These hold for the models as they are.
    settings_.limits = {};
    settings_.device_outputs.reset();
  }

  // One depth at a time, since exchanging an outer node's branches would hide the nodes inside them.
  void explore(const Model& source, const Model& candidate) {
    std::set<std::size_t> depths;
    for (const UntakenBranch& branch : untaken_branches(source, run_.source)) depths.insert(branch.depth);
    for (const std::size_t depth : depths) {
      if (!report_.equivalent()) return;
      Model other_source = source, other_candidate = candidate;
      const std::size_t count = exchange_branches(other_source, untaken_branches(source, run_.source), depth);
      if (count == 0 || count != exchange_branches(other_candidate, untaken_branches(candidate, run_.candidate), depth))
        continue;
      if (runs_more(other_source, other_candidate)) explore(other_source, other_candidate);
    }
  }

 private:
  // Verifies the models, and returns whether that ran a graph which had not run before.
  bool runs_more(const Model& source, const Model& candidate) {
    const Subject one{source, source_.kernels, source_.planner},
        other{candidate, candidate_.kernels, candidate_.planner};
    Report found;
    const Boundary boundary(source, candidate, settings_, found);
    Verification verification(one, other, boundary, settings_, found);
    try {
      run_campaign(verification, boundary, settings_, found);
    } catch (const Error& error) {
      if (!is_models_failure(error)) throw;
      return false;  // the branch is undefined on the inputs that the other one takes
    }
    absorb(std::move(found), report_);
    const std::size_t before = run_.source.size();
    GraphsRun now = verification.graphs_run();
    run_.source.merge(now.source);
    run_.candidate.merge(now.candidate);
    return run_.source.size() > before;
  }

  const Subject &source_, &candidate_;
  Settings settings_;
  GraphsRun& run_;
  Report& report_;
};

void report_untaken(const Model& model, const std::set<std::size_t>& graphs_run, bool inputs_are_chosen,
                    Report& report) {
  for (const UntakenBranch& branch : untaken_branches(model, graphs_run)) {
    const Node& node = model.graphs[branch.graph].nodes[branch.node];
    const std::string cause = fmt::format("no probe ran the subgraph '{}'", model.graphs[branch.subgraph].name);
    if (report.equivalent() && !inputs_are_chosen) {
      throw Error(ErrorKind::BadInput, cause + ", so it was never compared", "Give inputs that run it with --inputs.")
          .at_node(node.name, node.op, node.source_line())
          .in_file(model.path);
    }
    report.warn({"unchecked", cause + "; give inputs that do with --inputs", node.origins});
  }
}

}  // namespace

void check_hidden_branches(const Subject& source, const Subject& candidate, const Settings& settings, GraphsRun run,
                           Report& report) {
  const bool inputs_are_chosen = settings.given || settings.boundary.fixed_batch || !settings.ranges.empty();
  if (!inputs_are_chosen) Search(source, candidate, settings, run, report).explore(source.model, candidate.model);
  report_untaken(source.model, run.source, inputs_are_chosen, report);
  report_untaken(candidate.model, run.candidate, inputs_are_chosen, report);
}

}  // namespace circlet::verify
