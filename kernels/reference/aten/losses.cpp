#include <numbers>

#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/indexing.h"
#include "kernels/reference/aten/lanes.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

enum Reduction { kNone, kMean, kSum };

Tensor total_of(const Tensor& x) { return summed(x, axis_range(0, x.rank())); }

// A mean divides by the sum of `counts`, or else by the number of losses.
Tensor reduced(const Arguments& args, const Tensor& losses, const Tensor& counts = {}) {
  const std::int64_t reduction = args.integer("reduction");
  if (reduction == kNone) return losses;
  args.note_terms(losses.size());
  if (reduction == kSum) return total_of(losses);
  return divide(total_of(losses), counts.defined() ? total_of(counts) : Term::integer(losses.size()));
}

Tensor pointwise(const Arguments& args, const std::function<double(double, double)>& loss) {
  const Tensor losses = zip_real(args.self(), args.tensor("target"), loss);
  return reduced(args, args.has("weight") ? multiply(losses, args.tensor("weight")) : losses);
}

Tensor binary_cross_entropy_with_logits(const Arguments& args) {
  const Tensor x = args.self(), target = args.tensor("target");
  Tensor positive = zip_real(x, target, [](double logit, double p) { return p * softplus(-logit); });
  if (args.has("pos_weight")) positive = multiply(positive, args.tensor("pos_weight"));
  const Tensor losses =
      add(positive, zip_real(x, target, [](double logit, double p) { return (1 - p) * softplus(logit); }));
  return reduced(args, args.has("weight") ? multiply(losses, args.tensor("weight")) : losses);
}

// The negative log likelihood of classes, given as indices or as probabilities. Internal forms add the total weight.
Tensors likelihood_loss(const Arguments& args, bool from_logits) {
  Tensor scores = args.self();
  require_rank(scores, 1, SIZE_MAX, "self");
  const std::size_t axis = scores.rank() == 1 ? 0 : 1;
  const std::int64_t classes = scores.shape()[axis];
  if (from_logits) scores = log_softmax(scores, {axis});
  const Tensor weights =
      args.has("weight") ? args.tensor("weight") : filled(scores.dtype(), {classes}, Scalar::integer(1));
  const Tensor costs = multiply(multiply(scores, along_axis(weights, axis, scores.rank())), Term::integer(-1));
  const double smoothing = args.has("label_smoothing") ? args.real("label_smoothing") : 0;
  const auto smoothed = [&](const Tensor& losses) {
    if (smoothing == 0) return losses;
    return zip_real(losses, summed(costs, {axis}), [=](double own, double all) {
      return (1 - smoothing) * own + smoothing * all / static_cast<double>(classes);
    });
  };
  const Tensor target = args.tensor("target"), zero = Tensor::zeros(scores.dtype(), {});
  if (is_floating(target.dtype())) return {reduced(args, smoothed(summed(multiply(costs, target), {axis})))};

  const Tensor counted = zip_test(target, args.term("ignore_index"), [](auto a, auto b) { return a != b; });
  const Tensor index = unsqueezed(where(counted, target, Term::integer(0)), axis);
  const Selection chosen = gather_selection(costs, axis, index, Negative::Refused);
  const Tensor all_weights = expanded(along_axis(weights, axis, scores.rank()), scores.shape());
  const Tensor losses = smoothed(taken(costs, chosen.positions, target.shape()));
  const Tensor shares = where(counted, taken(all_weights, chosen.positions, target.shape()), zero);
  const bool adds_up = args.integer("reduction") != kNone || scores.rank() == 1;
  Tensors results{reduced(args, where(counted, losses, zero), shares)};
  if (args.is_operator("_forward")) results.push_back(adds_up ? total_of(shares) : zero);
  return results;
}

Tensor positive_part(const Tensor& x) { return maximum(x, Term::integer(0)); }

Tensor cosine_embedding_loss(const Arguments& args) {
  const Tensor a = args.tensor("input1"), b = args.tensor("input2");
  require_rank(a, 1, 2, "input1");
  const auto dot = [&](const Tensor& x, const Tensor& y) { return summed(multiply(x, y), {a.rank() - 1}); };
  const Tensor lengths =
      zip_real(dot(a, a), dot(b, b), [](double x, double y) { return std::sqrt((x + 1e-12) * (y + 1e-12)); });
  args.note_terms(a.shape().back());
  return reduced(args, zip_real(divide(dot(a, b), lengths), args.tensor("target"),
                                [margin = args.real("margin")](double cosine, double label) {
                                  return label == 1 ? 1 - cosine : label == -1 ? larger(cosine - margin, 0.0) : 0;
                                }));
}

Tensor triplet_margin_loss(const Arguments& args) {
  const auto distance = [&](std::string_view a, std::string_view b) {
    const Tensor gap = add(subtract(args.tensor(a), args.tensor(b)), args.term("eps"));
    return vector_norm(gap, gap.rank() == 0 ? Axes() : Axes{gap.rank() - 1}, args.exact_real("p"), false);
  };
  Tensor far = distance("anchor", "negative");
  if (args.flag("swap")) far = minimum(far, distance("positive", "negative"));
  return reduced(args, positive_part(subtract(add(distance("anchor", "positive"), args.term("margin")), far)));
}

Tensor multi_margin_loss(const Arguments& args) {
  require_rank(args.self(), 0, 2, "self");
  const Tensor scores = with_rank(args.self(), 2), target = reshaped(args.tensor("target"), {scores.shape()[0]});
  const std::int64_t classes = scores.shape()[1];
  const std::vector<std::int64_t> right = checked_indices(target, "target", 1, classes, Negative::Refused);
  const double margin = args.real("margin"), exponent = args.exact_real("p");
  std::size_t row = 0;
  Tensor losses = reduce_lanes<double>(Lanes(scores, {1}), scores.dtype(), [&](std::span<const double> values) {
    const std::int64_t own = right[row++];
    double sum = 0;
    for (std::int64_t i = 0; i < classes; ++i)
      sum += i == own ? 0 : std::pow(std::max(margin - values[own] + values[i], 0.0), exponent);
    return sum / static_cast<double>(classes);
  });
  if (args.has("weight"))
    losses = multiply(losses, taken(reshaped(args.tensor("weight"), {classes}), right, target.shape()));
  return reduced(args, reshaped(losses, args.tensor("target").shape()));
}

Tensor poisson_loss(const Arguments& args) {
  return pointwise(
      args, [in_logs = args.flag("log_input"), full = args.flag("full"), eps = args.real("eps")](double x, double y) {
        const double stirling = full && y > 1 ? y * std::log(y) - y + std::log(2 * std::numbers::pi * y) / 2 : 0;
        return stirling + (in_logs ? std::exp(x) - y * x : x - y * std::log(x + eps));
      });
}

}  // namespace

void add_losses(Registry& registry) {
  constexpr Numerics kSums = Numerics::Sums;
  registry.add("l1_loss", kSums, [](const Arguments& args) {
    return pointwise(args, [](double x, double y) { return std::abs(x - y); });
  });
  registry.add("mse_loss", kSums, [](const Arguments& args) {
    return pointwise(args, [](double x, double y) { return (x - y) * (x - y); });
  });
  registry.add("huber_loss", kSums, [](const Arguments& args) {
    return pointwise(args, [delta = args.real("delta")](double x, double y) {
      const double distance = std::abs(x - y);
      return distance < delta ? distance * distance / 2 : delta * (distance - delta / 2);
    });
  });
  registry.add("smooth_l1_loss", kSums, [](const Arguments& args) {
    return pointwise(args, [beta = args.real("beta")](double x, double y) {
      const double distance = std::abs(x - y);
      return distance < beta ? distance * distance / (2 * beta) : distance - beta / 2;
    });
  });
  registry.add("kl_div", kSums, [](const Arguments& args) {
    return pointwise(args, [in_logs = args.flag("log_target")](double x, double y) {
      return in_logs ? std::exp(y) * (y - x) : (y == 0 ? 0 : y * std::log(y)) - y * x;
    });
  });
  registry.add("binary_cross_entropy", kSums, [](const Arguments& args) {
    return pointwise(args, [](double x, double y) {
      if (!(x >= 0 && x <= 1 && y >= 0 && y <= 1))
        fail(ErrorKind::Undefined, "{} and {} are not both probabilities", x, y);
      return (y - 1) * std::max(std::log1p(-x), -100.0) - y * std::max(std::log(x), -100.0);
    });
  });
  registry.add("binary_cross_entropy_with_logits", kSums, binary_cross_entropy_with_logits);
  registry.add("nll_loss nll_loss_nd nll_loss_forward nll_loss2d nll_loss2d_forward", kSums,
               [](const Arguments& args) { return likelihood_loss(args, false); });
  registry.add("cross_entropy_loss", kSums, [](const Arguments& args) { return likelihood_loss(args, true); });
  registry.add("cosine_embedding_loss", kSums, cosine_embedding_loss);
  registry.add("triplet_margin_loss", kSums, triplet_margin_loss);
  registry.add("multi_margin_loss", kSums, multi_margin_loss);
  registry.add("poisson_nll_loss", kSums, poisson_loss);
  registry.add("soft_margin_loss", kSums, [](const Arguments& args) {
    return pointwise(args, [](double x, double y) { return softplus(-x * y); });
  });
  registry.add("hinge_embedding_loss", kSums, [](const Arguments& args) {
    return pointwise(args, [margin = args.real("margin")](double x, double y) {
      return (y != 1 ? larger(margin - x, 0.0) : 0) + (y != -1 ? x : 0);
    });
  });
  registry.add("margin_ranking_loss", kSums, [](const Arguments& args) {
    const Tensor lead = multiply(args.tensor("target"), subtract(args.tensor("input1"), args.tensor("input2")));
    return reduced(args, positive_part(subtract(args.term("margin"), lead)));
  });
}

}  // namespace circlet::aten
