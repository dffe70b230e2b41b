#pragma once

#include <vector>

#include "verify/probe/probe.h"
#include "verify/probe/sizes.h"
#include "verify/random.h"
#include "verify/side.h"

namespace circlet::verify {

// One kind of input that tends to expose a kind of fault.
struct Recipe {
  enum class Reals { Normal, Ties, Positive, LikeSamples };
  enum class Integers { Ordinary, Wide, Ends, Ties };
  // Large models get only the first two kinds, and the second only once some output has been NaN.
  enum class Use { Always, AfterNans, SmallModels };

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

  // The user inputs of one call. The `ordinal`-th probe takes the `ordinal`-th sizes, round and round.
  std::vector<Tensor> make(const Recipe& recipe, std::size_t ordinal, std::size_t call, int attempt) const;
  // Inputs that pick the rows in which the candidate's tables differ from the source's; nothing if none do.
  std::optional<std::vector<Tensor>> aim_at_tables(const Model& candidate) const;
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
};

}  // namespace circlet::verify
