#include "verify/device/search.h"

#include <algorithm>

namespace circlet::verify {
namespace {

using Group = std::vector<const Piece*>;

// Of a group that is sorted by operator.
bool has_one_operator(const Group& group) { return group.front()->op() == group.back()->op(); }

// A kernel usually fails on all its nodes. So the operators are halved first, and then one node is tried.
std::ptrdiff_t first_part(const Group& group, bool& has_tried_one) {
  std::vector<std::ptrdiff_t> borders;
  for (std::size_t i = 1; i < group.size(); ++i) {
    if (group[i]->op() != group[i - 1]->op()) borders.push_back(static_cast<std::ptrdiff_t>(i));
  }
  if (!borders.empty()) return borders[(borders.size() - 1) / 2];
  return std::exchange(has_tried_one, true) ? std::ssize(group) / 2 : 1;
}

void sort_by_operator(Group& group) {
  std::stable_sort(group.begin(), group.end(), [](const Piece* a, const Piece* b) {
    return std::forward_as_tuple(a->op(), a->is_injected, a->node()) <
           std::forward_as_tuple(b->op(), b->is_injected, b->node());
  });
}

}  // namespace

DeviceAnswer Bisection::run(const Group& group, const Events& events) {
  if (const auto spent = starts_since_failure_.find(group[0]->op()); spent != starts_since_failure_.end())
    ++spent->second;
  DeviceAnswer answer = start_(side_by_side(group));
  std::size_t first = 0;
  for (const Piece* piece : answer.ran() ? group : Group()) {
    events.ran(*piece, std::span(answer.outputs).subspan(first, piece->job.expected.size()));
    first += piece->job.expected.size();
  }
  return answer;
}

bool Bisection::gives_up(const Group& group) const {
  constexpr std::size_t kMostFurtherStarts = 6;
  const auto spent = starts_since_failure_.find(group[0]->op());
  return spent != starts_since_failure_.end() && spent->second >= kMostFurtherStarts;
}

// An operator that has failed is tried apart from the others, and only a few more times.
void Bisection::examine(const std::vector<Piece>& pieces, const Events& events) {
  Group all;
  for (const Piece& piece : pieces) all.push_back(&piece);
  std::vector<Group> open{std::move(all)};
  while (!open.empty()) {
    Group group = std::move(open.back());
    open.pop_back();
    if (group.empty()) continue;
    sort_by_operator(group);
    const auto failed = std::find_if(group.begin(), group.end(),
                                     [&](const Piece* piece) { return starts_since_failure_.contains(piece->op()); });
    if (failed == group.end() || has_one_operator(group)) {
      open.push_back(sift(std::move(group), events));
      continue;
    }
    const auto end =
        std::find_if(failed, group.end(), [&](const Piece* piece) { return piece->op() != (*failed)->op(); });
    open.emplace_back(failed, end);
    group.erase(failed, end);
    open.push_back(std::move(group));
  }
}

// Goes down to one piece that fails, and returns those that it has passed over on the way.
Group Bisection::sift(Group group, const Events& events) {
  Group passed_over;
  std::optional<DeviceAnswer> failure;  // of just this group; without it, the group is only suspected
  bool is_suspect = false, has_tried_one = false;
  while (!failure || group.size() > 1) {
    if (gives_up(group)) {
      for (const Piece* piece : group) events.left_out(*piece);
      return passed_over;
    }
    const auto middle = is_suspect && group.size() > 1 ? group.begin() + first_part(group, has_tried_one) : group.end();
    Group first(group.begin(), middle), second(middle, group.end());
    DeviceAnswer answer = run(first, events);
    is_suspect = true;
    if (answer.ran()) {
      if (second.empty()) return passed_over;
      group = std::move(second);
      failure.reset();
    } else {
      passed_over.insert(passed_over.end(), second.begin(), second.end());
      group = std::move(first);
      failure = std::move(answer);
    }
  }
  starts_since_failure_.try_emplace(group[0]->op(), 0);
  events.failed(*group[0], *failure);
  return passed_over;
}

void shrink(std::vector<std::size_t> nodes, const std::function<bool(const std::vector<std::size_t>&)>& shows) {
  const auto without = [&](std::size_t first, std::size_t count) {
    std::vector<std::size_t> rest = nodes;
    rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(first),
               rest.begin() + static_cast<std::ptrdiff_t>(std::min(first + count, rest.size())));
    return rest;
  };
  // Trims the end, and then the beginning, by bisection. A fault of fusion lies close together, so it is looked for
  // first just before the end.
  constexpr std::size_t kNear = 4;
  for (const bool from_end : {true, false}) {
    std::size_t too_few = 0;
    for (bool is_first = true; too_few + 1 < nodes.size(); is_first = false) {
      const std::size_t half = (too_few + nodes.size()) / 2;
      const std::size_t kept = is_first && !from_end ? std::min(half, kNear) : half;
      std::vector<std::size_t> rest = without(from_end ? kept : 0, nodes.size() - kept);
      if (shows(rest)) {
        nodes = std::move(rest);
      } else {
        too_few = kept;
      }
    }
  }
  // Then drops ever shorter runs from between the two ends.
  constexpr int kMostTries = 8;
  int tries = 0;
  for (std::size_t count = nodes.size() > 2 ? nodes.size() - 2 : 0; count > 0; count /= 2) {
    for (std::size_t first = 1; first + count < nodes.size() && tries++ < kMostTries;) {
      std::vector<std::size_t> rest = without(first, count);
      if (shows(rest)) {
        nodes = std::move(rest);
      } else {
        first += count;
      }
    }
  }
}

}  // namespace circlet::verify
