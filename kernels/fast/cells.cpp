#include "kernels/fast/cells.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace circlet::fast {
namespace {

double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double zero_of(const Steps& steps) { return steps.stored ? steps.stored->zero_point : 0; }

// Calls use(a number of the type that holds an element).
template <typename Use>
void with_element(const Steps& steps, Use use) {
  if (!steps.stored) return use(float{});
  if (steps.stored->type == IntegerType::kUInt8) return use(std::uint8_t{});
  if (steps.stored->type == IntegerType::kInt8) return use(std::int8_t{});
  use(std::int16_t{});
}

}  // namespace

double Steps::count_of(double real) const {
  if (!stored) return real;
  return std::clamp<double>(std::round(real / scale), stored->low - stored->zero_point,
                            stored->high - stored->zero_point);
}

void Steps::read(const void* from, Index first, Index count, float* counts) const {
  with_element(*this, [&, zero = static_cast<float>(zero_of(*this))]<typename T>(T) {
    std::transform(static_cast<const T*>(from) + first, static_cast<const T*>(from) + first + count, counts,
                   [=](T element) { return element - zero; });
  });
}

void Steps::write(const float* counts, Index first, Index count, void* to) const {
  with_element(*this, [&, zero = static_cast<float>(zero_of(*this))]<typename T>(T) {
    std::transform(counts, counts + count, static_cast<T*>(to) + first,
                   [=](float one) { return static_cast<T>(one + zero); });
  });
}

bool StepMatrix::is_exact_on(const Steps& data) const {
  if (!data.stored) return true;
  const double reach =
      std::max(std::abs(data.stored->low - zero_of(data)), std::abs(data.stored->high - zero_of(data)));
  for (auto row = counts.begin(); row != counts.end();) {
    const auto end = row + std::ssize(counts) / std::ssize(scales);
    if (reach * std::accumulate(row, end, 0.0, [](double sum, float one) { return sum + std::abs(one); }) > 0x1p24)
      return false;
    row = end;
  }
  return true;
}

StepProduct::StepProduct(const StepMatrix& weights, const Steps& data, WeightStore& store)
    : product_(std::ssize(weights.counts) / std::ssize(weights.scales), std::ssize(weights.scales)),
      packed_(store.take<float>(product_.packed_size())),
      units_(weights.scales) {
  product_.pack({weights.counts.data(), 1, product_.depth()}, packed_.get());
  for (double& unit : units_) unit *= data.scale;
}

void StepProduct::run(const float* counts, Index rows, float* sums, Parallel& parallel) const {
  product_.run({counts, product_.depth()}, rows, packed_.get(), nullptr, {}, sums, std::ssize(units_), parallel);
}

GeneralLstm::GeneralLstm(Layer layer, WeightStore& store)
    : layer_(std::move(layer)),
      of_input_(std::exchange(layer_.of_input, {}), layer_.in, store),
      of_state_(std::exchange(layer_.of_state, {}), layer_.output, store) {
  if (!layer_.projection.counts.empty())
    projection_.emplace(std::exchange(layer_.projection, {}), layer_.hidden, store);
}

void GeneralLstm::run(const void* in, void* output, void* memory, void* sequence, Scratch& scratch,
                      Parallel& parallel) const {
  const Index rows = layer_.steps * layer_.batches, cells = layer_.cells, outputs = layer_.outputs, width = 4 * cells;
  double* gates = scratch.take<double>(width + rows * (layer_.features + width) + 2 * (width + outputs));
  auto* given = reinterpret_cast<float*>(gates + width);
  float *fed = given + rows * layer_.features, *recent = fed + rows * width, *kept = recent + outputs;
  layer_.in.read(in, 0, rows * layer_.features, given);
  of_input_.run(given, rows, fed, parallel);
  for (Index batch = 0; batch < layer_.batches; ++batch) {
    layer_.output.read(output, batch * outputs, outputs, recent);
    layer_.memory.read(memory, batch * cells, cells, kept);
    for (Index step = 0; step < layer_.steps; ++step) {
      const Index row = layer_.time_major ? step * layer_.batches + batch : batch * layer_.steps + step;
      advance(fed + row * width, recent, kept, kept + cells, gates);
      layer_.output.write(recent, row * outputs, outputs, sequence);
    }
    layer_.output.write(recent, batch * outputs, outputs, output);
    layer_.memory.write(kept, batch * cells, cells, memory);
  }
}

// An integer kernel rounds a gate's sum after each of its terms.
void GeneralLstm::open_gate(std::size_t which, const float* fed, const float* recalled, const float* memory,
                            double* out) const {
  const Gate& gate = layer_.gates[which];
  const Index cells = layer_.cells, first = static_cast<Index>(which) * cells;
  for (Index i = 0; i < cells; ++i) {
    double sum = gate.sums.snapped((gate.norm.empty() ? gate.bias.data()[i] : 0) + of_input_.real(fed, first + i));
    sum = gate.sums.snapped(sum + of_state_.real(recalled, first + i));
    if (!gate.peephole.empty())
      sum = gate.sums.snapped(sum + gate.peephole.data()[i] * (memory[i] * layer_.memory.scale));
    out[i] = sum;
  }
  if (gate.norm.empty()) return;
  const double mean = std::accumulate(out, out + cells, 0.0) / static_cast<double>(cells);
  std::transform(out, out + cells, out, [=](double sum) { return sum - mean; });
  const double spread = std::sqrt(std::inner_product(out, out + cells, out, 0.0) / static_cast<double>(cells) + 1e-8F);
  for (Index i = 0; i < cells; ++i)
    out[i] = layer_.arguments.snapped(out[i] * (gate.norm.data()[i] / spread) + gate.bias.data()[i]);
}

void GeneralLstm::advance(const float* fed, float* output, float* memory, float* spare, double* gates) const {
  const Index cells = layer_.cells;
  double *admit = gates, *forget = admit + cells, *fresh = forget + cells, *emit = fresh + cells;
  of_state_.run(output, 1, spare, Parallel::serial());
  for (std::size_t which = layer_.is_coupled ? 1 : 0; which < 3; ++which)
    open_gate(which, fed, spare, memory, gates + static_cast<Index>(which) * cells);
  for (Index i = 0; i < cells; ++i) {
    const double next = logistic(forget[i]) * (memory[i] * layer_.memory.scale) +
                        logistic(layer_.is_coupled ? -forget[i] : admit[i]) * std::tanh(fresh[i]);
    memory[i] = static_cast<float>(layer_.memory.count_of(std::clamp(next, -layer_.memory_limit, layer_.memory_limit)));
  }
  open_gate(3, fed, spare, memory, emit);

  // Without a projection, the hidden values' integers become the output's as they are.
  const double zero = zero_of(layer_.output), shift = projection_ ? 0 : zero_of(layer_.hidden) - zero;
  float* hidden = projection_ ? spare : output;
  for (Index i = 0; i < cells; ++i) {
    const double real = std::tanh(memory[i] * layer_.memory.scale) * logistic(emit[i]);
    hidden[i] = static_cast<float>(layer_.hidden.count_of(real) + shift);
  }
  if (!projection_) return;
  projection_->run(hidden, 1, output, Parallel::serial());
  for (Index i = 0; i < layer_.outputs; ++i) {
    const double count = layer_.output.count_of(layer_.projection_bias.data()[i] + projection_->real(output, i));
    output[i] = static_cast<float>(std::clamp(count + zero, -layer_.output_limit, layer_.output_limit) - zero);
  }
}

Svdf::Svdf(Layer layer, WeightStore& store)
    : layer_(std::move(layer)), of_input_(std::exchange(layer_.of_input, {}), layer_.in, store) {}

void Svdf::run(const void* in, void* memory, void* out, Scratch& scratch, Parallel& parallel) const {
  const Index units = std::ssize(layer_.bias), filters = units * layer_.rank, length = layer_.length;
  float* given = scratch.take<float>(layer_.features + filters * (length + 2) + 1);
  float *fed = given + layer_.features, *results = fed + filters, *past = results + filters;
  for (Index batch = 0; batch < layer_.batches; ++batch) {
    layer_.in.read(in, batch * layer_.features, layer_.features, given);
    of_input_.run(given, 1, fed, parallel);
    // One place on, each filter's oldest value is gone, and the next filter's oldest is where its newest belongs.
    layer_.memory.read(memory, batch * filters * length, filters * length, past);
    for (Index unit = 0, filter = 0; unit < units; ++unit) {
      double sum = layer_.bias.data()[unit];
      for (; filter < (unit + 1) * layer_.rank; ++filter) {
        float* recent = past + 1 + filter * length;
        recent[length - 1] = static_cast<float>(layer_.memory.count_of(of_input_.real(fed, filter)));
        sum += std::transform_reduce(recent, recent + length, layer_.of_time.counts.data() + filter * length, 0.0,
                                     std::plus<>(), std::multiplies<double>()) *
               (layer_.memory.scale * layer_.of_time.scales.data()[filter]);
      }
      results[unit] =
          static_cast<float>(layer_.output.count_of(std::clamp<double>(sum, layer_.clamp.low, layer_.clamp.high)));
    }
    layer_.memory.write(past + 1, batch * filters * length, filters * length, memory);
    layer_.output.write(results, batch * units, units, out);
  }
}

}  // namespace circlet::fast
