// Extremes, sorting and searching. NaN counts as the largest value, and of equal values the first is chosen.
#include <map>
#include <numeric>

#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/lanes.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

template <typename T>
bool precedes(T a, T b) {
  return a < b || (is_nan(b) && !is_nan(a));
}

// The elements of each lane at `indices`, whose last axis runs along the lanes.
Tensor picked(const Lanes& lanes, const Tensor& indices, DType dtype) {
  std::vector<std::int64_t> positions = indices.to_integers();
  for (std::size_t i = 0; i < positions.size(); ++i) {
    positions[i] += static_cast<std::int64_t>(i) / (indices.size() / lanes.count) * lanes.length;
  }
  return finished(taken(lanes.elements, positions, indices.shape()), dtype);
}

void require_elements(const Lanes& lanes) {
  if (lanes.length == 0 && lanes.count > 0) fail(ErrorKind::Undefined, "a dimension of size 0 has no extreme element");
}

// The values and their indices.
Tensors extremes(const Arguments& args, bool largest) {
  const Tensor x = args.self();
  const Lanes lanes(x, reduced_axes(args, x.rank()), args.flag("keepdim"));
  require_elements(lanes);
  const Tensor indices = reduce_any(lanes, DType::Int64, [=](auto values) {
    std::size_t best = 0;
    for (std::size_t i = 1; i < values.size() && !is_nan(values[best]); ++i) {
      if (is_nan(values[i]) || (largest ? values[i] > values[best] : values[i] < values[best])) best = i;
    }
    return static_cast<std::int64_t>(best);
  });
  return {picked(lanes, indices, x.dtype()), indices};
}

// For each lane, the indices of its elements in sorted order.
Tensor sorted_indices(const Lanes& lanes, bool descending) {
  Tensor indices = workspace(DType::Int64, lanes.elements.shape());
  const auto sort_all = [&]<typename T>(T) {
    for (std::int64_t i = 0; i < lanes.count && lanes.length > 0; ++i) {
      const std::span<const T> values = lanes.lane<T>(i);
      const std::span<std::int64_t> order =
          indices.mutable_values<std::int64_t>().subspan(i * lanes.length, lanes.length);
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) {
        return descending ? precedes(values[b], values[a]) : precedes(values[a], values[b]);
      });
    }
  };
  is_floating(lanes.elements.dtype()) ? sort_all(0.0) : sort_all(std::int64_t{0});
  return indices;
}

// The first `count` in sorted order, or all of them.
Tensors sorted(const Arguments& args, bool descending, std::optional<std::int64_t> count = {}) {
  const Tensor x = args.self();
  const Lanes lanes(x, single_axis(args, x.rank()));
  Tensor indices = sorted_indices(lanes, descending);
  if (count && x.rank() > 0) indices = narrowed(indices, x.rank() - 1, 0, *count);
  return {lanes.restored(picked(lanes, indices, x.dtype())), lanes.restored(indices)};
}

// The k-th smallest, counted from 0; without k the lower median, or for `median` a NaN if there is one.
Tensors ranked(const Arguments& args, std::optional<std::int64_t> k) {
  const Tensor x = args.self();
  const Lanes lanes(x, reduced_axes(args, x.rank()), args.flag("keepdim"));
  require_elements(lanes);
  require(!k || (*k >= 0 && *k < lanes.length), "k is out of range for a dimension of size {}", lanes.length);
  const Tensor order = sorted_indices(lanes, false);
  Tensor indices = workspace(DType::Int64, lanes.reduced_shape);
  for (std::int64_t i = 0; i < lanes.count; ++i) {
    const std::int64_t first = i * lanes.length;
    const bool skips_nan = args.is_operator("nanmedian");
    std::int64_t counted = lanes.length;
    for (std::int64_t j = 0; skips_nan && j < lanes.length; ++j)
      counted -= std::isnan(lanes.elements.real(first + j)) ? 1 : 0;
    std::int64_t chosen = order.integer(first + k.value_or((counted - 1) / 2));
    for (std::int64_t j = lanes.length; !k && !skips_nan && j-- > 0;)
      chosen = std::isnan(lanes.elements.real(first + j)) ? j : chosen;
    indices.set_integer(i, chosen);
  }
  return {picked(lanes, indices, x.dtype()), indices};
}

// Unlike the other operators here, these choose the last of equal values.
Tensors running_extremes(const Arguments& args, bool largest) {
  const Tensor x = args.self();
  const Lanes lanes(x, single_axis(args, x.rank()));
  Tensor indices = workspace(DType::Int64, lanes.elements.shape());
  const auto scan = [&]<typename T>(std::span<const T> values) {
    const std::span<std::int64_t> result = indices.mutable_values<std::int64_t>();
    for (std::int64_t i = 0, best = 0; i < indices.size(); ++i) {
      const bool better = is_nan(values[i]) || (largest ? values[i] >= values[best] : values[i] <= values[best]);
      if (better || i % lanes.length == 0) best = i;
      result[i] = best % lanes.length;
    }
  };
  is_floating(x.dtype()) ? scan(lanes.elements.values<double>()) : scan(lanes.elements.values<std::int64_t>());
  return {lanes.restored(picked(lanes, indices, x.dtype())), lanes.restored(indices)};
}

Tensor search(const Arguments& args, const Tensor& sequences) {
  require_rank(sequences, 1, SIZE_MAX, "sorted_sequence");
  const DType dtype = result_type({sequences, args.term("self")});
  const Tensor wanted = computable(args.tensor("self"), dtype);
  Lanes lanes(converted(sequences, dtype), {sequences.rank() - 1});
  if (args.has("sorter")) {
    const Tensor sorter = args.tensor("sorter");
    require(sorter.shape() == sequences.shape(), "the sorter's shape is not the sequence's");
    for (const std::int64_t index : sorter.to_integers()) {
      if (index < 0 || index >= lanes.length) fail(ErrorKind::Undefined, "the sorter holds the index {}", index);
    }
    lanes.elements = picked(lanes, sorter, lanes.elements.dtype());
  }
  require(wanted.size() == 0 || (lanes.count > 0 && wanted.size() % lanes.count == 0),
          "the values do not fit the sequences");
  const bool right = args.flag("right") || args.text("side") == "right";
  Tensor result = Tensor::uninitialized(args.flag("out_int32") ? DType::Int32 : DType::Int64, wanted.shape());
  const auto search_all = [&]<typename T>(std::span<const T> values) {
    for (std::int64_t i = 0; i < wanted.size(); ++i) {
      const std::span<const T> lane = lanes.lane<T>(i / (wanted.size() / lanes.count));
      const auto before = [&](T bound) { return right ? !(bound > values[i]) : !(bound >= values[i]); };
      result.set_integer(i, std::partition_point(lane.begin(), lane.end(), before) - lane.begin());
    }
  };
  is_floating(dtype) ? search_all(wanted.values<double>()) : search_all(wanted.values<std::int64_t>());
  return result;
}

Tensor isin(const Arguments& args) {
  const DType dtype = result_type({args.term(0), args.term(1)});
  const Tensor elements = computable(args.self(), dtype), tests = computable(args.term(1).tensor, dtype);
  const bool invert = args.flag("invert");
  const auto look_up = [&]<typename T>(std::span<const T> among) {
    return map_elements<T>(elements, Tensor::uninitialized(DType::Bool, elements.shape()), [&](T value) {
      return (std::find(among.begin(), among.end(), value) != among.end()) != invert;
    });
  };
  return is_floating(dtype) ? look_up(tests.values<double>()) : look_up(tests.values<std::int64_t>());
}

// The smallest of the commonest values, at its last place.
Tensors mode(const Arguments& args) {
  const Lanes lanes(args.self(), reduced_axes(args, args.self().rank()), args.flag("keepdim"));
  require_elements(lanes);
  const Tensor indices = reduce_any(lanes, DType::Int64, []<typename T>(std::span<const T> values) {
    std::map<T, std::int64_t> counts;
    std::int64_t best = 0;
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
      if (is_nan(values[i])) fail(ErrorKind::Undefined, "NaN has no place among the values of a mode");
      const std::int64_t count = ++counts[values[i]], most = counts[values[best]];
      if (count > most || (count == most && values[i] <= values[best])) best = i;
    }
    return best;
  });
  return {picked(lanes, indices, args.self().dtype()), indices};
}

// The values, each element's place among them, and how often each occurs. What is not asked for is empty.
Tensors unique(const Arguments& args) {
  const Tensor x = args.self();
  if (args.has("dim") && x.rank() > 1)
    fail(ErrorKind::Unsupported, "unique slices along a dimension are not supported");
  const Lanes lanes(reshaped(x, {x.size()}), {0});
  const Shape order =
      args.is_operator("consecutive") ? offsets_of({x.size()}, {1}) : sorted_indices(lanes, false).to_integers();
  const auto same = [&](std::int64_t a, std::int64_t b) {
    return is_floating(x.dtype()) ? lanes.elements.real(a) == lanes.elements.real(b)
                                  : lanes.elements.integer(a) == lanes.elements.integer(b);
  };
  Shape firsts, counts, places(order.size());
  for (const std::int64_t position : order) {
    if (firsts.empty() || !same(firsts.back(), position)) {
      firsts.push_back(position);
      counts.push_back(0);
    }
    ++counts.back();
    places[position] = std::ssize(firsts) - 1;
  }
  Tensors results{taken(x, firsts, {std::ssize(firsts)}), Tensor::of_integers(DType::Int64, x.shape(), places),
                  Tensor::of_integers(DType::Int64, {std::ssize(counts)}, counts)};
  if (!args.flag("return_counts")) results[2] = Tensor::zeros(DType::Int64, {0});
  results.resize(std::min(results.size(), args.call().node().outputs.size()));
  for (std::size_t slot = 1; slot < results.size(); ++slot) {
    if (args.call().output_value(slot).type.shape == Shape{0}) results[slot] = Tensor::zeros(DType::Int64, {0});
  }
  return results;
}

}  // namespace

void add_ordering(Registry& registry) {
  registry.add("amax max.default", {Numerics::Exact, Form::Picks},
               [](const Arguments& args) { return extremes(args, true)[0]; });
  registry.add("amin min.default", {Numerics::Exact, Form::Picks},
               [](const Arguments& args) { return extremes(args, false)[0]; });
  registry.add("aminmax", {Numerics::Exact, Form::Picks}, [](const Arguments& args) {
    return Tensors{extremes(args, false)[0], extremes(args, true)[0]};
  });
  registry.add("argmax", {Numerics::Steps, Form::Locates},
               [](const Arguments& args) { return extremes(args, true)[1]; });
  registry.add("argmin", {Numerics::Steps, Form::Locates},
               [](const Arguments& args) { return extremes(args, false)[1]; });
  registry.add("max.dim", {Numerics::Steps, Form::Picks}, [](const Arguments& args) { return extremes(args, true); });
  registry.add("min.dim", {Numerics::Steps, Form::Picks}, [](const Arguments& args) { return extremes(args, false); });
  registry.add("cummax", {Numerics::Steps, Form::Picks},
               [](const Arguments& args) { return running_extremes(args, true); });
  registry.add("cummin", {Numerics::Steps, Form::Picks},
               [](const Arguments& args) { return running_extremes(args, false); });
  registry.add("sort", {Numerics::Steps, Form::Picks},
               [](const Arguments& args) { return sorted(args, args.flag("descending")); });
  registry.add("argsort", {Numerics::Steps, Form::Locates},
               [](const Arguments& args) { return sorted(args, args.flag("descending"))[1]; });
  registry.add("msort", {Numerics::Exact, Form::Picks}, [](const Arguments& args) {
    const Lanes lanes(args.self(), {0});
    return lanes.restored(picked(lanes, sorted_indices(lanes, false), args.self().dtype()));
  });
  registry.add("topk", Traits(Numerics::Steps, Form::Picks).leaving(Open::TieOrder),
               [](const Arguments& args) { return sorted(args, args.flag("largest"), args.integer("k")); });
  registry.add("kthvalue", Traits(Numerics::Steps, Form::Picks).leaving(Open::TieOrder),
               [](const Arguments& args) { return ranked(args, args.integer("k") - 1); });
  registry.add("median.dim nanmedian.dim", Traits(Numerics::Steps, Form::Picks).leaving(Open::TieOrder),
               [](const Arguments& args) { return ranked(args, std::nullopt); });
  registry.add("median.default nanmedian.default", {Numerics::Exact, Form::Picks},
               [](const Arguments& args) { return ranked(args, std::nullopt)[0]; });
  registry.add("searchsorted", {Numerics::Steps, Form::Locates},
               [](const Arguments& args) { return search(args, args.tensor("sorted_sequence")); });
  registry.add("bucketize", {Numerics::Steps, Form::Locates},
               [](const Arguments& args) { return search(args, args.tensor("boundaries")); });
  registry.add("isin", Numerics::Steps, isin);
  registry.add("mode", Numerics::Steps, mode);
  registry.add("_unique _unique2 unique_consecutive", Numerics::Steps, unique);
}

}  // namespace circlet::aten
