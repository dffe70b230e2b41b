#pragma once

#include <vector>

#include "verify/probe/index_ranges.h"
#include "verify/probe/probe.h"
#include "verify/probe/sizes.h"
#include "verify/random.h"
#include "verify/side.h"

namespace circlet::verify {

// One kind of input that tends to expose a kind of fault.
struct Recipe {
  enum class Reals { Normal, Ties, Positive, LikeSamples };
  enum class Integers { Ordinary, Wide, Ends, Ties };
  // The last kind is for models so small that it costs nothing, and for finding an input that reaches a fault.
  enum class Use { Always, AfterNans, Search };

  const char* name;
  const char* description;
  Reals reals;
  double scale, shift;
  Integers integers;
  Use use;
};

std::span<const Recipe> recipes();

// Makes seeded inputs for a source.
class Generator {
 public:
  // Where the source fails on a probe, the next attempts keep closer to the samples.
  static constexpr int kAttempts = 3;

  Generator(const Side& source, std::vector<InputSizes> sizes, const Settings& settings);

  // The user inputs of one call of the `ordinal`-th probe, at the `size`-th sizes.
  std::vector<Tensor> make(const Recipe& recipe, std::size_t ordinal, std::size_t call, int attempt,
                           std::size_t size = 0) const;
  std::size_t size_count() const { return sizes_.size(); }

 private:
  struct Input;

  Tensor make_reals(const Recipe& recipe, const Input& input, Random& random) const;
  Tensor make_integers(const Recipe& recipe, const Input& input, const InputSizes& sizes, int attempt,
                       Random& random) const;

  const Side& source_;
  std::vector<InputSizes> sizes_;
  const Settings& settings_;
  std::vector<double> thresholds_;  // numbers with which the graph compares or clamps
  mutable std::map<std::pair<ValueId, std::vector<Shape>>, std::optional<IndexRange>> index_ranges_;
};

}  // namespace circlet::verify
