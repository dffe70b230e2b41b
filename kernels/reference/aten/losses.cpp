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

// The negative log likelihood of classes, given as indices or as probabilities.
Tensor likelihood_loss(const Arguments& args, bool from_logits) {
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
  if (is_floating(target.dtype())) return reduced(args, smoothed(summed(multiply(costs, target), {axis})));

  const Tensor counted = zip_test(target, args.term("ignore_index"), [](auto a, auto b) { return a != b; });
  const Tensor index = unsqueezed(where(counted, target, Term::integer(0)), axis);
  const Selection chosen = gather_selection(costs, axis, index, Negative::Refused);
  const Tensor all_weights = expanded(along_axis(weights, axis, scores.rank()), scores.shape());
  const Tensor losses = smoothed(taken(costs, chosen.positions, target.shape()));
  return reduced(args, where(counted, losses, zero),
                 where(counted, taken(all_weights, chosen.positions, target.shape()), zero));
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
  registry.add("nll_loss nll_loss_nd", kSums, [](const Arguments& args) { return likelihood_loss(args, false); });
  registry.add("cross_entropy_loss", kSums, [](const Arguments& args) { return likelihood_loss(args, true); });
}

}  // namespace circlet::aten
