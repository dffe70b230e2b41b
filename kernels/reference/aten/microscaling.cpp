// TICO's simulation of the MX formats: each 32 elements along an axis share a power of two.
#include "kernels/reference/aten/elementwise.h"
#include "kernels/reference/aten/lanes.h"
#include "kernels/reference/aten/registry.h"

namespace circlet::aten {
namespace {

// A small floating type. An integer one has a single exponent.
struct Format {
  std::string_view name;
  int fraction_bits, lowest_exponent, highest_exponent;
  double largest;
};

constexpr Format kFormats[] = {
    {"int8", 6, 0, 0, 127.0 / 64},   {"fp4", 1, 0, 2, 6},        {"fp4_e2m1", 1, 0, 2, 6},
    {"fp6_e2m3", 3, 0, 2, 7.5},      {"fp6_e3m2", 2, -2, 4, 28}, {"fp8_e4m3", 3, -6, 8, 448},
    {"fp8_e5m2", 2, -14, 15, 57344},
};

Tensor fake_quantize(const Arguments& args) {
  const std::string name = args.text("elem_format"), rounding = args.text("round");
  const auto* format =
      std::find_if(std::begin(kFormats), std::end(kFormats), [&](const Format& f) { return f.name == name; });
  if (format == std::end(kFormats) || (rounding != "nearest" && rounding != "even" && rounding != "floor"))
    fail(ErrorKind::Unsupported, "'{}' with the rounding '{}' is not supported", printable(name), printable(rounding));
  const auto element = [&, to_even = rounding == "even", bias = rounding == "nearest" ? 0.5 : 0](double x) {
    const int place = std::max(std::ilogb(x), format->lowest_exponent) - format->fraction_bits;
    const double steps = std::ldexp(std::abs(x), -place);
    return std::copysign(
        std::min(std::ldexp(to_even ? std::nearbyint(steps) : std::floor(steps + bias), place), format->largest), x);
  };
  const std::size_t block = args.text("shared_exp_method") == "none" ? 1 : 32;
  const DType dtype = floating_type(args.self().dtype());
  const Lanes lanes(converted(args.self(), dtype), {args.axis("axis", args.self().rank())});
  return map_lanes<double>(lanes, dtype, [&](auto values, auto result) {
    for (std::size_t first = 0; first < values.size(); first += block) {
      const std::size_t end = std::min(first + block, values.size());
      double peak = 0;
      for (std::size_t i = first; i < end; ++i) peak = larger(std::abs(values[i]), peak);
      const int shared =
          std::isfinite(peak) && peak > 0 ? std::max(std::ilogb(peak) - format->highest_exponent, -127) : 0;
      for (std::size_t i = first; i < end; ++i)
        result[i] = std::isfinite(peak) ? std::ldexp(element(std::ldexp(values[i], -shared)), shared) : NAN;
    }
  });
}

}  // namespace

void add_microscaling(Registry& registry) {
  registry.add("circle_custom.mx_fake_quantize", Numerics::Steps, fake_quantize);
}

}  // namespace circlet::aten
