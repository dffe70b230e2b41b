#include "verify/match/frontier.h"

#include <algorithm>
#include <set>

namespace circlet::verify {
namespace {

constexpr std::size_t kMostNodes = 160;
constexpr int kDeepest = 48, kTooMany = 1000;

class ProductCount {
 public:
  ProductCount(const Side& source, const std::function<bool(ValueId)>& is_paired)
      : source_(source), is_paired_(is_paired) {}

  int before(ValueId id, int depth = 0) {
    const std::optional<std::size_t> maker = source_.flow().producer(id);
    if (!maker || !source_.holds_data(id) || is_paired_(id)) return 0;
    if (const auto found = known_.find(*maker); found != known_.end()) return found->second;
    if (depth > kDeepest) return kTooMany;
    int most = 0;
    for (const ValueId operand : source_.flow().sources(*maker)) most = std::max(most, before(operand, depth + 1));
    return known_[*maker] = most + (source_.is_heavy(*maker) ? 1 : 0);
  }

 private:
  const Side& source_;
  const std::function<bool(ValueId)>& is_paired_;
  std::map<std::size_t, int> known_;
};

}  // namespace

std::vector<Reachable> frontier(const Side& source, ValueId anchor, int most_products,
                                const std::function<bool(ValueId)>& is_paired) {
  ProductCount products(source, is_paired);
  std::vector<Reachable> found;
  std::set<std::size_t> open;
  const auto follow = [&](ValueId id) {
    for (const std::size_t position : source.flow().readers(id)) {
      const std::vector<ValueId>& results = source.node(position).outputs;
      if (open.size() < kMostNodes &&
          (source.rearranges(position) || !std::all_of(results.begin(), results.end(), is_paired)))
        open.insert(position);
    }
  };
  follow(source.arranged_from(anchor));
  for (std::size_t visited = 0; !open.empty() && visited < kMostNodes; ++visited) {
    const std::size_t position = open.extract(open.begin()).value();
    for (const ValueId id : source.node(position).outputs) {
      const int count = products.before(id);
      if (count > most_products || (is_paired(id) && !source.rearranges(position))) continue;
      if (!is_paired(id)) found.push_back({id, count});
      follow(id);
    }
  }
  return found;
}

}  // namespace circlet::verify
