#include "kernels/fast/integer_elementwise.h"
#include "kernels/fast/integer_softmax.h"
#include "kernels/plan/launches.h"

namespace circlet::plan {
namespace {

std::vector<std::int16_t> centred_weights(const IntegerConvolve& convolve, const Tensor& given) {
  const std::size_t outputs = convolve.weight_zero_points.size();
  std::vector<std::int16_t> centred(static_cast<std::size_t>(given.size()));
  const std::size_t run = convolve.depthwise ? 1 : centred.size() / outputs;
  const auto centre = [&](auto values) {
    for (std::size_t first = 0; first < centred.size(); first += run) {
      const std::int64_t zero = convolve.weight_zero_points[first / run % outputs];
      for (std::size_t i = first; i < first + run; ++i) centred[i] = static_cast<std::int16_t>(values[i] - zero);
    }
  };
  if (given.dtype() == DType::Int16) {
    centre(given.values<std::int16_t>());
  } else if (lowest_integer(given.dtype()) < 0) {
    centre(given.values<std::int8_t>());
  } else {
    centre(given.values<std::uint8_t>());
  }
  return centred;
}

}  // namespace

void add_launches(const IntegerConvolve& convolve, StepBuilder& step) {
  fast::IntegerLayer layer = convolve.layer;
  layer.weights = centred_weights(convolve, step.program().facts(step.operation().operands[1]).content);
  const auto launch = [&](auto kernel) {
    step.launch([kernel = std::move(kernel), in = step.dense_operand(0), out = step.result().start()](const Frame& f) {
      kernel.run(f.at<std::byte>(in), f.at<std::byte>(out), f.scratch, f.parallel);
    });
  };
  const std::size_t outputs = layer.bias.size(), depth = layer.weights.size() / outputs;
  // On one channel, a depthwise layer is a plain one whose weights lie the other way.
  const bool depthwise = convolve.depthwise && std::cmp_equal(outputs, layer.window.channels);
  if (convolve.depthwise && !depthwise) {
    const std::vector<std::int16_t> by_tap = layer.weights;
    for (std::size_t i = 0; i < by_tap.size(); ++i) layer.weights[i % outputs * depth + i / outputs] = by_tap[i];
  }
  if (depthwise) {
    launch(fast::IntegerDepthwiseConvolution(layer, step.weights()));
  } else if (fast::IntegerWinogradConvolution::suits(layer)) {
    launch(fast::IntegerWinogradConvolution(layer, step.weights(), step.parallel()));
  } else {
    launch(fast::IntegerConvolution(layer, step.weights(), step.parallel()));
  }
  step.describe(depthwise ? "integer_depthwise_convolution" : "integer_gemm",
                2.0 * static_cast<double>(step.result_size()) * static_cast<double>(depth));
}

void add_launches(const IntegerCombine& combine, StepBuilder& step) {
  step.launch([combine, left = step.spread_operand(0), right = step.spread_operand(1), out = step.result().start(),
               count = step.result_size()](const Frame& f) {
    fast::combine_integers(combine.binary, f.at<std::byte>(left), f.at<std::byte>(right), f.at<std::byte>(out), count,
                           f.parallel);
  });
  step.describe("integer_binary", static_cast<double>(step.result_size()));
}

void add_launches(const IntegerPool& pool, StepBuilder& step) {
  step.launch([pool, in = step.dense_operand(0), out = step.result().start()](const Frame& f) {
    fast::pool_integers(pool.window, pool.averages, f.at<std::byte>(in), pool.stored, f.at<std::byte>(out), f.parallel);
  });
  step.describe("integer_pool");
}

void add_launches(const IntegerSum& given, StepBuilder& step) {
  IntegerSum sum = given;
  Array operand = step.operand(0);
  if (sum.inner == 1) {  // The kernel adds up columns, so rows are turned into those.
    operand = step.reshaped(operand, {sum.outer, sum.count});
    operand.layout = operand.layout.permuted({1, 0});
    std::swap(sum.outer, sum.inner);
  }
  step.launch([sum, in = step.dense(operand).start(), out = step.result().start()](const Frame& f) {
    fast::sum_integers(f.at<std::byte>(in), sum.from, sum.outer, sum.count, sum.inner, sum.factor, sum.to,
                       f.at<std::byte>(out), f.parallel);
  });
  step.describe("integer_reduce");
}

void add_launches(const IntegerSoftmax& softmax, StepBuilder& step) {
  const std::int64_t count = step.operation().type.shape.back();
  step.launch([kernel = fast::IntegerSoftmax(softmax.in, softmax.step, softmax.out), in = step.dense_operand(0),
               out = step.result().start(), rows = step.result_size() / count,
               count](const Frame& f) { kernel.run(f.at<std::byte>(in), rows, count, f.at<std::byte>(out)); });
  step.describe("integer_softmax");
}

void add_launches(const Quantize& quantize, StepBuilder& step) {
  step.launch(
      [quantize, in = step.dense_operand(0), out = step.result().start(), count = step.result_size()](const Frame& f) {
        fast::quantize(f.at(in), quantize.scale, quantize.stored, f.at<std::byte>(out), count, f.parallel);
      });
  step.describe("quantize");
}

void add_launches(const Requantize& work, StepBuilder& step) {
  const DType dtype = step.operation().type.dtype;
  const fast::Rescaling rescaling{work.from.zero_point,   work.factor,        work.zero_point, lowest_integer(dtype),
                                  highest_integer(dtype), step.result().width};
  step.launch([rescaling, in = step.dense_operand(0), out = step.result().start(), count = step.result_size()](
                  const Frame& f) { rescaling.run(f.at<std::int16_t>(in), f.at<std::byte>(out), count, f.parallel); });
  step.describe("requantize");
}

void add_launches(const LookUp&, StepBuilder& step) {
  const Array keys = step.dense(step.operand(0));
  const Array result = step.result();
  step.launch([in = keys.start(), key_width = keys.width, table = step.dense_operand(1), entry_width = result.width,
               out = result.start(), count = step.result_size()](const Frame& f) {
    fast::look_up(f.at<std::byte>(in), key_width, f.at<std::byte>(table), entry_width, f.at<std::byte>(out), count,
                  f.parallel);
  });
  step.describe("look_up");
}

}  // namespace circlet::plan
