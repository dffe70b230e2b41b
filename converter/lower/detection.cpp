// torchvision's operators for object detection.
#include "converter/expression/indexing.h"
#include "converter/expression/products.h"
#include "converter/lower/loops.h"
#include "converter/lower/lowerings.h"

namespace circlet::converter {
namespace {

// Goes through the boxes from the best on. Each that is still kept drops the later ones that it overlaps too much.
Expr suppress(Arguments& args) {
  const Expr scores = args.own_type("scores");
  const double threshold = args.real("iou_threshold");
  const Expr order = top_elements(scores, 0, scores.size(0), true).second;
  const Expr boxes = gather(args.own_type("dets"), 0, order), low = slice(boxes, 1, 0, 2), high = slice(boxes, 1, 2);
  const auto area = [](Expr sides) { return pick(sides, 1, 0) * pick(sides, 1, 1); };
  const auto drop_overlapped = [&](const Size& step, const Exprs& carried, const Exprs& fixed) {
    const auto own = [&](Expr x) { return pick(x, 0, step); };
    const Expr kept = carried[0], lows = fixed[0], highs = fixed[1], areas = fixed[2];
    const Expr shared = area(relu(minimum(highs, own(highs)) - maximum(lows, own(lows))));
    const Expr is_hidden =
        (shared / (own(areas) + areas - shared) > threshold) & (iota(kept.builder(), kept.size(0)) > step);
    return Exprs{kept * (1 - cast(is_hidden, DType::Int32) * own(kept))};
  };
  const Expr all = broadcast_to(args.builder().scalar(1), scores.sizes());
  const Expr kept = scores.is_empty()
                        ? all
                        : repeated(args, scores.size(0), {all}, {low, high, area(high - low)}, drop_overlapped)[0];
  return gather(order, 0, flatten(nonzero(kept > 0)));
}

// [regions, bins, size]: the share of each pixel along one axis in each bin.
Expr bin_shares(Arguments& args, Expr low, Expr high, const Size& bins, const Size& size) {
  const auto line = [&](const Size& count, int axis) {
    return along_axis(cast(iota(args.builder(), count), low.dtype()), axis, 4);
  };
  const auto column = [](Expr x) { return along_axis(x, 0, 4); };
  const double scale = args.real("spatial_scale");
  const bool is_aligned = args.flag("aligned");
  const Expr extent = column(high - low) * scale, width = (is_aligned ? extent : maximum(extent, 1)) / bins;
  const std::int64_t ratio = args.integer("sampling_ratio");
  const Expr samples = ratio > 0 ? Term(ratio).like(low) : ceil(width), divisor = maximum(samples, 1);
  const Expr sample = line(ratio > 0 ? Size(ratio) : Size(amax(pad_axis(flatten(divisor), 0, {0, 1}, 1), {0})), 2);
  const Expr at = column(low) * scale - (is_aligned ? 0.5 : 0.0) + width * (line(bins, 1) + (sample + 0.5) / divisor);
  const Expr counts = cast((at >= -1) & (at <= size) & (sample < samples), low.dtype()) / divisor;
  return sum(relu(1 - abs(clamp(at, 0, size - 1) - line(size, 3))) * counts, {2});
}

Expr roi_align(Arguments& args) {
  const Expr x = args.self(), regions = args.operand("rois");
  const auto field = [&](int position) { return pick(regions, 1, position); };
  const Expr rows = bin_shares(args, field(2), field(4), args.size("pooled_height"), x.size(2));
  const Expr columns = bin_shares(args, field(1), field(3), args.size("pooled_width"), x.size(3));
  // The rows of all images are taken as one axis, on which a region has shares only in its own image's.
  const Expr in_image =
      equal(along_axis(cast(field(0), DType::Int32), 0, 4), unsqueeze(iota(args.builder(), x.size(0)), 1));
  const Expr all_rows = flatten(flatten(unsqueeze(rows, 2) * cast(in_image, x.dtype()), 2, 4), 0, 2);
  const Expr strips = batch_matmul(all_rows, flatten(flatten(swap_axes(x, 1, 2), 2, 4), 0, 2));
  const Expr pooled = batch_matmul(reshape(strips, {rows.size(0), rows.size(1) * x.size(1), x.size(3)}), columns, true);
  return swap_axes(unflatten(pooled, 1, {rows.size(1), x.size(1)}), 1, 2);
}

Expr deformable_convolution(Arguments& args) {
  Builder& builder = args.builder();
  const Expr x = args.self(), weight = args.operand("weight"), given = args.operand("offset");
  const Size sets = args.size("offset_groups"), taps = weight.size(2) * weight.size(3);
  const Sizes samples{x.size(0) * sets, taps, given.size(2), given.size(3)};
  const Expr offsets = reshape(given, {samples[0], taps, 2, samples[2], samples[3]}), tap = iota(builder, taps);
  const auto places = [&](const std::string& name, int axis, Expr own_tap) {
    const Expr regular = along_axis(own_tap * args.size("dilation_" + name), 1, 4) - args.size("pad_" + name) +
                         along_axis(iota(builder, samples[axis]) * args.size("stride_" + name), axis, 4);
    return pick(offsets, 2, axis - 2) + cast(regular, x.dtype());
  };
  const Expr y = places("h", 2, floor_div(tap, weight.size(3))),
             across = places("w", 3, floor_mod(tap, weight.size(3)));
  const Expr pixels = flatten(channels_last(reshape(x, {samples[0], x.size(1) / sets, x.size(2), x.size(3)})), 0, 3);
  args.ignore({"mask"});
  const Expr modulation = args.flag("use_mask") ? reshape(args.operand("mask"), samples) : Term(1).like(x);
  const Expr first_rows = along_axis(iota(builder, samples[0]) * x.size(2), 0, 4);
  Expr total = Term(0).like(x);
  for (int corner = 0; corner < 4; ++corner) {
    const Expr row = clamp(floor(y), 0, x.size(2) - 1) + corner / 2,
               column = clamp(floor(across), 0, x.size(3) - 1) + corner % 2;
    const Expr share = relu(1 - abs(y - row)) * relu(1 - abs(across - column)) * modulation;
    const Expr is_inside = (row < x.size(2)) & (column < x.size(3));
    const Expr position = (first_rows + cast(row, DType::Int32)) * x.size(3) + cast(column, DType::Int32);
    total = total + gather(pixels, 0, select(is_inside, position, 0)) * unsqueeze(select(is_inside, share, 0), -1);
  }
  const Expr patches = flatten(transpose(unflatten(total, 0, {x.size(0), sets}), {0, 3, 4, 1, 5, 2}), 3, 6);
  const Expr filter = reshape(weight, {weight.size(0), 1, 1, weight.size(1) * taps});
  return channels_first(convolve(patches, filter, args.operand("bias"), Windows(2), args.integer("groups")));
}

}  // namespace

void add_detection(Lowerings& table) {
  table.add("torchvision::nms", suppress);
  table.add("torchvision::roi_align", roi_align);
  table.add("torchvision::deform_conv2d", deformable_convolution);
}

}  // namespace circlet::converter
