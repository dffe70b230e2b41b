// The candidate runs node by node, and each result is looked for among what the source can compute from the pairs so
// far. Equal tensors are paired at once. Behind a fault or a rounded weight nothing is equal, so a second, hopeful run
// goes on from the source's values wherever two tensors are alike, or merely stand in the same place. Such a hope
// becomes a pair when a later tensor is equal again, and is given up when the plain run does better.
#include "verify/match/matcher.h"

#include <algorithm>

#include "verify/match/source_prints.h"
#include "verify/random.h"

namespace circlet::verify {
namespace {

constexpr double kEqual = 1e-5;
constexpr double kAlike = 0.5;         // unrelated tensors lie at about 1.4, and rectified ones at about 1
constexpr std::size_t kMostHopes = 8;  // that one value may rest on

struct Link {
  enum class State { Hope, Firm, GivenUp };

  Pair pair;
  double distance = 0;
  State state = State::Hope;
  std::vector<std::size_t> rests_on;  // earlier hopes

  bool is_alike() const { return distance < kAlike; }
};

// Where a value of the candidate comes from: the latest link before it, and the products since.
struct Trail {
  std::optional<std::size_t> link;
  int products = 0;
  bool bends = false;  // something since is not affine
};

struct Course {
  Trail plain, hopeful;
  std::vector<std::size_t> hopes;  // in order; with none, both runs hold the same
};

struct Match {
  ValueId source = kNoValue;
  Resemblance resemblance;
};

void sort_by_candidate(const Side& candidate, Pairing& pairing) {
  std::stable_sort(pairing.pairs.begin(), pairing.pairs.end(), [&](const Pair& a, const Pair& b) {
    return candidate.flow().producer(a.candidate) < candidate.flow().producer(b.candidate);
  });
}

class Matcher {
 public:
  // With `equal`, the pairs of an earlier plain run, there is a hopeful run too.
  Matcher(const Graphs& graphs, const std::vector<Tensor>& inputs, SourcePrints& prints, const Pairing* equal)
      : source_(graphs.source),
        candidate_(graphs.candidate),
        prints_(prints),
        courses_(candidate_.graph().values.size()),
        plain_(candidate_, inputs, true) {
    if (equal != nullptr) hopeful_.emplace(candidate_, inputs, true);
    for (const Pair& pair : equal != nullptr ? equal->pairs : std::vector<Pair>()) has_equal_.insert(pair.source);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (const auto position = graphs.boundary.source_input(i))
        add({{source_.graph().inputs[*position], candidate_.graph().inputs[i], graphs.boundary.input_layout(i)},
             0,
             Link::State::Firm});
    }
    inputs_ = links_.size();
  }

  Pairing run() {
    while (!plain_.done()) step();
    Pairing pairing;
    for (const Link& link : std::span(links_).subspan(inputs_)) {
      if (link.state == Link::State::Firm || (link.state == Link::State::Hope && link.is_alike()))
        pairing.pairs.push_back(link.pair);
    }
    sort_by_candidate(candidate_, pairing);
    return pairing;
  }

  // Whether the plain run has left no doubt: the outputs are equal, and no tensor was only nearly so.
  bool is_settled(const Boundary& boundary) {
    const std::vector<Tensor> outputs = candidate_.finish(plain_.execution());
    const auto is_equal = [&](const OutputLink& link) {
      const Sought sought(outputs[link.candidate]);
      const Tensor& expected = prints_.outputs()[link.source];
      return expected.size() == sought.values.size() && link.layout.fits(expected.shape()) &&
             (expected.size() == 0 ||
              Fingerprint(expected).compare(sought.values.values<double>(), sought.moments, {link.layout}, kEqual));
    };
    return std::all_of(boundary.outputs().begin(), boundary.outputs().end(), is_equal) &&
           std::all_of(resembled_.begin(), resembled_.end(), [&](ValueId id) { return is_taken(id, true); });
  }

 private:
  void step() {
    const std::size_t position = plain_.advance();
    const Course course = course_into(position);
    if (hopeful_) hopeful_->advance(course.hopes.empty() ? &plain_ : nullptr);
    for (const ValueId id : candidate_.node(position).outputs) {
      courses_[index(id)] = course;
      if (!course.hopes.empty()) hoping_.push_back(id);
    }
    for (const ValueId id : candidate_.node(position).outputs) {
      if (!is_rearranged_link(id) && can_be_paired(candidate_, id) &&
          prints_.has_size(plain_.execution().value(id).size()))
        look_for(id);
    }
  }

  bool is_rearranged_link(ValueId id) const {
    for (auto maker = candidate_.flow().producer(id); maker && candidate_.rearranges(*maker);
         maker = candidate_.flow().producer(id)) {
      if (candidate_links_.contains(id = candidate_.node(*maker).inputs[0])) return true;
    }
    return false;
  }

  // Half precision is often a float32 operator and then a cast, and only that is equal to the source's result.
  bool awaits_rounding(ValueId id) const {
    const std::vector<std::size_t>& readers = candidate_.flow().readers(id);
    return prints_.has_halves() && readers.size() == 1 && candidate_.form(readers[0]) == Form::Casts &&
           !is_half(candidate_, id) && is_half(candidate_, candidate_.node(readers[0]).outputs.at(0));
  }

  // Whether a value of the source is in half precision, or is one such, widened.
  bool holds_halves(ValueId id) const {
    const std::optional<std::size_t> maker = source_.flow().producer(source_.arranged_from(id));
    return is_half(source_, id) ||
           (maker && source_.form(*maker) == Form::Casts && is_half(source_, source_.node(*maker).inputs.at(0)));
  }

  // An operator in half precision may round inside, on either side.
  bool differs_by_half_rounding(ValueId id, const Match& match) const {
    const Form form = candidate_.form(candidate_.flow().producer(id).value());
    const bool is_new = is_half(candidate_, id) ? form != Form::Moves : form != Form::Moves && form != Form::Casts;
    return is_new && is_half(source_, match.source) &&
           match.resemblance.distance <= 2 * unit_roundoff(source_.graph().value(match.source).type.dtype);
  }

  Course course_into(std::size_t position) {
    Course course;
    const bool has_data = candidate_.reads_data(position);
    const auto merge = [](Trail& into, const Trail& from) {
      into = {std::max(into.link, from.link), std::max(into.products, from.products), into.bends || from.bends};
    };
    for (const ValueId id : candidate_.flow().sources(position)) {
      if (has_data && !candidate_.holds_data(id)) continue;
      const Course& from = courses_[index(id)];
      merge(course.plain, from.plain);
      merge(course.hopeful, from.hopeful);
      course.hopes.insert(course.hopes.end(), from.hopes.begin(), from.hopes.end());
    }
    std::sort(course.hopes.begin(), course.hopes.end());
    course.hopes.erase(std::unique(course.hopes.begin(), course.hopes.end()), course.hopes.end());
    if (course.hopes.size() > kMostHopes) course.hopes.erase(course.hopes.begin(), course.hopes.end() - kMostHopes);
    const Form form = candidate_.form(position);
    const bool is_affine = form == Form::Moves || form == Form::Additive || form == Form::Scales ||
                           form == Form::Linear || form == Form::Totals || form == Form::Multiplies;
    for (Trail* trail : {&course.plain, &course.hopeful}) {
      trail->products += has_data && candidate_.is_heavy(position) ? 1 : 0;
      trail->bends = trail->bends || (has_data && !is_affine);
    }
    return course;
  }

  void look_for(ValueId id) {
    const Course course = courses_[index(id)];
    const Sought plain(plain_.read(id));
    if (plain.moments.is_uniform && plain.values.size() > 1) return;
    const std::optional<Sought> hopeful =
        course.hopes.empty() ? std::nullopt : std::optional(Sought(hopeful_->read(id)));
    const std::optional<Match> by_plain = best(id, plain, course.plain, course.hopes);
    const std::optional<Match> by_hope = hopeful ? best(id, *hopeful, course.hopeful, {}) : std::nullopt;
    const auto distance = [](const std::optional<Match>& match) {
      return match ? match->resemblance.distance : HUGE_VAL;
    };

    if (distance(by_plain) <= kEqual) {
      // Where both runs are equal, a likeness is a small fault that this node hides.
      const bool both = by_hope && distance(by_hope) <= kEqual && by_hope->source == by_plain->source;
      for (const std::size_t hope : course.hopes) settle(hope, both && links_[hope].is_alike());
      return add(id, *by_plain, Link::State::Firm);
    }
    if (distance(by_hope) <= kEqual) {
      for (const std::size_t hope : course.hopes) settle(hope, true);
      return add(id, *by_hope, Link::State::Firm);
    }
    if (extends_last_pair(id, plain) || awaits_rounding(id)) return;
    if (!hopeful_) {
      if (by_plain) resembled_.push_back(by_plain->source);
      return;
    }
    // The plain run may come nearer to what a hope has claimed: that was half of a decomposed operator.
    const auto claim = by_plain ? source_links_.find(by_plain->source) : source_links_.end();
    const bool is_claimed = claim != source_links_.end();
    const double to_beat = is_claimed                        ? links_[claim->second].distance
                           : by_hope || course.hopes.empty() ? 0.7 * distance(by_hope)
                                                             : links_[course.hopes.back()].distance;
    if (distance(by_plain) < to_beat) {
      if (!course.hopes.empty()) settle(is_claimed ? claim->second : course.hopes.back(), false);
      return add(id, *by_plain, Link::State::Hope);
    }
    if (const std::optional<Match> match = by_hope ? by_hope : guess(id, course.hopeful))
      add(id, *match, Link::State::Hope);
  }

  // Whether a link has the value, or the one that it is a rearrangement of. The hopes in `but` do not count.
  bool is_taken(ValueId id, bool follows_rearrangements, const std::vector<std::size_t>& but = {}) const {
    for (;;) {
      const auto found = source_links_.find(id);
      if (found != source_links_.end()) return std::find(but.begin(), but.end(), found->second) == but.end();
      const std::optional<std::size_t> maker = source_.flow().producer(id);
      if (!follows_rearrangements || !maker || !source_.rearranges(*maker)) return false;
      id = source_.node(*maker).inputs[0];
    }
  }

  // Whether the value, or one that it is made from, has an equal that the candidate has yet to compute.
  bool awaits_equal(ValueId id) const {
    constexpr std::size_t kMostSeen = 64;
    std::set<ValueId> seen;
    for (std::vector<ValueId> open = {id}; !open.empty() && !has_equal_.empty() && seen.size() < kMostSeen;) {
      const ValueId next = open.back();
      open.pop_back();
      const std::optional<std::size_t> maker = source_.flow().producer(next);
      if (!maker || source_links_.contains(next) || !source_.holds_data(next) || !seen.insert(next).second) continue;
      if (has_equal_.contains(next)) return true;
      open.insert(open.end(), source_.flow().sources(*maker).begin(), source_.flow().sources(*maker).end());
    }
    return false;
  }

  // How near an affine result must come to this value. What goes into a curve often looks like what comes out, and
  // what goes into a second norm is all but equal to it. Clamps and steps do not count: a grid may do their work.
  double nearness_if_affine(ValueId id) const {
    const std::optional<std::size_t> maker = source_.flow().producer(source_.arranged_from(id));
    if (!maker || source_.numerics(*maker) >= Numerics::Steps) return kAlike;
    const Form form = source_.form(*maker);
    return form == Form::Normalizes ? 0 : form == Form::Monotone || form == Form::Elementwise ? kEqual : kAlike;
  }

  // Integers of a similar size look alike by chance.
  bool is_real(ValueId id) const { return is_floating(real_dtype(source_.graph().value(id))); }
  bool is_of_kind(ValueId of_source, ValueId of_candidate) const {
    return is_real(of_source) == is_floating(real_dtype(candidate_.graph().value(of_candidate)));
  }

  std::vector<Reachable> reachable(const Trail& trail, const std::vector<std::size_t>& but) const {
    if (!trail.link) return {};
    // A converter may merge products, but it makes none disappear.
    const int most = trail.products == 0 ? 0 : 2 * trail.products + 1;
    return frontier(source_, links_[*trail.link].pair.source, most,
                    [&](ValueId id) { return is_taken(id, false, but); });
  }

  std::optional<Match> best(ValueId id, const Sought& sought, const Trail& trail, const std::vector<std::size_t>& but) {
    constexpr std::int64_t kTelling = 8;  // fewer elements can be alike by chance
    const bool is_telling = sought.values.size() >= kTelling;
    const bool skips_halves = awaits_rounding(id);
    std::optional<Match> found;
    const auto try_all = [&](std::vector<Reachable> values, double furthest) {
      std::stable_partition(values.begin(), values.end(),
                            [&](const Reachable& one) { return is_of_kind(one.value, id); });
      for (const Reachable& one : values) {
        if (is_taken(one.value, true, but) || (skips_halves && holds_halves(one.value))) continue;
        const double own = std::min({furthest, awaits_equal(one.value) || !is_real(one.value) ? kEqual : kAlike,
                                     trail.bends ? kAlike : nearness_if_affine(one.value)});
        if (own == 0) continue;
        // A later value must do clearly better.
        const double limit =
            found ? std::min(own, found->resemblance.distance * (found->resemblance.distance <= kEqual ? 0.5 : 0.9))
                  : own;
        if (limit < 1e-13) return;
        if (const auto resemblance = prints_.compare(one.value, sought, limit)) found = {one.value, *resemblance};
      }
    };
    try_all(reachable(trail, but), is_telling ? kAlike : 0.05);
    if (found && differs_by_half_rounding(id, *found))
      found->resemblance.distance = std::min(found->resemblance.distance, kEqual);
    if (is_telling && (!found || found->resemblance.distance > kEqual)) try_all(prints_.nearest(sought), kEqual);
    return found;
  }

  // The source's next value of the same size that the same kind of operator makes.
  std::optional<Match> guess(ValueId id, const Trail& trail) {
    const std::size_t position = candidate_.flow().producer(id).value();
    const Tensor& made = plain_.execution().value(id);
    const auto kind = [](const Side& side, std::size_t node) {
      const Form form = side.form(node);
      return is_elementwise(form) && form != Form::Additive && form != Form::Power ? Form::Elementwise : form;
    };
    if (candidate_.rearranges(position)) return std::nullopt;
    for (const Reachable& one : reachable(trail, {})) {
      const Fingerprint* print = prints_.print(one.value);
      const std::size_t maker = source_.flow().producer(one.value).value();
      if (print == nullptr || awaits_equal(one.value) || element_count(print->shape()) != made.size() ||
          source_.rearranges(maker) || kind(source_, maker) != kind(candidate_, position) ||
          one.products != trail.products || !is_of_kind(one.value, id))
        continue;
      const ValueId value = candidate_.is_heavy(position) ? past_folded_scales(one.value) : one.value;
      // An elementwise operator agrees in any layout, so the shape must decide where it can.
      Match match{value, {HUGE_VAL}};
      int best_rank = 0;
      for (const Layout& layout : prints_.layouts_of(value)) {
        if (without_ones(layout.permuted(print->shape())) != without_ones(made.shape())) continue;
        const bool is_usual =
            layout == links_[*trail.link].pair.layout || (made.rank() == 4 && layout.is_channels_last(print->shape()) &&
                                                          candidate_.node(position).inputs.size() > 2);
        const int rank = is_usual ? (layout.keeps_order() ? 2 : 3) : 1;
        if (rank > best_rank) best_rank = rank, match.resemblance.layout = layout;
      }
      return match;
    }
    return std::nullopt;
  }

  // Converters fold a batch norm into the product before it.
  ValueId past_folded_scales(ValueId id) const {
    const std::vector<std::size_t>& readers = source_.flow().readers(id);
    const bool is_scaled = readers.size() == 1 && source_.form(readers[0]) == Form::Scales;
    const ValueId next = is_scaled ? source_.node(readers[0]).outputs.at(0) : id;
    return prints_.print(next) != nullptr && !is_taken(next, false) ? next : id;
  }

  // A clamp may be written as two operators of which the probe needs only the first, attention may end in a guard for
  // empty rows, positions may be found in stages of which the probe needs only some, and a result may be followed by a
  // small correction. The pair then belongs at the end.
  bool extends_last_pair(ValueId id, const Sought& sought) {
    const std::size_t position = candidate_.flow().producer(id).value();
    const Course& course = courses_[index(id)];
    if (!course.plain.link || *course.plain.link < inputs_ || !course.hopes.empty()) return false;
    Link& link = links_[*course.plain.link];
    const std::vector<ValueId>& outputs = candidate_.graph().outputs;
    if (std::count(outputs.begin(), outputs.end(), link.pair.candidate) > 0) return false;
    const Form form = source_.form(source_.flow().producer(link.pair.source).value());
    const bool is_position = (form == Form::Picks || form == Form::Locates) && !is_real(link.pair.source);
    const std::vector<ValueId>& operands = candidate_.node(position).inputs;
    const bool is_pointwise = is_elementwise(candidate_.form(position));
    const auto holds_data = [&](ValueId one) { return one != kNoValue && candidate_.holds_data(one); };
    // A function of the position alone stays a segment of its own, in which every position is tried.
    const bool follows = is_position
                             ? !is_pointwise || std::count_if(operands.begin(), operands.end(), holds_data) > 1
                             : is_pointwise && candidate_.flow().readers(link.pair.candidate) == std::vector{position};
    if (!follows) return false;
    const std::vector<std::size_t>& next = source_.flow().readers(link.pair.source);
    const bool has_cases =
        (is_elementwise(form) || form == Form::Attends || is_position) &&
        std::none_of(next.begin(), next.end(), [&](std::size_t node) { return source_.form(node) == Form::Clamps; });
    const std::optional<Resemblance> resemblance = prints_.compare(link.pair.source, sought, kEqual);
    if (!resemblance || resemblance->distance >= (has_cases ? 2 * link.distance + 1e-13 : link.distance)) return false;
    candidate_links_.insert(id);
    link.pair = {link.pair.source, id, resemblance->layout};
    return true;
  }

  void add(Link link) {
    const std::size_t number = links_.size();
    const Pair pair = link.pair;
    Course& course = courses_[index(pair.candidate)];
    link.rests_on = course.hopes;
    course.hopeful = {number};
    if (link.state == Link::State::Firm) {
      course = {{number}, {number}};
    } else {
      course.hopes.push_back(number);
      hoping_.push_back(pair.candidate);
    }
    source_links_[pair.source] = number;
    candidate_links_.insert(pair.candidate);
    links_.push_back(std::move(link));
  }

  void add(ValueId id, const Match& match, Link::State state) {
    if (source_links_.contains(match.source)) return;
    add({{match.source, id, match.resemblance.layout}, match.resemblance.distance, state});
    // In half precision one flipped rounding soon makes everything after it unequal.
    if (!hopeful_ && !prints_.has_halves()) return;
    if (const Tensor tensor = prints_.tensor(match.source); tensor.defined()) {
      const Tensor restart =
          candidate_.stored(id, match.resemblance.layout.to_candidate(tensor, plain_.execution().value(id).shape()));
      if (hopeful_) hopeful_->execution().replace(id, restart);
      if (state == Link::State::Firm) plain_.execution().replace(id, restart);
    }
    if (state == Link::State::Firm) prints_.release(match.source);
  }

  // Makes a hope firm or gives it up, with those that rest on it. Values that no hope is left in become one again.
  void settle(std::size_t hope, bool holds) {
    if (links_[hope].state != Link::State::Hope) return;
    links_[hope].state = holds ? Link::State::Firm : Link::State::GivenUp;
    const Pair pair = links_[hope].pair;
    if (holds) prints_.release(pair.source);
    if (!holds) source_links_.erase(pair.source), candidate_links_.erase(pair.candidate);
    std::erase_if(hoping_, [&](ValueId id) {
      return courses_[index(id)].hopes.empty() || !plain_.execution().value(id).defined();
    });
    std::vector<std::size_t> later;
    for (const ValueId id : hoping_) {
      Course& course = courses_[index(id)];
      const auto place = std::find(course.hopes.begin(), course.hopes.end(), hope);
      if (place == course.hopes.end()) continue;
      if (holds && course.hopes.size() > 1) {
        course.hopes.erase(place);
        continue;
      }
      later.insert(later.end(), place + 1, course.hopes.end());
      Stepper &from = holds ? *hopeful_ : plain_, &to = holds ? plain_ : *hopeful_;
      to.execution().replace(id, from.execution().value(id));
      const Trail trail = holds ? course.hopeful : course.plain;
      course = {trail, trail};
    }
    for (const std::size_t other : later) {
      const std::vector<std::size_t>& below = links_[other].rests_on;
      if (std::find(below.begin(), below.end(), hope) != below.end()) settle(other, false);
    }
  }

  const Side &source_, &candidate_;
  SourcePrints& prints_;
  std::vector<Link> links_;  // the inputs first
  std::size_t inputs_ = 0;
  std::map<ValueId, std::size_t> source_links_;
  std::set<ValueId> candidate_links_, has_equal_;
  std::vector<Course> courses_;  // by the candidate's value
  std::vector<ValueId> hoping_, resembled_;
  Stepper plain_;
  std::optional<Stepper> hopeful_;
};

struct Found {
  Pairing pairing;
  bool is_settled = false;
};

Found pair_on(const Graphs& graphs, const std::vector<Tensor>& source_inputs, bool hopes) {
  SourcePrints prints(graphs.source, source_inputs);
  std::vector<Tensor> inputs;
  try {
    inputs = graphs.boundary.candidate_inputs(source_inputs, graphs.candidate.graph());
  } catch (const Error& error) {
    if (!is_models_failure(error)) throw;
    return {};
  }
  Pairing equal;
  if (graphs.candidate.original() == nullptr) {
    Matcher plain(graphs, inputs, prints, nullptr);
    equal = plain.run();
    if (plain.is_settled(graphs.boundary)) return {equal, true};
  }
  return {hopes ? Matcher(graphs, inputs, prints, &equal).run() : equal};
}

Found pair_on_noise(const Graphs& graphs, std::vector<Tensor> inputs) {
  Random random(inputs.size());
  for (Tensor& input : inputs) {
    if (!input.defined() || !is_floating(input.dtype())) continue;
    input = Tensor::uninitialized(input.dtype(), input.shape());
    for (std::int64_t i = 0; i < input.size(); ++i) input.set_real(i, random.bell());
  }
  try {
    return pair_on(graphs, inputs, false);
  } catch (const SourceFailure&) {  // noise need not lie in the model's domain
    return {};
  }
}

}  // namespace

Pairing pair_tensors(const Graphs& graphs, const Probe& probe, bool tries_noise) {
  Found found = tries_noise && graphs.candidate.original() == nullptr ? pair_on_noise(graphs, probe.inputs) : Found();
  if (!found.is_settled) return pair_on(graphs, probe.inputs, true).pairing;
  std::set<ValueId> sources, candidates;
  for (const Pair& pair : found.pairing.pairs) sources.insert(pair.source), candidates.insert(pair.candidate);
  const Found on_probe = pair_on(graphs, probe.inputs, false);
  for (const Pair& pair : on_probe.pairing.pairs) {
    if (!sources.contains(pair.source) && !candidates.contains(pair.candidate)) found.pairing.pairs.push_back(pair);
  }
  sort_by_candidate(graphs.candidate, found.pairing);
  return found.pairing;
}

}  // namespace circlet::verify
