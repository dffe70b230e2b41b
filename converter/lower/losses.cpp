#include <numbers>

#include "converter/expression/indexing.h"
#include "converter/expression/special.h"
#include "converter/lower/delegate.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

// A mean is weighted by `shares`, where there are any.
Expr reduced(Arguments& args, Expr losses, Expr shares = {}) {
  constexpr std::int64_t kNone = 0, kMean = 1;
  const std::int64_t reduction = args.integer("reduction");
  const Axes all = axis_range(0, losses.rank());
  if (reduction == kNone) return losses;
  if (reduction != kMean) return sum(losses, all);
  return shares.defined() ? sum(losses, all) / sum(shares, all) : mean(losses, all);
}

Expr weighted(Arguments& args, Expr losses) {
  return reduced(args, args.has("weight") ? losses * args.operand("weight") : losses);
}

Expr error_of(Arguments& args) { return args.self() - args.operand("target"); }

// Quadratic up to `bend`, and linear with slope `bend` beyond it.
Expr huber(Expr error, double bend) {
  const Expr near = minimum(abs(error), bend);
  return near * (abs(error) - near * 0.5);
}

Expr smooth_l1(Arguments& args) {
  const double beta = args.real("beta");
  return reduced(args, beta == 0 ? abs(error_of(args)) : huber(error_of(args), beta) / beta);
}

Expr kl_div(Arguments& args) {
  const Expr x = args.self(), target = args.operand("target");
  if (args.flag("log_target")) return reduced(args, exp(target) * (target - x));
  return reduced(args, select(equal(target, 0), 0, target * log(target)) - target * x);
}

Expr binary_cross_entropy(Arguments& args) {
  const Expr x = args.self(), target = args.operand("target");
  return weighted(args, (target - 1) * maximum(log1p(-x), -100) - target * maximum(log(x), -100));
}

Expr binary_cross_entropy_with_logits(Arguments& args) {
  const Expr x = args.self(), target = args.operand("target");
  const Expr positive = args.has("pos_weight") ? target * args.operand("pos_weight") : target;
  return weighted(args, positive * softplus(-x) + (1 - target) * softplus(x));
}

Exprs class_loss(Arguments& args) {
  const Expr scores = args.self(), weights = args.operand("weight");
  const int axis = scores.rank() == 1 ? 0 : 1;
  Expr costs = -(args.name_has("cross_entropy") ? log_softmax(scores, axis) : scores);
  if (weights.defined()) costs = costs * along_axis(weights, axis, scores.rank());
  const double smoothing = args.real_or("label_smoothing", 0);
  const auto smoothed = [&](Expr own) { return smoothing == 0 ? own : own + (mean(costs, {axis}) - own) * smoothing; };

  const Expr target = args.own_type("target");
  const std::int64_t ignored = args.integer("ignore_index");
  if (is_floating(target.dtype())) return {reduced(args, smoothed(sum(costs * cast(target, costs.dtype()), {axis})))};
  const Expr counts = not_equal(target, ignored), classes = cast(select(counts, target, 0), DType::Int32);
  const Expr own = squeeze(gather_along(costs, axis, unsqueeze(classes, axis)), {axis});
  const Expr shares = weights.defined() ? select(counts, gather(weights, 0, classes), 0) : cast(counts, costs.dtype());
  const bool has_total = args.integer("reduction") != 0 || scores.rank() == 1;
  return {reduced(args, select(counts, smoothed(own), 0), shares),
          has_total ? sum(shares, axis_range(0, shares.rank())) : Term(0).like(shares)};
}

Expr cosine_embedding(Arguments& args) {
  const Expr a = args.operand("input1"), b = args.operand("input2"), target = args.operand("target");
  const Expr cosine = sum(a * b, {-1}) * rsqrt(sum(square(a), {-1}) + 1e-12) * rsqrt(sum(square(b), {-1}) + 1e-12);
  return reduced(
      args, select(equal(target, 1), 1 - cosine, select(equal(target, -1), relu(cosine - args.real("margin")), 0)));
}

Expr hinge_embedding(Arguments& args) {
  const Expr x = args.self(), target = args.operand("target");
  return reduced(args, select(equal(target, 1), 0, relu(args.real("margin") - x)) + select(equal(target, -1), 0, x));
}

Expr triplet_margin(Arguments& args) {
  const Expr anchor = args.operand("anchor"), positive = args.operand("positive"), negative = args.operand("negative");
  const auto length = [&](Expr gap) {
    return norm_over(gap + args.real("eps"), axis_range(std::max(gap.rank() - 1, 0), gap.rank()), args.real("p"));
  };
  const Expr apart =
      args.flag("swap") ? minimum(length(anchor - negative), length(positive - negative)) : length(anchor - negative);
  return reduced(args, relu(length(anchor - positive) + args.real("margin") - apart));
}

Expr multi_margin(Arguments& args) {
  const Expr scores = with_rank(args.self(), 2), target = unsqueeze(flatten(args.operand("target", DType::Int32)), 1);
  Expr shortfalls = power(relu(scores - gather_along(scores, 1, target) + args.real("margin")), args.real("p"));
  if (args.has("weight")) shortfalls = shortfalls * gather(args.operand("weight"), 0, target);
  const Expr losses = mean(select(equal(iota(args.builder(), scores.size(1)), target), 0, shortfalls), {1});
  return reduced(args, reshape(losses, args.tensor("target").sizes()));
}

Expr poisson(Arguments& args) {
  const Expr x = args.self(), target = args.operand("target"), shifted = x + args.real("eps");
  const Expr losses = args.flag("log_input") ? exp(x) - target * x : x - target * log(shifted);
  const Expr stirling = target * (log(target) - 1) + log(target * (2 * std::numbers::pi)) * 0.5;
  return reduced(args, args.flag("full") ? losses + select(target > 1, stirling, 0) : losses);
}

}  // namespace

void add_losses(Lowerings& table) {
  table.add("l1_loss", [](Arguments& a) { return reduced(a, abs(error_of(a))); });
  table.add("mse_loss", [](Arguments& a) { return reduced(a, square(error_of(a))); });
  table.add("huber_loss", [](Arguments& a) { return reduced(a, huber(error_of(a), a.real("delta"))); });
  table.add("smooth_l1_loss", smooth_l1);
  table.add("kl_div", kl_div);
  table.add("binary_cross_entropy", binary_cross_entropy);
  table.add("binary_cross_entropy_with_logits", binary_cross_entropy_with_logits);
  table.add("nll_loss nll_loss_nd nll_loss2d nll_loss_forward nll_loss2d_forward cross_entropy_loss", class_loss);
  table.add("cosine_embedding_loss", cosine_embedding);
  table.add("hinge_embedding_loss", hinge_embedding);
  table.add("triplet_margin_loss", triplet_margin);
  table.add("multi_margin_loss", multi_margin);
  table.add("poisson_nll_loss", poisson);
  table.add("soft_margin_loss", [](Arguments& a) { return reduced(a, softplus(-a.self() * a.operand("target"))); });
  table.add("margin_ranking_loss", [](Arguments& a) {
    return reduced(a, relu((a.operand("input2") - a.operand("input1")) * a.operand("target") + a.real("margin")));
  });
}

}  // namespace circlet::converter
