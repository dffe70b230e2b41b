#include "tests/verify/random_programs.h"

#include <cmath>
#include <cstdlib>

#include "tests/converter/sketch.h"

namespace circlet::verify {
namespace {

constexpr std::int64_t kRows = 3, kWidth = 48, kTokens = 200;
const Shape kShape{kRows, kWidth};

Tensor normal(const Shape& shape, double deviation, std::mt19937_64& random) {
  Tensor tensor = Tensor::zeros(DType::Float32, shape);
  for (float& element : tensor.mutable_values<float>())
    element = static_cast<float>(std::normal_distribution(0.0, deviation)(random));
  return tensor;
}

Tensor scaled(const Tensor& tensor, float factor) {
  Tensor result = tensor.clone();
  for (float& element : result.mutable_values<float>()) element *= factor;
  return result;
}

// Writes one step after another. Each has its own random numbers, so an edit changes no other.
class Writer {
 public:
  struct Step {
    const char* name;
    ValueId (Writer::*write)(ValueId);
  };
  static const std::vector<Step>& steps() {
    static const std::vector<Step> all = {{"linear", &Writer::linear},     {"linear", &Writer::linear},
                                          {"linear", &Writer::linear},     {"layer_norm", &Writer::layer_norm},
                                          {"rms_norm", &Writer::rms_norm}, {"relu6", &Writer::relu6},
                                          {"clamp", &Writer::clamp},       {"sigmoid", &Writer::sigmoid},
                                          {"gelu", &Writer::gelu},         {"skip", &Writer::skip},
                                          {"softmax", &Writer::softmax},   {"table", &Writer::table},
                                          {"mask", &Writer::mask},         {"threshold", &Writer::threshold},
                                          {"state", &Writer::state},       {"branch", &Writer::branch}};
    return all;
  }

  Writer()
      : x_(sketch_.input(kShape)),
        ids_(sketch_.input({kRows}, DType::Int64)),
        keep_(sketch_.input(kShape, DType::Bool)),
        history_{x_} {}

  void write(const Step& step, std::uint64_t seed, RandomProgram::Edit edit) {
    random_.seed(seed);
    choice_ = static_cast<int>(random_() % 6);
    is_wrong_ = edit == RandomProgram::Edit::Wrong;
    is_right_ = edit == RandomProgram::Edit::Right;
    history_.push_back((this->*step.write)(history_.back()));
  }

  const std::vector<Node>& nodes() { return sketch_.graph().nodes; }

  Model finish() {
    Graph graph = sketch_.graph();
    graph.outputs = {history_.back()};
    Model model{.dialect = Dialect::Aten, .path = "random.pt2"};
    for (std::size_t i = 3; i < graph.inputs.size(); ++i) {
      model.states.push_back(
          {graph.value(graph.inputs[i]).name, i, graph.outputs.size(), Tensor::zeros(DType::Float32, kShape)});
      graph.outputs.push_back(graph.inputs[i]);
    }
    model.graphs = {graph};
    model.graphs.insert(model.graphs.end(), arms_.begin(), arms_.end());
    validate(model);
    return model;
  }

 private:
  ValueId op(const std::string& name, const std::vector<ValueId>& tensors, const Attributes& others = {},
             DType dtype = DType::Float32, const Shape& shape = kShape) {
    const ValueId id = sketch_.add("aten." + name, shape, tensors, others);
    sketch_.graph().value(id).type.dtype = dtype;
    return id;
  }
  ValueId times(ValueId x, double factor) { return op("mul.Scalar", {x}, {{"other", factor}}); }
  ValueId plus(ValueId x, double offset, const Shape& shape = kShape) {
    return op("add.Scalar", {x}, {{"other", offset}}, DType::Float32, shape);
  }
  ValueId by_row(const std::string& name, ValueId x) {
    return op(name, {x}, {{"dim", Shape{-1}}, {"keepdim", true}}, DType::Float32, {kRows, 1});
  }
  ValueId over_size(ValueId x) {
    const ValueId mean_square = plus(by_row("mean.dim", op("mul.Tensor", {x, x})), 1e-5, {kRows, 1});
    return op("mul.Tensor", {x, op("rsqrt.default", {mean_square}, {}, DType::Float32, {kRows, 1})});
  }

  ValueId linear(ValueId x) {
    Tensor weights = normal({kWidth, kWidth}, 1.4 / std::sqrt(kWidth), random_), bias = normal({kWidth}, 0.5, random_);
    const auto place = static_cast<std::int64_t>(random_() % weights.size());
    if (is_wrong_ && choice_ < 3) weights.set_real(place, weights.real(place) + 0.5);
    if (is_wrong_ && choice_ == 3) weights = weights.view(weights.shape(), {1, kWidth}, 0).clone();
    if (is_wrong_ && choice_ > 3) bias.set_real(place % kWidth, 0);
    if (is_right_ && choice_ < 3) x = times(x, 1.25), weights = scaled(weights, 0.8F);
    if (!is_right_ || choice_ < 3) return op("linear.default", {x, sketch_.constant(weights), sketch_.constant(bias)});
    const ValueId half = sketch_.constant(scaled(bias, 0.5F));
    return op("add.Tensor", {op("linear.default", {x, sketch_.constant(weights), half}), half});
  }

  ValueId layer_norm(ValueId x) {
    if (is_right_ && choice_ < 3) return over_size(op("sub.Tensor", {x, by_row("mean.dim", x)}));
    if (is_wrong_ && choice_ < 2) return over_size(x);
    return op("layer_norm.default", {is_right_ ? plus(x, 0.25) : x},
              {{"normalized_shape", Shape{kWidth}}, {"eps", is_wrong_ ? 1e-3 : 1e-5}});
  }

  ValueId rms_norm(ValueId x) {
    return is_right_
               ? over_size(x)
               : op("rms_norm.default", {x}, {{"normalized_shape", Shape{kWidth}}, {"eps", is_wrong_ ? 1e-3 : 1e-5}});
  }

  ValueId relu6(ValueId x) {
    if (is_right_) return op("relu.default", {op("clamp.default", {x}, {{"max", 6.0}})});
    return op(is_wrong_ ? "relu.default" : "relu6.default", {x});
  }

  ValueId clamp(ValueId x) {
    const double limit = 2 + static_cast<double>(random_() % 4);
    if (is_wrong_ && choice_ < 3) return op("clone.default", {x});
    if (is_right_)
      return op("neg.default", {op("clamp.default", {op("neg.default", {x})}, {{"min", -limit}, {"max", limit}})});
    return op("clamp.default", {x}, {{"min", -limit}, {"max", is_wrong_ ? limit + 1 : limit}});
  }

  ValueId sigmoid(ValueId x) {
    if (is_right_) return plus(times(op("tanh.default", {times(x, 0.5)}), 0.5), 0.5);
    return op(is_wrong_ ? "hardsigmoid.default" : "sigmoid.default", {x});
  }

  ValueId gelu(ValueId x) {
    if (is_right_) return op("mul.Tensor", {times(x, 0.5), plus(op("erf.default", {times(x, std::sqrt(0.5))}), 1)});
    return op(is_wrong_ ? "silu.default" : "gelu.default", {x});
  }

  ValueId skip(ValueId x) {
    const ValueId earlier = history_[(random_() + (is_wrong_ && choice_ < 3 ? 1 : 0)) % history_.size()];
    if (is_right_) return op("sub.Tensor", {earlier, op("neg.default", {x})});
    return op(is_wrong_ && choice_ >= 3 ? "sub.Tensor" : "add.Tensor", {x, earlier});
  }

  ValueId softmax(ValueId x) {
    if (!is_right_) return times(op("softmax.int", {x}, {{"dim", is_wrong_ ? 0 : 1}}), 16);
    const ValueId raised = op("exp.default", {op("sub.Tensor", {x, by_row("amax.default", x)})});
    return op("div.Tensor", {times(raised, 16), by_row("sum.dim_IntList", raised)});
  }

  ValueId table(ValueId x) {
    Tensor rows = normal({kTokens, kWidth}, 1, random_);
    const auto place = static_cast<std::int64_t>(random_() % rows.size());
    if (is_wrong_) rows.set_real(place, rows.real(place) + 2);
    const ValueId read = op("embedding.default", {sketch_.constant(is_right_ ? scaled(rows, 3) : rows), ids_});
    return op("add.Tensor", {x, is_right_ ? read : times(read, 3)});
  }

  ValueId mask(ValueId x) {
    if (!is_right_) return op("masked_fill.Scalar", {x, keep_}, {{"value", is_wrong_ ? -1.0 : -2.0}});
    const ValueId fill = sketch_.constant(Tensor::of_reals(DType::Float32, {}, {-2}));
    return op("where.self", {op("logical_not.default", {keep_}, {}, DType::Bool), x, fill});
  }

  ValueId threshold(ValueId x) {
    const ValueId low = times(x, 0.25);
    const ValueId holds =
        op(is_right_ ? "lt.Scalar" : "ge.Scalar", {x}, {{"other", is_wrong_ ? 3.5 : 3.0}}, DType::Bool);
    return op("where.self", {holds, is_right_ ? low : x, is_right_ ? x : low});
  }

  ValueId state(ValueId x) {
    const ValueId buffer = sketch_.input(kShape), input = op("tanh.default", {x});
    const ValueId kept = is_right_ ? op("sub.Tensor", {buffer, times(buffer, 0.0625)})
                                   : times(buffer, is_wrong_ && choice_ < 3 ? 0.875 : 0.9375);
    const double limit = is_wrong_ && choice_ >= 3 ? 100 : 4;
    const ValueId next = op("clamp.default", {op("add.Tensor", {kept, input})}, {{"min", -limit}, {"max", limit}});
    op("copy_.default", {buffer, next});
    return times(next, 0.5);
  }

  Subgraph arm(const std::string& name, double number) {
    circlet::testing::Sketch inner;
    const ValueId result = inner.add(name, kShape, {inner.input(kShape)}, {{"other", number}});
    arms_.push_back(inner.finish({result}).entry());
    Node& node = arms_.back().nodes[0];
    node.name = node.origins[0].node = arms_.back().value(result).name = "arm_" + std::to_string(arms_.size());
    return {arms_.size()};
  }

  ValueId branch(ValueId x) {
    const ValueId largest = op("max.default", {x}, {}, DType::Float32, {});
    const ValueId holds =
        op("gt.Scalar", {largest}, {{"other", is_wrong_ && choice_ < 2 ? 50.0 : 5.0}}, DType::Bool, {});
    if (is_right_) return op("where.self", {holds, times(x, 0.5), plus(x, 0.125)});
    const Subgraph rare = arm("aten.mul.Scalar", is_wrong_ && choice_ >= 2 ? 0.25 : 0.5),
                   usual = arm("aten.add.Scalar", 0.125);
    const ValueId id = sketch_.add("higher_order.cond", kShape, {holds, x},
                                   {{"true_fn", rare}, {"false_fn", usual}, {"operands", Attribute::List{Operand{1}}}});
    sketch_.graph().value(id).type.dtype = DType::Float32;
    return id;
  }

  circlet::testing::Sketch sketch_;
  ValueId x_, ids_, keep_;
  std::vector<ValueId> history_;
  std::vector<Graph> arms_;
  std::mt19937_64 random_;
  int choice_ = 0;
  bool is_wrong_ = false, is_right_ = false;
};

}  // namespace

RandomProgram::RandomProgram(std::uint64_t seed, Edit edit) {
  std::mt19937_64 random(seed);
  const std::uint64_t steps = 5 + random() % 17, edited = random() % steps;
  Writer writer;
  for (std::uint64_t i = 0; i < steps; ++i) {
    const Writer::Step& step = Writer::steps()[random() % Writer::steps().size()];
    const std::size_t first = writer.nodes().size();
    writer.write(step, random(), i == edited ? edit : Edit::None);
    if (i != edited) continue;
    edited_step = step.name;
    for (std::size_t node = first; node < writer.nodes().size(); ++node) edited_nodes.insert(writer.nodes()[node].name);
  }
  model = writer.finish();
}

std::vector<Tensor> random_inputs(std::mt19937_64& random) {
  Tensor x = normal(kShape, std::array{0.01, 1.0, 1.0, 5.0, 100.0}[random() % 5], random);
  if (random() % 3 == 0) x.set_real(static_cast<std::int64_t>(random() % x.size()), random() % 2 == 0 ? 1000 : -1000);
  for (std::int64_t i = random() % 8 == 0 ? 0 : kWidth; i < kWidth; ++i) x.set_real(i, 0);
  Tensor ids = Tensor::zeros(DType::Int64, {kRows}), keep = Tensor::zeros(DType::Bool, kShape);
  for (std::int64_t i = 0; i < ids.size(); ++i) ids.set_integer(i, static_cast<std::int64_t>(random() % kTokens));
  for (std::int64_t i = 0; i < keep.size(); ++i) keep.set_integer(i, random() % 4 == 0 ? 1 : 0);
  return {x, ids, keep};
}

int number_from(const char* variable, int fallback) {
  const char* text = std::getenv(variable);
  return text == nullptr ? fallback : std::stoi(text);
}

}  // namespace circlet::verify
