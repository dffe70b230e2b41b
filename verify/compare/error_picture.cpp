#include "verify/compare/error_picture.h"

#include <xtensor/xmath.hpp>
#include <xtensor/xtensor.hpp>
#include <xtensor/xview.hpp>

#include "runtime/core/error.h"

namespace circlet::verify {
namespace {

std::string axes_text(std::size_t first, std::size_t end) {
  if (end <= first) return {};
  return end - first == 1 ? fmt::format("axis {}", first) : fmt::format("axes {} to {}", first, end - 1);
}

}  // namespace

ErrorPicture picture_error(const Tensor& expected, const Tensor& actual, double allowed, Nans nans) {
  constexpr std::size_t kMostRows = 64;
  constexpr std::size_t kMostColumns = 128;
  constexpr double kLargestShown = 1e12;
  const Shape& shape = expected.shape();
  if (expected.size() == 0) return {shape};
  // An image's channels run down and its pixels across; anything else shows its last axis across.
  const std::size_t split = shape.size() >= 4 ? 2 : shape.empty() ? 0 : shape.size() - 1;
  const auto height = static_cast<std::size_t>(element_count(std::span(shape).first(split)));
  const std::size_t width = static_cast<std::size_t>(expected.size()) / height;

  const std::vector<double> wanted = expected.to_reals();
  const std::vector<double> got = actual.to_reals();
  auto errors = xt::xtensor<double, 2>::from_shape({height, width});
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const double difference = element_difference(wanted[i], got[i], expected.dtype(), nans);
    errors.flat(i) = allowed > 0 ? std::min(difference / allowed, kLargestShown) : difference > 0 ? 10 : 0;
  }

  ErrorPicture picture{shape, axes_text(0, split), axes_text(split, shape.size()), std::min(height, kMostRows),
                       std::min(width, kMostColumns)};
  for (std::size_t row = 0; row < picture.rows; ++row) {
    auto down = xt::range(row * height / picture.rows, (row + 1) * height / picture.rows);
    for (std::size_t column = 0; column < picture.columns; ++column) {
      auto across = xt::range(column * width / picture.columns, (column + 1) * width / picture.columns);
      picture.cells.push_back(xt::amax(xt::view(errors, down, across))());
    }
  }
  return picture;
}

}  // namespace circlet::verify
