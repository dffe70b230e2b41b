
#include "converter/expression/products.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

Windows windows_of(Arguments& args, Expr weight) {
  const int count = weight.rank() - 2;
  require(count >= 1 && count <= 3, "the weight has {} spatial axes", count);
  const Integers strides = args.integers("stride", count), dilations = args.integers("dilation", count);
  const bool is_named = args.raw("padding").is<std::string>();
  const bool is_same = is_named && args.one_of("padding", {"same", "valid"}) == "same";
  const Integers padding = is_named ? Integers(count, 0) : args.integers("padding", count);
  Windows windows;
  for (int i = 0; i < count; ++i) {
    require(strides[i] > 0 && dilations[i] > 0, "strides and dilations must be positive");
    Window window{weight.size(2 + i).value(), strides[i], dilations[i], {padding[i], padding[i]}};
    if (is_same) window.margin = {(window.extent() - 1) / 2, window.extent() / 2};
    windows.push_back(window);
  }
  return windows;
}

// The weight is [in, out / groups, spatial...].
Expr transposed(Arguments& args, Expr x, Expr weight, Windows windows, std::int64_t groups) {
  const Integers extra = args.integers("output_padding", static_cast<int>(windows.size()));
  for (std::size_t i = 0; i < windows.size(); ++i) windows[i].margin.after = windows[i].margin.after - extra[i];
  if (groups == 1) return convolve_transposed(x, move_axis(weight, 0, -1), args.operand("bias", x.dtype()), windows);
  const Expr filter = flatten(move_axis(unflatten(weight, 0, {groups, weight.size(0) / groups}), 1, -1), 0, 2);
  return convolve_spread(x, filter, args.operand("bias", x.dtype()), windows, groups);
}

Expr convolution(Arguments& args) {
  args.ignore({"benchmark", "deterministic", "allow_tf32"});
  // Circle's convolutions take no plain integers. In float64 they are exact up to 2^53.
  const DType dtype = is_floating(args.dtype()) ? args.dtype() : DType::Float64;
  const Expr input = args.operand("input", dtype), weight = args.operand("weight", dtype);
  const Expr x = channels_last(with_rank(input, weight.rank()));
  const Windows windows = windows_of(args, weight);
  const std::int64_t groups = args.integer("groups");
  Expr result;
  if (args.name_has("transpose") || args.flag("transposed")) {
    result = transposed(args, x, weight, windows, groups);
  } else {
    args.ignore({"output_padding"});  // PyTorch reads it only when transposed
    result = convolve(x, channels_last(weight), args.operand("bias", x.dtype()), windows, groups);
  }
  return squeeze(channels_first(result), axis_range(0, weight.rank() - input.rank()));
}

}  // namespace

void add_convolutions(Lowerings& table) {
  table.add("conv1d conv2d conv3d convolution _convolution", convolution);
  table.add("conv_transpose1d conv_transpose2d conv_transpose3d", convolution);
}

}  // namespace circlet::converter
