#include "verify/campaign.h"

#include <algorithm>

#include "verify/probe/generator.h"

namespace circlet::verify {
namespace {

// A buffer that is updated wrongly may show only once it has been read again, and then updated again.
constexpr std::size_t kCallsWithState = 3;

class Campaign {
 public:
  Campaign(Verification& verification, const Boundary& boundary, const Settings& settings, Report& report)
      : verification_(verification),
        boundary_(boundary),
        settings_(settings),
        report_(report),
        model_(verification.source().model()) {}

  void run_given() {
    std::size_t count = 0;
    GivenInputs last;
    reset_state();
    settings_.given([&](const GivenInputs& given) {
      announce(given.name, count++, 0);
      note(given.name, "given by the user", true, call(given.name, true, given.tensors), {});
      if (boundary_.carries_state()) last = given;
    });
    require(count > 0, "there are no inputs to verify with");
    for (; boundary_.carries_state() && count < kCallsWithState; ++count) {
      const std::string name = fmt::format("{}, call {}", last.name, count + 1);
      try {
        note(name, "the same inputs again, on the updated state", true, call(name, true, last.tensors), {});
      } catch (const SourceFailure& failure) {
        return note(name, "the same inputs again, on the updated state", true, false, failure.cause());
      }
    }
  }

  void run_generated() {
    std::vector<Shape> allowed;
    for (std::size_t i = 0; i < model_.user_input_count(); ++i)
      allowed.push_back(model_.entry().value(model_.entry().inputs[i]).type.shape);
    if (settings_.boundary.fixed_batch) allowed = boundary_.common_input_shapes();
    const Generator generator(verification_.source(),
                              choose_sizes(model_, allowed, telling_sizes(verification_.graphs())), settings_);
    // The first probe pairs the tensors, and samples are often all zeros or ones, so one of ours goes before them.
    const Recipe& normal = recipes().front();
    warm_up(generator);
    run_recipe(generator, normal, 0);
    run_samples(allowed);
    for (std::size_t size = 1; size < generator.size_count(); ++size) run_recipe(generator, normal, size);
    for (const Recipe& recipe : recipes().subspan(1)) {
      if (is_useful(recipe)) run_recipe(generator, recipe, 0);
    }
    std::stable_partition(report_.probes.begin(), report_.probes.end(),
                          [](const ProbeSummary& probe) { return probe.given; });
    const auto was_run = [](const ProbeSummary& probe) { return probe.outcome != "dropped"; };
    if (last_failure_ && std::none_of(report_.probes.begin(), report_.probes.end(), was_run))
      throw Error(*last_failure_);
  }

 private:
  bool is_useful(const Recipe& recipe) const {
    if (model_.user_input_count() == 0) return false;
    const auto was_run = [](const ProbeSummary& probe) { return probe.outcome != "dropped" && !probe.given; };
    const bool lacks_values =
        verification_.saw_nans() || std::none_of(report_.probes.begin(), report_.probes.end(), was_run);
    return verification_.wants_every_probe() || (recipe.use == Recipe::Use::AfterNans && lacks_values);
  }

  // A state that is all zeros makes tensors look alike, so they are paired on the second call.
  void warm_up(const Generator& generator) {
    reset_state();
    if (!boundary_.carries_state()) return;
    try {
      std::vector<Tensor> inputs = generator.make(recipes().front(), 0, kCallsWithState, 0);
      inputs.insert(inputs.end(), state_.begin(), state_.end());
      carry_state(run_source(verification_.source(), {.inputs = std::move(inputs)}));
    } catch (const SourceFailure&) {
      // The probes will say so.
    }
  }

  void run_samples(const std::vector<Shape>& allowed) {
    const std::vector<Tensor>& samples = model_.sample_inputs;
    if (samples.empty()) return;
    const char* description = "the archive's own";
    for (std::size_t i = 0; i < samples.size(); ++i) {
      if (TensorType{samples[i].dtype(), allowed[i]}.admits(samples[i].type())) continue;
      return note("samples", description, true, false, "their sizes are not the ones that the candidate fixes");
    }
    announce("samples", report_.probes.size(), 0);
    run_calls("samples", description, true, 1, [&](std::size_t, int) { return samples; });
  }

  void run_recipe(const Generator& generator, const Recipe& recipe, std::size_t size) {
    const std::size_t ordinal = report_.probes.size();
    announce(recipe.name, ordinal, 0);
    run_calls(size == 0 ? recipe.name : fmt::format("sizes_{}", size), recipe.description, false, Generator::kAttempts,
              [&](std::size_t step, int attempt) { return generator.make(recipe, ordinal, step, attempt, size); });
  }

  template <typename Make>
  void run_calls(const std::string& name, std::string description, bool given, int attempts, Make make) {
    const std::size_t wanted = boundary_.carries_state() && verification_.is_small() ? kCallsWithState : 1;
    bool failed = false;
    std::size_t calls = 0;
    std::string sizes;
    for (int attempt = 0; attempt < attempts && calls < wanted;) {
      try {
        const std::vector<Tensor> inputs = make(calls, attempt);
        failed = call(calls == 0 ? name : fmt::format("{}, call {}", name, calls + 1), given, inputs) || failed;
        sizes = dynamic_sizes(inputs);
        ++calls;
      } catch (const SourceFailure& failure) {
        last_failure_ = failure;
        ++attempt;
        if (calls == 0) reset_state();
      }
    }
    reset_state();
    if (calls > 1) description += fmt::format(", over {} calls", calls);
    note(name, description + sizes, given, failed,
         calls == 0 && last_failure_ ? "the source fails: " + last_failure_->cause() : "");
  }

  std::string dynamic_sizes(const std::vector<Tensor>& inputs) const {
    std::string text;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Value& input = model_.entry().value(model_.entry().inputs[i]);
      if (!is_static(input.type.shape)) text += fmt::format("; {} is {}", input.name, shape_text(inputs[i].shape()));
    }
    return text;
  }

  // Returns whether a check failed. The state that the source leaves is what both graphs start the next call from.
  bool call(const std::string& name, bool given, std::vector<Tensor> inputs) {
    inputs.insert(inputs.end(), state_.begin(), state_.end());
    const Verification::Outcome outcome =
        verification_.check({name, "", given, std::move(inputs), given ? Nans::MustMatch : Nans::Unchecked});
    if (boundary_.carries_state()) carry_state(outcome.source_outputs);
    return outcome.failed;
  }

  void carry_state(const std::vector<Tensor>& outputs) {
    for (const State& state : model_.states) {
      if (!state.initial.defined() || !outputs[state.output].defined()) continue;
      const ValueId id = model_.entry().inputs[state.input];
      state_[state.input - model_.user_input_count()] =
          verification_.source().stored(id, outputs[state.output]).narrowed();
    }
  }

  void reset_state() {
    state_.resize(model_.entry().inputs.size() - model_.user_input_count());
    for (const State& state : model_.states) {
      if (state.initial.defined()) state_[state.input - model_.user_input_count()] = state.initial;
    }
  }

  void note(const std::string& name, const std::string& description, bool given, bool failed,
            const std::string& dropped) {
    report_.probes.push_back({name, description,
                              !dropped.empty() ? "dropped"
                              : failed         ? "failed"
                                               : "passed",
                              dropped, given});
  }

  void announce(const std::string& name, std::size_t done, std::size_t total) const {
    if (settings_.progress) settings_.progress("probe: " + name, done + 1, total);
  }

  Verification& verification_;
  const Boundary& boundary_;
  const Settings& settings_;
  Report& report_;
  const Model& model_;
  std::vector<Tensor> state_;
  std::optional<Error> last_failure_;
};

}  // namespace

void run_campaign(Verification& verification, const Boundary& boundary, const Settings& settings, Report& report) {
  Campaign campaign(verification, boundary, settings, report);
  if (settings.given) {
    campaign.run_given();
  } else {
    campaign.run_generated();
  }
  verification.conclude();
}

}  // namespace circlet::verify
