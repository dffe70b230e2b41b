#include "verify/device/runtime_check.h"

#include <algorithm>
#include <set>

#include "runtime/ir/circle_operator.h"
#include "verify/device/fairness.h"
#include "verify/device/search.h"
#include "verify/probe/probe.h"
#include "verify/quantized/calls.h"

namespace circlet::verify {
namespace {

constexpr std::size_t kMostBytesInAStart = std::size_t{128} << 20U;
constexpr std::size_t kMostPiecesInAStart = 1024;
constexpr std::size_t kMostFaultsOfAnOperator = 8;

constexpr const char* kFix = "The fault is the runtime's. --reproducer writes the files for a bug report.";

// A piece, and what the runtime made of it.
struct Outcome {
  Piece piece;
  DeviceAnswer answer;
  Agreement agreement;

  bool is_right() const { return answer.ran() && !agreement.wrong; }
};

bool is_huge(const Tensor& tensor) {
  constexpr double kHuge = 1e30;
  const Tensor plain = tensor.cast(DType::Float64);
  return std::ranges::any_of(plain.values<double>(), [](double element) { return std::abs(element) > kHuge; });
}

// What a sample's pieces have shown.
struct Findings {
  std::vector<Outcome> wrong, failed;
  std::map<std::string, std::size_t> wrong_nodes, left_out;  // by operator
  std::size_t right = 0;
  bool saw_nans = false;
};

class RuntimeCheck {
 public:
  RuntimeCheck(const Comparison& comparison, Report& report)
      : comparison_(comparison),
        settings_(comparison.settings),
        report_(report),
        jobs_(comparison.candidate, *settings_.parallel),
        bisection_([this](const DeviceJob& job) { return start(job); }),
        costs_(comparison) {}

  void run() {
    comparison_.for_each_sample([&](const Sample& sample) {
      check(sample);
      return !has_fault_;
    });
    require(starts_ > 0 || !report_.equivalent(), "--runner: there was no input on which the candidate has a result");
    if (starts_ == 0) return;
    Accuracy& accuracy = report_.device.emplace(DeviceSummary{starts_, costs_.accuracy()}).accuracy;
    for (const auto& [node, power] : errors_) {
      if (power.error == 0) continue;
      accuracy.layers.push_back(comparison_.layer(node));
      accuracy.layers.back().own_db = power.decibels();
    }
    for (const Miss& miss : has_fault_ ? std::vector<Miss>() : find_misses(accuracy.outputs, settings_.limits, false)) {
      report_.faults.push_back({.check = Check::Device,
                                .message = "on the runtime, " + miss.text(),
                                .source_nodes = {miss.output->source},
                                .on_samples = true});
    }
  }

 private:
  bool has_tolerance() const { return settings_.atol || settings_.rtol; }

  DeviceAnswer start(const DeviceJob& job) {
    if (settings_.progress) settings_.progress("starts of the runner", starts_ + 1, 0);
    ++starts_;
    DeviceAnswer answer = settings_.device->run(job);
    has_run_ = has_run_ || answer.ran();
    return answer;
  }

  Agreement judge(const Piece& piece, std::span<const Tensor> outputs) const {
    return judge_fairly(piece, outputs, comparison_.candidate.kernels, settings_);
  }

  Outcome try_piece(Piece piece, bool by_tolerance = false) {
    Outcome outcome{.piece = std::move(piece)};
    outcome.answer = start(outcome.piece.job);
    if (!outcome.answer.ran()) return outcome;
    outcome.agreement = by_tolerance ? judge_by_tolerance(outcome.piece, outcome.answer.outputs, settings_)
                                     : judge(outcome.piece, outcome.answer.outputs);
    return outcome;
  }

  void check(const Sample& sample) {
    const std::vector<State>& states = comparison_.candidate.model.states;
    const auto is_runtimes = [](const State& state) { return state.keeper != Keeper::Caller; };
    if (sample.follows && std::any_of(states.begin(), states.end(), is_runtimes))
      return report_.warn({"unchecked", "the runtime keeps this file's state, so it was run for one call at a time"});
    std::optional<Piece> all;
    try {
      all = jobs_.whole(sample.inputs);
    } catch (const Error& error) {
      if (!is_models_failure(error)) throw;
      return;  // the other checks have judged that
    }
    const Outcome whole = try_piece(std::move(*all), has_tolerance());
    report_.count(Check::Device, 1, whole.is_right() ? whole.agreement.times_noise : 0);
    if (whole.answer.ran() && sample.is_typical) costs_.add(sample, whole.answer.outputs);
    if (whole.agreement.flipped && sample.given && !whole.piece.job.model.entry().nodes.empty())
      report_.warn({"unstable", "some outputs of the runtime are far off, but its rounding explains that"});
    // A first state is mostly zeros, which hide faults, so the nodes are run alone once more on a later one.
    if (!examined_.insert(sample.follows).second && whole.is_right()) return;
    const Findings findings = examine_nodes(sample, whole);
    if (!report_nodes(findings, sample, whole) && !whole.is_right()) report_together(sample, whole, findings.saw_nans);
  }

  // So that a runner which never works is not taken for a runtime in which every kernel is broken.
  void require_life(const std::vector<Piece>& pieces, const DeviceAnswer& whole) {
    constexpr std::size_t kMostTries = 3;
    const bool hung = !has_run_ && start(empty_job()).hung;
    std::set<std::string> tried;
    for (const Piece& piece : pieces) {
      if (!has_run_ && !hung && tried.size() < kMostTries && tried.insert(piece.op()).second) start(piece.job);
    }
    if (has_run_) return;
    throw Error(ErrorKind::BadInput, "the runner runs nothing at all; on the candidate it " + whole.trouble,
                "It is called with MODEL INPUT_PREFIX OUTPUT_PREFIX, and must write the bare bytes of output N to "
                "OUTPUT_PREFIX with N appended.");
  }

  // Clamps and ties that a sample does not reach: larger values, or halves for an operator that steps.
  std::optional<Piece> harsher(const Piece& piece) const {
    constexpr double kLarger = 16;
    const Node& node = comparison_.graph().nodes[piece.node()];
    const Traits& traits = comparison_.candidate.kernels.at(node.op).traits;
    const bool steps = traits.numerics == Numerics::Steps;
    const bool is_curved = traits.form == Form::Softmax ||
                           (is_elementwise(traits.form) && traits.form != Form::Additive && traits.form != Form::Power);
    const auto is_real = [](const Tensor& tensor) { return is_floating(tensor.dtype()); };
    if (!(steps || is_curved || has_activation(node)) || std::ranges::none_of(piece.job.inputs, is_real))
      return std::nullopt;
    try {
      Piece other = jobs_.changed(piece, [&](double x) { return steps ? std::round(2 * x) / 2 : kLarger * x; });
      other.is_injected = true;
      if (std::ranges::none_of(other.job.expected, is_huge)) return other;
    } catch (const Error& error) {
      if (!is_models_failure(error)) throw;
    }
    return std::nullopt;
  }

  Findings examine_nodes(const Sample& sample, const Outcome& whole) {
    Findings findings;
    const Bisection::Events events{
        .ran = [&](const Piece& piece, std::span<const Tensor> outputs) { judge_node(piece, outputs, findings); },
        .failed =
            [&](const Piece& piece, const DeviceAnswer& answer) {
              findings.failed.push_back({piece, answer});
            },
        .left_out = [&](const Piece& piece) { findings.left_out[piece.op()] += piece.is_injected ? 0 : 1; }};
    const bool injects = !settings_.given && !has_tolerance() && whole.answer.ran();
    std::vector<Piece> pieces;
    std::size_t bytes = 0;
    const auto flush = [&] {
      require_life(pieces, whole.answer);
      bisection_.examine(pieces, events);
      pieces.clear();
      bytes = 0;
    };
    jobs_.for_each_node(sample.inputs, [&](Piece piece) {
      // What a kernel makes of a NaN is the runtime's own affair.
      if (holds_nan({.tensors = piece.job.inputs})) {
        findings.saw_nans = true;
        piece = jobs_.changed(piece, [](double x) { return std::isnan(x) ? 1 : x; });
      }
      std::optional<Piece> other = injects ? harsher(piece) : std::nullopt;
      bytes += piece.bytes() + (other ? other->bytes() : 0);
      pieces.push_back(std::move(piece));
      if (other) pieces.push_back(std::move(*other));
      if (bytes >= kMostBytesInAStart || pieces.size() >= kMostPiecesInAStart) flush();
    });
    flush();
    return findings;
  }

  void judge_node(const Piece& piece, std::span<const Tensor> outputs, Findings& findings) {
    const Graph& graph = piece.job.model.entry();
    for (std::size_t i = 0; i < outputs.size() && !piece.is_injected; ++i) {
      const Value& value = graph.value(graph.outputs[i]);
      errors_[piece.node()].add(reals_of(value, piece.job.expected[i]), reals_of(value, outputs[i]));
    }
    // One that computes a constant of this node may be at fault already.
    if (std::ranges::any_of(piece.cut.nodes, [&](std::size_t node) { return faulty_.contains(node); })) return;
    Agreement agreement = judge(piece, outputs);
    report_.count(Check::Device, 1, agreement.wrong ? 0 : agreement.times_noise);
    if (!agreement.wrong) {
      ++findings.right;
      return;
    }
    faulty_.insert(piece.node());
    if (++findings.wrong_nodes[piece.op()] <= kMostFaultsOfAnOperator)
      findings.wrong.push_back({piece, {{outputs.begin(), outputs.end()}}, std::move(agreement)});
  }

  // Returns whether some node accounts for what the whole did.
  bool report_nodes(const Findings& findings, const Sample& sample, const Outcome& whole) {
    std::vector<const Outcome*> faults;
    if (!has_tolerance() || !whole.is_right()) faults = confirmed(findings);
    if (faults.size() > 1 && findings.right == 0 && findings.wrong_nodes.size() > 2) {
      add_fault(*faults[0], {faults[0]->piece.node()}, sample, "the runner gives wrong values for every operator",
                "See that it reads and writes bare bytes, in the model's own types and order.");
      return true;
    }
    // A node that fails only alone has shown, within the whole, that it can be run.
    const bool failures_count = !whole.answer.ran() || (!whole.is_right() && faults.empty());
    for (const Outcome& failed : findings.failed) {
      if (failures_count && !failed.piece.is_injected) {
        if (faulty_.insert(failed.piece.node()).second) faults.push_back(&failed);
      } else {
        report_.warn({"unchecked",
                      fmt::format("{} was judged only within the whole file; on it alone the runner {}",
                                  failed.piece.op(), failed.answer.trouble),
                      comparison_.blame({failed.piece.node()})});
      }
    }
    std::ranges::stable_sort(faults, {}, [](const Outcome* fault) { return fault->piece.node(); });
    for (const Outcome* fault : faults) report_node(*fault, sample);
    for (const auto& [op, count] : findings.left_out) {
      if (count > 0) report_.warn({"unchecked", fmt::format("{} more nodes of {} were not run alone", count, op)});
    }
    for (const auto& [op, count] : findings.wrong_nodes) {
      if (count > kMostFaultsOfAnOperator && !faults.empty())
        report_.warn({"note", fmt::format("the runtime gets {} nodes of {} wrong; the first {} are listed", count, op,
                                          kMostFaultsOfAnOperator)});
    }
    // Waived nodes account for later samples too.
    const auto accounts = [&](const Outcome* fault) {
      return !fault->piece.is_injected && (whole.answer.ran() || !fault->answer.ran());
    };
    bool& is_accounted = whole.answer.ran() ? has_wrong_node_ : has_failing_node_;
    is_accounted = is_accounted || std::ranges::any_of(faults, accounts);
    return is_accounted;
  }

  // A file of many pieces is none that the user has, so an operator's first fault must show in a file of its own.
  std::vector<const Outcome*> confirmed(const Findings& findings) {
    constexpr std::size_t kEnough = 4;
    std::vector<const Outcome*> faults;
    std::set<std::string> operators;
    for (const Outcome& wrong : findings.wrong) {
      const bool needs_no_start = operators.size() >= kEnough || operators.contains(wrong.piece.op());
      if (!needs_no_start && try_piece(wrong.piece).is_right()) {
        faulty_.erase(wrong.piece.node());
        continue;
      }
      operators.insert(wrong.piece.op());
      faults.push_back(&wrong);
    }
    return faults;
  }

  void report_node(const Outcome& fault, const Sample& sample) {
    const Piece& piece = fault.piece;
    if (!fault.answer.ran()) {
      return add_fault(fault, {piece.node()}, sample,
                       fmt::format("on {} the runner {}", piece.op(), fault.answer.trouble), kFix);
    }
    add_fault(fault, {piece.node()}, sample, fmt::format("the runtime's {} gives wrong values", piece.op()),
              piece.is_injected ? std::string(kFix) + " With --inputs, only those count." : kFix);
  }

  // The whole is wrong although each node is right: a fusion, the plan of memory, or the file's own form.
  void report_together(const Sample& sample, const Outcome& whole, bool saw_nans) {
    if (whole.answer.ran() && saw_nans && !has_tolerance())
      return report_.warn(
          {"unstable", fmt::format("on the probe '{}' the runtime's outputs differ, but there are NaNs on "
                                   "the way, which runtimes treat in their own ways",
                                   sample.name)});
    if (has_tolerance() && whole.answer.ran() && !judge(whole.piece, whole.answer.outputs).wrong) {
      return add_fault(whole, suspects(whole), sample, "the runtime's rounding takes an output beyond the tolerance",
                       "");
    }
    std::optional<Outcome> smallest;
    shrink(whole.piece.cut.nodes, [&](const std::vector<std::size_t>& nodes) {
      Outcome outcome = try_piece(jobs_.part(nodes, sample.inputs));
      const bool shows = !outcome.is_right() && outcome.answer.ran() == whole.answer.ran();
      if (shows) smallest = std::move(outcome);
      return shows;
    });
    const Outcome& fault = smallest ? *smallest : whole;
    const std::size_t count = fault.piece.cut.nodes.size();
    const std::string subject = smallest ? fmt::format("{} operators together", count) : "the whole file";
    const std::string what =
        fault.answer.ran() ? "the runtime gives wrong values" : "the runner " + fault.answer.trouble;
    add_fault(fault, suspects(fault), sample, fmt::format("each operator is right alone, but on {} {}", subject, what),
              kFix);
  }

  // The maker of a wrong result, and then the others from the last, without which it does not show.
  std::vector<std::size_t> suspects(const Outcome& fault) const {
    const Cut& cut = fault.piece.cut;
    std::vector<std::size_t> nodes(cut.nodes.rbegin(), cut.nodes.rend());
    if (!fault.agreement.wrong) return nodes;
    const std::optional<std::size_t> maker = jobs_.flow().producer(cut.results[*fault.agreement.wrong]);
    std::stable_partition(nodes.begin(), nodes.end(), [&](std::size_t node) { return node == maker; });
    return nodes;
  }

  void add_fault(const Outcome& fault, const std::vector<std::size_t>& nodes, const Sample& sample, std::string message,
                 std::string fix) {
    Finding finding = comparison_.finding(Check::Device, nodes, sample);
    finding.message = std::move(message);
    finding.fix = std::move(fix);
    finding.worst = fault.agreement.worst;
    finding.picture = fault.agreement.picture;
    finding.times_noise = fault.agreement.times_noise;
    if (fault.piece.is_injected) {
      finding.probe = "injected";
      finding.reached = finding.on_samples = false;
    }
    if (settings_.wants_reproducer)
      finding.trial = std::make_shared<const DeviceTrial>(DeviceTrial{fault.piece.job, fault.answer});
    has_fault_ = has_fault_ || finding.waiver.empty();
    add_finding(std::move(finding), report_);
  }

  const Comparison& comparison_;
  const Settings& settings_;
  Report& report_;
  Jobs jobs_;
  Bisection bisection_;
  OutputCosts costs_;
  std::map<std::size_t, Power> errors_;  // by node
  std::set<std::size_t> faulty_;
  std::set<bool> examined_;  // whether on a later state
  std::size_t starts_ = 0;
  bool has_run_ = false, has_fault_ = false, has_wrong_node_ = false, has_failing_node_ = false;
};

}  // namespace

void check_on_runtime(const Comparison& comparison, Report& report) { RuntimeCheck(comparison, report).run(); }

}  // namespace circlet::verify
