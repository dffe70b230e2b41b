// TICO's operators. Their images have the channels last, so the transposes around each ATen lowering cancel.
#include "converter/expression/indexing.h"
#include "converter/expression/products.h"
#include "converter/lower/delegate.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

Expr as_aten(Arguments& args, std::string_view op, std::string input_name,
             std::vector<std::pair<std::string, Expr>> operands, std::initializer_list<std::string_view> options,
             Attributes literals = {}) {
  operands.emplace(operands.begin(), std::move(input_name), channels_first(args.operand("input_")));
  for (const std::string_view name : options) {
    if (!args.has(name)) continue;
    literals.set(name, args.raw(name).is<Attribute::List>() ? Attribute(args.integers(name)) : args.raw(name));
  }
  return channels_last(lower_as(op, operands, literals)[0]);
}

Expr convolution(Arguments& args) {
  const bool leads_with_last = args.name_has("depthwise") || args.name_has("transpose");
  const Expr weight = move_axis(args.operand("weight"), 3, leads_with_last ? 0 : 1);
  if (args.has("padding") && args.raw("padding") == "same") {  // unlike ATen's, it may come with a stride
    const Expr x = args.operand("input_");
    const Integers ones{1, 1}, strides = args.has("stride") ? args.integers("stride", 2) : ones;
    const Integers dilations = args.has("dilation") ? args.integers("dilation", 2) : ones;
    Windows windows;
    for (int i = 0; i < 2; ++i) {
      require(strides[i] > 0 && dilations[i] > 0, "strides and dilations must be positive");
      Window window{weight.size(2 + i).value(), strides[i], dilations[i], {}};
      const Size total = larger((x.size(1 + i) - 1) / strides[i] * strides[i] + window.extent() - x.size(1 + i), 0);
      window.margin = {total / 2, total - total / 2};
      windows.push_back(window);
    }
    return convolve(x, channels_last(weight), args.operand("bias"), windows,
                    args.has("groups") ? args.integer("groups") : 1);
  }
  return as_aten(args, args.name_has("transpose") ? "aten.conv_transpose2d.input" : "aten.conv2d.default", "input",
                 {{"weight", weight}, {"bias", args.operand("bias")}},
                 {"stride", "padding", "output_padding", "dilation", "groups"});
}

Expr pool(Arguments& args) {
  return as_aten(
      args, args.name_has("max") ? "aten.max_pool2d.default" : "aten.avg_pool2d.default", "self", {},
      {"kernel_size", "stride", "padding", "dilation", "ceil_mode", "count_include_pad", "divisor_override"});
}

// It always normalizes by the input's own statistics.
Expr instance_norm(Arguments& args) {
  args.ignore({"running_mean", "running_var", "use_input_stats"});
  return as_aten(args, "aten.instance_norm.default", "input",
                 {{"weight", args.operand("weight")}, {"bias", args.operand("bias")}}, {"momentum", "eps"},
                 {{"use_input_stats", true}});
}

// The new height and width. The list may be a whole shape.
Sizes new_size(Arguments& args) {
  const Sizes given = args.sizes("size");
  require(given.size() == 2 || given.size() == 4, "a size of {} entries is no image's", given.size());
  return {given[given.size() / 2 - 1], given[given.size() / 2]};
}

Expr resize_nearest(Arguments& args) {
  const Sizes size = new_size(args);
  const Shape shape{kDynamic, kDynamic, size[0].value(), size[1].value()};
  const Expr x = channels_first(args.tensor("input_"));
  return channels_last(lower_as("aten.upsample_nearest2d.vec", {{"input", x}},
                                {{"output_size", Integers{shape[2], shape[3]}}}, shape)[0]);
}

Expr resize_bilinear(Arguments& args) {
  const Expr x = args.operand("input_");
  const Sizes size = new_size(args);
  return args.builder().emit_as(
      {x.dtype(), declared_shape({x.size(0), size[0], size[1], x.size(3)})}, "RESIZE_BILINEAR",
      {x, args.builder().vector(size)},
      {{"align_corners", args.flag("align_corners")}, {"half_pixel_centers", args.flag("half_pixel_centers")}});
}

Expr gather_nd(Arguments& args) {
  const Expr x = args.tensor("params"), coordinates = args.tensor("indices");
  const auto count = static_cast<int>(std::min<std::int64_t>(coordinates.size(-1).value(), x.rank()));
  Expr position = args.builder().scalar(0);
  for (int axis = 0; axis < count; ++axis) {
    position = position * x.size(axis) + wrap_indices(pick(coordinates, -1, axis), x.size(axis));
  }
  return gather(flatten(x, 0, count), 0, position);
}

}  // namespace

void add_circle_custom(Lowerings& table) {
  table.add("circle_custom::conv2d circle_custom::depthwise_conv2d circle_custom::transpose_conv", convolution);
  table.add("circle_custom::maxpool2d circle_custom::avgpool2d", pool);
  table.add("circle_custom::instance_norm", instance_norm);
  table.add("circle_custom::resize_nearest_neighbor", resize_nearest);
  table.add("circle_custom::resize_bilinear", resize_bilinear);
  table.add("circle_custom::gather_nd", gather_nd);
  table.add("circle_custom::prelu", [](Arguments& a) {
    return lower_as("aten._prelu_kernel.default", {{"self", a.operand("input_")}, {"weight", a.operand("weight")}}, {});
  });
  table.add("circle_custom::shape", [](Arguments& a) { return a.builder().vector(a.tensor("input_").sizes()); });
}

}  // namespace circlet::converter
