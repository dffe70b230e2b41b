#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/indexing.h"
#include "kernels/reference/aten/registry.h"
#include "kernels/reference/aten/spatial.h"

namespace circlet::aten {
namespace {

// The elements that one output reads along one axis, and how many it counts in an average.
struct Window {
  std::int64_t begin, end, step, counted;
};

using Windows = std::vector<Window>;

Windows windows_for(std::int64_t count) {
  Tensor::uninitialized(DType::Int64, {count, 4});  // only to apply the limits on memory
  return Windows(static_cast<std::size_t>(count));
}

Windows sliding_windows(const Arguments& args, std::size_t axes, std::size_t axis, std::int64_t size) {
  const Shape kernels = args.per_axis("kernel_size", axes, {});
  const std::int64_t kernel = kernels[axis], stride = args.per_axis("stride", axes, kernels)[axis];
  const std::int64_t padding = args.per_axis("padding", axes, {0})[axis],
                     step = args.per_axis("dilation", axes, {1})[axis];
  const std::int64_t reach = (kernel - 1) * step + 1;
  require(kernel > 0 && stride > 0 && step > 0 && padding >= 0 && padding <= reach / 2,
          "the kernel, stride and dilation must be positive, and the padding at most half the kernel");
  const std::int64_t room = size + 2 * padding - reach + (args.flag("ceil_mode") ? stride - 1 : 0);
  require(room >= 0 && size > 0, "the kernel is larger than the padded input");
  std::int64_t count = room / stride + 1;
  if (args.flag("ceil_mode") && (count - 1) * stride >= size + padding) --count;  // no window starts in the padding

  const bool counts_padding = !args.has("count_include_pad") || args.flag("count_include_pad");
  Windows windows = windows_for(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t start = i * stride - padding, end = std::min(start + reach, size);
    const std::int64_t begin = start >= 0 ? start : start + (step - 1 - start) / step * step;
    windows[i] = {begin, end, step, counts_padding ? std::min(start + reach, size + padding) - start : end - begin};
  }
  return windows;
}

Windows adaptive_windows(std::int64_t count, std::int64_t size) {
  require(size > 0 && size <= INT32_MAX, "a dimension of size {} cannot be pooled", size);
  Windows windows = windows_for(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t begin = i * size / count, end = ((i + 1) * size + count - 1) / count;
    windows[i] = {begin, end, 1, end - begin};
  }
  return windows;
}

// A pool over the last axes of a tensor, seen as one over three.
class Pool {
 public:
  // An adaptive pool is one with `output_sizes`.
  Pool(const Arguments& args, const Tensor& input, std::size_t axes, const Shape& output_sizes)
      : plain_(input.cast(DType::Float64)) {
    require_rank(input, axes + 1, axes + 2, "self");
    shape = part_of(input.shape(), 0, input.rank() - axes);
    planes_ = element_count(shape);
    for (std::size_t axis = 0; axis < axes; ++axis) {
      const std::size_t slot = 3 - axes + axis;
      sizes_[slot] = input.shape()[input.rank() - axes + axis];
      windows_[slot] = !output_sizes.empty() ? adaptive_windows(output_sizes[axis], sizes_[slot])
                                             : sliding_windows(args, axes, axis, sizes_[slot]);
      shape.push_back(std::ssize(windows_[slot]));
    }
  }

  // For each output in turn, `element(value, index in its plane)` over the window and then `finish(counted)`.
  template <typename Element, typename Finish>
  void for_each(Element element, Finish finish) const {
    const double* plane = plain_.values<double>().data();
    for (std::int64_t i = 0; i < planes_; ++i, plane += sizes_[0] * sizes_[1] * sizes_[2]) {
      for (const Window& deep : windows_[0]) {
        for (const Window& high : windows_[1]) {
          for (const Window& wide : windows_[2]) {
            visit(plane, deep, high, wide, element);
            finish(times(times(deep.counted, high.counted), wide.counted));
          }
        }
      }
    }
  }

  Shape shape;

 private:
  template <typename Element>
  void visit(const double* plane, const Window& deep, const Window& high, const Window& wide, Element& element) const {
    for (std::int64_t z = deep.begin; z < deep.end; z += deep.step) {
      for (std::int64_t y = high.begin; y < high.end; y += high.step) {
        const std::int64_t row = (z * sizes_[1] + y) * sizes_[2];
        for (std::int64_t x = wide.begin; x < wide.end; x += wide.step) element(plane[row + x], row + x);
      }
    }
  }

  Tensor plain_;
  std::int64_t planes_ = 0;
  std::array<std::int64_t, 3> sizes_{1, 1, 1};
  std::array<Windows, 3> windows_{Windows{{0, 1, 1, 1}}, Windows{{0, 1, 1, 1}}, Windows{{0, 1, 1, 1}}};
};

Tensor real_workspace(DType dtype, const Shape& shape) {
  return workspace(is_floating(dtype) ? dtype : DType::Float64, shape);
}

// The number of spatial axes, from the "2d" in the operator's name.
std::size_t axes_of(const Arguments& args) { return args.is_operator("1d") ? 1 : args.is_operator("2d") ? 2 : 3; }

Tensor max_unpool(const Arguments& args) {
  const std::size_t axes = axes_of(args);
  const Tensor x = args.self().contiguous(), indices = args.tensor("indices");
  require_rank(x, axes + 1, axes + 2, "self");
  require(indices.shape() == x.shape(), "the indices and the values differ in shape");
  const Shape sizes = args.per_axis("output_size", axes, {});
  const std::int64_t plane = element_count(sizes),
                     pooled = element_count(part_of(x.shape(), x.rank() - axes, x.rank()));
  const std::vector<std::int64_t> places =
      checked_indices(indices, "indices", x.rank() - axes, plane, Negative::Refused);
  Tensor result = Tensor::wide(x.dtype(), joined(part_of(x.shape(), 0, x.rank() - axes), sizes));
  for (std::int64_t i = 0; i < x.size(); ++i) result.set(i / pooled * plane + places[i], x.at(i));
  return result;
}

Shape output_sizes(const Arguments& args, std::size_t axes) {
  return args.has("output_size") ? args.per_axis("output_size", axes, {}) : Shape();
}

Tensor average_pool_backward(const Arguments& args) {
  const Tensor gradient = args.tensor("grad_output"), input = args.tensor("self");
  require_rank(gradient, 3, 4, "grad_output");
  const Shape outputs = part_of(gradient.shape(), gradient.rank() - 2, gradient.rank());
  const Pool pool(args, input, 2, args.is_operator("adaptive") ? outputs : Shape());
  const std::vector<double> shares = reshaped(gradient, pool.shape).to_reals();
  const std::int64_t plane = element_count(part_of(input.shape(), input.rank() - 2, input.rank()));
  const std::int64_t pooled = element_count(part_of(pool.shape, input.rank() - 2, input.rank()));
  Tensor result = Tensor::wide(floating_type(input.dtype()), input.shape());
  const std::span<double> sums = result.mutable_values<double>();
  std::vector<std::int64_t> window;
  std::int64_t output = 0;
  pool.for_each([&](double, std::int64_t index) { window.push_back(output / pooled * plane + index); },
                [&](std::int64_t counted) {
                  const double share =
                      shares[output++] / static_cast<double>(args.integer_or("divisor_override", counted));
                  for (const std::int64_t place : std::exchange(window, {})) sums[place] += share;
                });
  return result;
}

Tensor max_pool_backward(const Arguments& args) {
  const Tensor input = args.tensor("self"), indices = args.tensor("indices");
  require_rank(input, 3, 4, "self");
  const std::size_t first = input.rank() - 2;
  require(part_of(indices.shape(), 0, first) == part_of(input.shape(), 0, first), "the indices do not fit the input");
  const std::int64_t plane = element_count(part_of(input.shape(), first, input.rank()));
  const std::int64_t pooled = element_count(part_of(indices.shape(), first, indices.rank()));
  const std::vector<std::int64_t> places = checked_indices(indices, "indices", first, plane, Negative::Refused);
  const std::vector<double> shares = reshaped(args.tensor("grad_output"), indices.shape()).to_reals();
  Tensor result = Tensor::wide(floating_type(input.dtype()), input.shape());
  const std::span<double> sums = result.mutable_values<double>();
  for (std::int64_t i = 0; i < indices.size(); ++i) sums[i / pooled * plane + places[i]] += shares[i];
  return result;
}

}  // namespace

Tensors max_pool(const Arguments& args, const Tensor& input, std::size_t axes) {
  const Pool pool(args, input, axes, output_sizes(args, axes));
  Tensor values = real_workspace(input.dtype(), pool.shape), indices = workspace(DType::Int64, pool.shape);
  double* next_value = values.mutable_values<double>().data();
  std::int64_t* next_index = indices.mutable_values<std::int64_t>().data();
  double best = -HUGE_VAL;
  std::int64_t best_index = -1;
  pool.for_each(
      [&](double value, std::int64_t index) {
        const bool better = value > best || std::isnan(value) || best_index < 0;
        best = better ? value : best;
        best_index = better ? index : best_index;
      },
      [&](std::int64_t) {
        *next_value++ = std::exchange(best, -HUGE_VAL);
        *next_index++ = std::exchange(best_index, -1);
      });
  return {converted(values, input.dtype()), indices};
}

Tensor average_pool(const Arguments& args, const Tensor& input, std::size_t axes) {
  const Pool pool(args, input, axes, output_sizes(args, axes));
  Tensor result = real_workspace(input.dtype(), pool.shape);
  double* next = result.mutable_values<double>().data();
  const std::int64_t divisor = args.integer_or("divisor_override", 0);
  double sum = 0;
  std::int64_t terms = 1;
  pool.for_each([&](double value, std::int64_t) { sum += value; },
                [&](std::int64_t counted) {
                  *next++ = std::exchange(sum, 0) / static_cast<double>(divisor != 0 ? divisor : counted);
                  terms = std::max(terms, counted);
                });
  args.note_terms(terms);
  return converted(result, input.dtype());
}

void add_pooling(Registry& registry) {
  registry.add("max_pool1d max_pool2d max_pool3d", {Numerics::Exact, Form::Picks},
               [](const Arguments& args) { return max_pool(args, args.self(), axes_of(args))[0]; });
  registry.add(
      "max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices adaptive_max_pool1d "
      "adaptive_max_pool2d adaptive_max_pool3d",
      {Numerics::Steps, Form::Picks}, [](const Arguments& args) { return max_pool(args, args.self(), axes_of(args)); });
  registry.add(
      "avg_pool1d avg_pool2d avg_pool3d adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d "
      "_adaptive_avg_pool2d _adaptive_avg_pool3d",
      {Numerics::Sums, Form::Linear},
      [](const Arguments& args) { return average_pool(args, args.self(), axes_of(args)); });
  registry.add("max_unpool2d max_unpool3d", Traits(Numerics::Moves, Form::Moves).leaving(Open::RepeatedIndices),
               max_unpool);
  registry.add("avg_pool2d_backward _adaptive_avg_pool2d_backward", Numerics::Sums, average_pool_backward);
  registry.add("max_pool2d_with_indices_backward", Numerics::Sums, max_pool_backward);
}

}  // namespace circlet::aten
