// Non-max suppression, alone and as the last step of an SSD model.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>

#include "kernels/reference/circle/definitions.h"
#include "kernels/reference/circle/layout.h"
#include "runtime/core/limits.h"

namespace circlet::circle {
namespace {

using Long = std::int64_t;

struct Box {
  double top, left, bottom, right;

  double area() const { return (bottom - top) * (right - left); }
};

double overlap(const Box& a, const Box& b) {
  if (a.area() <= 0 || b.area() <= 0) return 0;
  const double shared = std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0) *
                        std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0);
  return shared / (a.area() + b.area() - shared);
}

// The operands are boxes, their scores, the most boxes to keep, the thresholds of overlap and of score, and in V5 the
// sigma of soft suppression. The results are padded with zeros, and the last says how many boxes were kept.
Types suppression_rule(const Operands& operands) {
  const bool is_soft = operands.node().op == "NON_MAX_SUPPRESSION_V5";
  same_shape(operands.shape(0), {operands.shape(1, 1)[0], 4});
  for (const std::size_t slot : {0, 1}) operands.require_floating(slot);
  for (std::size_t slot = 3; slot < (is_soft ? 6 : 5); ++slot) {
    operands.require_floating(slot);
    operands.shape(slot, 0);
  }
  const std::optional<Long> most = operands.integer(2);
  if (most && *most < 0) fail(ErrorKind::Undefined, "it is to keep {} boxes", *most);
  Types types{{DType::Int32, {most.value_or(kDynamic)}}, {DType::Int32, {}}};
  if (is_soft) types.insert(types.begin() + 1, {operands.dtype(1), types[0].shape});
  return types;
}

struct Candidate {
  Long index;
  double score;
  std::size_t compared = 0;  // with this many of the kept boxes

  bool operator<(const Candidate& other) const { return std::pair(score, other.index) < std::pair(other.score, index); }
};

// Soft suppression lowers a score for each kept box that it overlaps, and the box then queues again.
Tensors suppress(Call& call, const Types& types) {
  const Reals corners(call.input(0)), scores(call.input(1));
  const double most_overlap = call.input(3).real(0), least_score = call.input(4).real(0);
  const double sigma = types.size() == 3 ? call.input(5).real(0) : 0;
  if (sigma < 0) fail(ErrorKind::Undefined, "sigma is {}", sigma);
  const auto box = [&](Long index) {
    const double* c = corners.data() + 4 * index;
    return Box{std::min(c[0], c[2]), std::min(c[1], c[3]), std::max(c[0], c[2]), std::max(c[1], c[3])};
  };
  std::priority_queue<Candidate> queue;
  for (Long i = 0; i < scores.size(); ++i) {
    if (scores[i] > least_score) queue.push({i, scores[i]});
  }
  std::vector<Candidate> kept;
  while (std::ssize(kept) < types[0].shape[0] && !queue.empty()) {
    check_interrupt();
    Candidate next = queue.top();
    queue.pop();
    const double before = next.score;
    bool is_dropped = false;
    for (std::size_t j = kept.size(); j > next.compared && !is_dropped; --j) {
      const double shared = overlap(box(next.index), box(kept[j - 1].index));
      if (sigma > 0) next.score *= round_to(DType::Float32, std::exp(-0.5 * shared * shared / sigma));
      is_dropped = shared >= most_overlap || !(next.score > least_score);
    }
    if (is_dropped) continue;
    next.compared = kept.size();
    next.score == before ? kept.push_back(next) : queue.push(next);
  }
  Tensors results{Tensor::wide(DType::Int32, types[0].shape),
                  Tensor::of_integers(DType::Int32, {}, {std::ssize(kept)})};
  if (types.size() == 3) results.insert(results.begin() + 1, Tensor::wide(types[1].dtype, types[1].shape));
  for (Long i = 0; i < std::ssize(kept); ++i) {
    results[0].set_integer(i, kept.data()[i].index);
    if (types.size() == 3) results[1].set_real(i, kept.data()[i].score);
  }
  return results;
}

// The operands are each anchor's offsets, its scores, and the anchors. The results are boxes, their classes and
// scores, and how many there are.
Types post_process_rule(const Operands& operands) {
  const Node& node = operands.node();
  for (const std::size_t slot : {0, 1, 2}) operands.require_floating(slot);
  const Shape &offsets = operands.shape(0, 3), &scores = operands.shape(1, 3);
  const Long anchors = same_shape(operands.shape(2), {offsets[1], 4})[0], classes = integer_option(node, "num_classes");
  same_shape(offsets, {1, anchors, kDynamic});
  same_shape(scores, {1, anchors, kDynamic});
  require(offsets[2] == kDynamic || offsets[2] >= 4, "a box has only {} offsets", offsets[2]);
  require(classes > 0 && (scores[2] == kDynamic || scores[2] == classes || scores[2] == classes + 1),
          "num_classes is {}, but each anchor has {} scores", classes, scores[2]);
  const Long most = integer_option(node, "max_detections"), each = integer_option(node, "max_classes_per_detection");
  require(most >= 0 && each > 0, "max_detections is {} and max_classes_per_detection {}", most, each);
  const double threshold = real_option(node, "nms_iou_threshold");
  require(threshold > 0 && threshold <= 1, "nms_iou_threshold is {}", threshold);
  const Long count = size_product(most, each);
  return {{DType::Float32, {1, count, 4}},
          {DType::Float32, {1, count}},
          {DType::Float32, {1, count}},
          {DType::Float32, {1}}};
}

struct Detection {
  Long anchor, label;
  double score;
};

void sort_by_score(std::vector<Detection>& detections) {
  std::stable_sort(detections.begin(), detections.end(),
                   [](const auto& a, const auto& b) { return a.score > b.score; });
}

class PostProcess {
 public:
  explicit PostProcess(const Call& call)
      : node_(call.node()),
        scores_(call.input(1)),
        columns_(call.input(1).shape()[2]),
        classes_(integer_option(node_, "num_classes")) {
    const Reals offsets(call.input(0)), anchors(call.input(2));
    const double y_scale = real_option(node_, "y_scale"), x_scale = real_option(node_, "x_scale");
    const double h_scale = real_option(node_, "h_scale"), w_scale = real_option(node_, "w_scale");
    for (Long i = 0; i < anchors.size() / 4; ++i) {
      const double *offset = offsets.data() + i * call.input(0).shape()[2], *anchor = anchors.data() + 4 * i;
      const double y = offset[0] / y_scale * anchor[2] + anchor[0], x = offset[1] / x_scale * anchor[3] + anchor[1];
      const double height = std::exp(offset[2] / h_scale) * anchor[2],
                   width = std::exp(offset[3] / w_scale) * anchor[3];
      boxes_.push_back({y - height / 2, x - width / 2, y + height / 2, x + width / 2});
    }
  }

  Tensors results(const Types& types) const {
    Tensors results;
    for (const TensorType& type : types) results.push_back(Tensor::wide(type.dtype, type.shape));
    const auto write = [&](Long place, const Detection& found) {
      const Box& box = boxes_.data()[found.anchor];
      Long corner = 4 * place;
      for (const double edge : {box.top, box.left, box.bottom, box.right}) results[0].set_real(corner++, edge);
      results[1].set_integer(place, found.label);
      results[2].set_real(place, found.score);
    };
    const bool is_by_class = flag_option(node_, "use_regular_nms");
    const Long each = integer_option(node_, "max_classes_per_detection");
    const std::vector<Detection> kept = is_by_class ? kept_by_class() : kept_by_best_class();
    for (Long i = 0; i < std::ssize(kept); ++i) {
      if (is_by_class) write(i, kept.data()[i]);
      const std::vector<Detection> ranked = ranked_classes(kept.data()[i].anchor);
      for (Long j = 0; !is_by_class && j < std::min(each, classes_); ++j) write(i * each + j, ranked.data()[j]);
    }
    results[3].set_integer(0, std::ssize(kept));
    return results;
  }

 private:
  // A first column beyond the classes is the background's. A NaN ranks last.
  Detection detection(Long anchor, Long label) const {
    return {anchor, label, std::fmax(scores_[(anchor + 1) * columns_ - classes_ + label], -HUGE_VAL)};
  }

  std::vector<Detection> ranked_classes(Long anchor) const {
    std::vector<Detection> ranked;
    for (Long label = 0; label < classes_; ++label) ranked.push_back(detection(anchor, label));
    sort_by_score(ranked);
    return ranked;
  }

  std::vector<Detection> suppressed(std::vector<Detection> all, Long most) const {
    const double least_score = real_option(node_, "nms_score_threshold");
    const double most_overlap = real_option(node_, "nms_iou_threshold");
    std::erase_if(all, [&](const Detection& found) { return found.score < least_score; });
    sort_by_score(all);
    std::vector<Detection> kept;
    for (const Detection& found : all) {
      if (std::ssize(kept) >= most) break;
      check_interrupt();
      const auto hides = [&](const Detection& better) {
        return overlap(boxes_.data()[better.anchor], boxes_.data()[found.anchor]) > most_overlap;
      };
      if (std::none_of(kept.begin(), kept.end(), hides)) kept.push_back(found);
    }
    return kept;
  }

  std::vector<Detection> kept_by_best_class() const {
    std::vector<Detection> best;
    for (Long anchor = 0; anchor < std::ssize(boxes_); ++anchor) best.push_back(ranked_classes(anchor)[0]);
    return suppressed(std::move(best), integer_option(node_, "max_detections"));
  }

  std::vector<Detection> kept_by_class() const {
    constexpr Long kDefaultPerClass = 100;
    std::vector<Detection> kept;
    for (Long label = 0; label < classes_ && !boxes_.empty(); ++label) {
      std::vector<Detection> all;
      for (Long anchor = 0; anchor < std::ssize(boxes_); ++anchor) all.push_back(detection(anchor, label));
      all = suppressed(std::move(all), integer_option(node_, "detections_per_class", kDefaultPerClass));
      kept.insert(kept.end(), all.begin(), all.end());
    }
    sort_by_score(kept);
    kept.resize(std::min(kept.size(), static_cast<std::size_t>(integer_option(node_, "max_detections"))));
    return kept;
  }

  const Node& node_;
  Reals scores_;
  Long columns_, classes_;
  std::vector<Box> boxes_;
};

}  // namespace

void define_detection(Definitions& d) {
  for (const char* op : {"NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"}) d.add(op, {suppression_rule, suppress});
  d.add("CUSTOM:TFLite_Detection_PostProcess",
        {post_process_rule, [](Call& call, const Types& types) { return PostProcess(call).results(types); }});
}

}  // namespace circlet::circle
