#pragma once

#include <vector>

#include "verify/match/layout.h"

namespace circlet::verify {

// What no rearrangement of a tensor's elements changes.
struct Moments {
  double mean = 0, magnitude = 0;  // the second is the root mean square
  bool is_uniform = true;          // every element is the same

  static Moments of(std::span<const double> elements);
  // A lower bound on the distance between the two tensors.
  double distance_to(const Moments& other) const;
};

struct Resemblance {
  double distance = 0;  // about the root mean square of the difference, over that of the values
  Layout layout;
};

// Enough of a source's tensor to recognise it in any layout, once the tensor itself is gone.
class Fingerprint {
 public:
  explicit Fingerprint(const Tensor& source);

  const Shape& shape() const { return shape_; }
  const Moments& moments() const { return moments_; }

  // The best of `layouts` for a candidate with as many elements, if any comes nearer than `furthest`.
  std::optional<Resemblance> compare(std::span<const double> candidate, const Moments& moments,
                                     const std::vector<Layout>& layouts, double furthest) const;

 private:
  Shape shape_;
  DType dtype_;
  Moments moments_;
  std::vector<double> samples_;
  std::vector<std::int64_t> indices_;  // of each sample, one after another
  double sample_squares_ = 0;
};

}  // namespace circlet::verify
