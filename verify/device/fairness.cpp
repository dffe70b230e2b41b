#include "verify/device/fairness.h"

#include <algorithm>

#include "kernels/reference/circle/circle_reference.h"
#include "runtime/exec/execution.h"
#include "runtime/ir/circle_operator.h"
#include "runtime/ir/quantization.h"
#include "runtime/ir/small_weights.h"
#include "verify/compare/allowance.h"
#include "verify/compare/error_picture.h"
#include "verify/compare/jitter.h"
#include "verify/device/comparison.h"
#include "verify/probe/probe.h"

namespace circlet::verify {
namespace {

// The arithmetic of the runtime.
struct Format {
  DType dtype;

  double coarseness() const { return unit_roundoff(dtype) / unit_roundoff(DType::Float32); }
  // No polynomial need be better than one rounding of a half.
  double roundings() const { return std::max(kRuntimeRoundings, coarseness()); }
  double flushed() const { return 4 / highest_real(dtype); }  // what may become zero
  // Functions are often approximated to within a rounding of 1, and not of their result: exp(x) - 1.
  double absolute_error() const { return kFloat32Allowance * unit_roundoff(dtype); }
};

bool is_function(const Node& node, const Traits& traits) {
  if (node.op == "LOG_SOFTMAX") return true;
  return is_in(Family::Unary, node) && traits.numerics == Numerics::Rounds && traits.form != Form::Power &&
         node.op != "DEQUANTIZE";
}

bool has_small_weights(const Graph& graph, const Node& node) {
  return std::any_of(node.inputs.begin(), node.inputs.end(), [&](ValueId id) {
    return id != kNoValue && graph.value(id).is_constant() &&
           (is_quantized(graph.value(id)) || block_encoding(graph.value(id)) != nullptr);
  });
}

// LiteRT and luci turn an infinite sum into the largest number.
Tensor finite(const Tensor& real) {
  if (!is_floating(real.dtype())) return real;
  return clamped(real, {-highest_real(real.dtype()), highest_real(real.dtype())});
}

// Makes of a run what some right runtime might.
class Liberties final : public Observer {
 public:
  Liberties(const Piece& piece, Format format, std::uint64_t round)
      : is_alone_(piece.is_alone),
        clamps_(round % 2 == 1),
        format_(format),
        jitter_({.seed = round, .gain = gain(piece, format), .sums_in_float32 = format.dtype == DType::Float32}),
        of_terms_({.seed = ~round,
                   .gain = std::max(gain(piece, format), gain_of_terms(piece)),
                   .sums_in_float32 = format.dtype == DType::Float32}) {}

 private:
  // Alone, a node has its allowance, and reruns add only its conditioning. Among others, each may use all of it.
  static double gain(const Piece& piece, Format format) {
    return kFloat32Allowance / kRerunMargin * (piece.is_alone ? format.coarseness() : format.roundings());
  }

  // A sum rounds each of its partial sums, which are as large where the whole cancels.
  static double gain_of_terms(const Piece& piece) {
    return kFloat32Allowance / kRerunMargin * std::sqrt(static_cast<double>(piece.terms)) / 2;
  }

  Tensor moved(const Tensor& tensor, double distance) {
    return jitter_.moved_by(tensor, Tensor::full(DType::Float64, tensor.shape(), Scalar::real(distance)));
  }

  std::optional<std::vector<Tensor>> before_node(const Graph& graph, const Node& node, const Kernel& kernel,
                                                 std::vector<Tensor>& inputs) override {
    (kernel.traits.numerics == Numerics::Sums ? of_terms_ : jitter_).move_operands(graph, node, kernel.traits, inputs);
    if (kernel.traits.numerics != Numerics::Sums || !has_small_weights(graph, node)) return std::nullopt;
    for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
      Tensor& data = inputs[slot];
      if (data.defined() && is_floating(data.dtype()) && !graph.value(node.inputs[slot]).is_constant())
        data = moved(data, kHybridSteps * scale_of(data).largest[0] / INT8_MAX);
    }
    return std::nullopt;
  }

  void after_node(const Call& call, const Kernel& kernel, std::vector<Tensor>& results) override {
    if (results.empty() || (is_alone_ && is_quantized(call.output_value(0)))) return;
    jitter_.move_results(call, kernel.traits, false, results);
    if (is_alone_ || !is_floating(results[0].dtype())) return;
    if (is_function(call.node(), kernel.traits)) results[0] = moved(results[0], format_.absolute_error());
    if (clamps_ && call.node().attributes.get_or("fused_activation_function", "") == Attribute("NONE"))
      results[0] = finite(results[0]);
  }

  bool is_alone_, clamps_;
  Format format_;
  Jitter jitter_, of_terms_;
};

class FairJudge {
 public:
  FairJudge(const Piece& piece, const KernelTable& kernels, const Settings& settings)
      : piece_(piece),
        graph_(piece.job.model.entry()),
        kernels_(kernels),
        parallel_(*settings.parallel),
        format_{settings.in_float16 ? DType::Float16 : DType::Float32} {}

  Agreement judge(std::span<const Tensor> outputs) {
    Agreement agreement;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& expected = piece_.job.expected[i];
      if (std::ranges::equal(expected.bytes(), outputs[i].bytes())) continue;
      const Tensor wanted = read(i, expected), got = read(i, outputs[i]);
      const Judgement judgement = verify::judge(wanted, got, standard(i), [&](std::uint64_t round) {
        const std::vector<Tensor>& moved = rerun(round);
        return std::vector<Rerun>{{wanted, moved.empty() ? Tensor() : read(i, moved[i])}};
      });
      const Score& score = judgement.score;
      if (judgement.differs()) {
        return {i, worst_element(wanted, got, score),
                picture_error(wanted, got, kFloat32Allowance * score.noise, Nans::Unchecked), score.times_noise};
      }
      agreement.times_noise = std::max(agreement.times_noise, score.times_noise);
      agreement.flipped = agreement.flipped || judgement.flipped;
    }
    return agreement;
  }

 private:
  Tensor read(std::size_t output, const Tensor& stored) const {
    return finite(reals_of(graph_.value(graph_.outputs[output]), stored));
  }

  Standard standard(std::size_t output) const {
    const Value& value = graph_.value(graph_.outputs[output]);
    Standard standard{.noise = piece_.is_alone ? Noise::Neighbours : Noise::Tensor, .allowance = kFloat32Allowance};
    if (is_quantized(value)) {
      standard.slack = *std::max_element(value.quantization->scales.begin(), value.quantization->scales.end());
    } else if (is_floating(value.type.dtype)) {
      const bool is_narrow = byte_width(value.type.dtype) == 2;
      standard.roundings = is_narrow ? 1 : std::max(format_.roundings(), std::sqrt(static_cast<double>(piece_.terms)));
      const Node* last = piece_.is_alone ? &graph_.nodes.back() : nullptr;
      const bool approximates = last != nullptr && is_function(*last, kernels_.at(last->op).traits);
      standard.slack = approximates ? format_.absolute_error() : format_.flushed();
    }
    return standard;
  }

  // Every other one computes in float what the reference's integer kernels look up in tables.
  const std::vector<Tensor>& rerun(std::uint64_t round) {
    while (reruns_.size() <= round) {
      const bool is_exact = reruns_.size() % 2 == 0;
      if (is_exact && !exact_kernels_) exact_kernels_ = without_approximations(kernels_);
      Liberties liberties(piece_, format_, reruns_.size());
      std::vector<Tensor>& results = reruns_.emplace_back();
      try {
        Execution execution(piece_.job.model, is_exact ? *exact_kernels_ : kernels_,
                            {.parallel = &parallel_, .observer = &liberties});
        for (const Tensor& result : execution.run(piece_.job.inputs)) results.push_back(result.narrowed());
      } catch (const Error& error) {
        if (!is_models_failure(error)) throw;
      }
    }
    return reruns_[round];
  }

  const Piece& piece_;
  const Graph& graph_;
  const KernelTable& kernels_;
  Parallel& parallel_;
  Format format_;
  std::optional<KernelTable> exact_kernels_;
  std::vector<std::vector<Tensor>> reruns_;
};

}  // namespace

Agreement judge_fairly(const Piece& piece, std::span<const Tensor> outputs, const KernelTable& kernels,
                       const Settings& settings) {
  return FairJudge(piece, kernels, settings).judge(outputs);
}

Agreement judge_by_tolerance(const Piece& piece, std::span<const Tensor> outputs, const Settings& settings) {
  const Graph& graph = piece.job.model.entry();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Value& value = graph.value(graph.outputs[i]);
    const Tensor wanted = reals_of(value, piece.job.expected[i]), got = reals_of(value, outputs[i]);
    const Score score =
        score_by_tolerance(wanted, got, settings.atol.value_or(0), settings.rtol.value_or(0), Nans::Unchecked);
    if (score.times_noise <= 1) continue;
    return {i, worst_element(wanted, got, score), picture_error(wanted, got, score.noise, Nans::Unchecked),
            score.times_noise};
  }
  return {};
}

}  // namespace circlet::verify
