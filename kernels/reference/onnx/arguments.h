#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/error.h"
#include "runtime/exec/kernel.h"

namespace circlet::onnx {

using Integers = std::vector<std::int64_t>;
using Tensors = std::vector<Tensor>;
using Types = std::vector<TensorType>;

// While types are inferred, a negative size is open: kDynamic is any size, and each lower number is a symbol, which is
// the same size wherever it stands.
constexpr bool is_open(std::int64_t size) { return size < 0; }

// What is known of a value. A small tensor of integers, such as a shape, may be known in part: the elements that are
// not hold the mark of an open size.
struct Fact {
  bool present = false;
  TensorType type;
  Tensor content;
  bool is_partial = false;
};

inline constexpr std::int64_t kFirstMark = -0x5A5A5A5A00000000, kMarks = std::int64_t{1} << 32U;
constexpr std::int64_t mark_of(std::int64_t open_size) { return kFirstMark + open_size; }
constexpr bool is_mark(std::int64_t element) { return element < kFirstMark && element > kFirstMark - kMarks; }
constexpr std::int64_t size_of_mark(std::int64_t mark) { return mark - kFirstMark; }

// Thrown by a rule that cannot tell the rank of a result.
struct UnknownRank {};

template <typename... Values>
[[noreturn]] void refuse(fmt::format_string<Values...> text, Values&&... values) {
  detail::throw_formatted(ErrorKind::Unsupported, text, fmt::make_format_args(values...));
}

// A node with what is known of its operands, which while it runs is everything.
class Arguments {
 public:
  Arguments(const Node& node, std::vector<Fact> operands, Call* call = nullptr)
      : node_(node), operands_(std::move(operands)), call_(call) {}

  const Node& node() const { return node_; }
  std::int64_t opset() const;
  std::size_t result_count() const { return node_.outputs.size(); }

  // The accessors throw BadInput for an operand that is absent.
  std::size_t count() const { return operands_.size(); }
  bool has(std::size_t slot) const { return slot < operands_.size() && operands_[slot].present; }
  const Fact& fact(std::size_t slot) const;
  const TensorType& type(std::size_t slot = 0) const { return fact(slot).type; }
  DType dtype(std::size_t slot = 0) const { return type(slot).dtype; }
  const Shape& shape(std::size_t slot = 0) const { return type(slot).shape; }
  int rank(std::size_t slot = 0) const { return static_cast<int>(shape(slot).size()); }
  bool knows(std::size_t slot) const { return fact(slot).content.defined() && !fact(slot).is_partial; }
  const Tensor& operator[](std::size_t slot) const { return fact(slot).content; }
  Tensor optional(std::size_t slot) const { return has(slot) ? (*this)[slot] : Tensor(); }

  // Each throws BadInput unless it holds. Absent operands pass, but for the first.
  void require_floating(std::size_t slot = 0) const;
  void require_indices(std::size_t slot) const;
  void require_rank(std::size_t slot, int lowest, int highest) const;
  void require_same_dtype(std::initializer_list<std::size_t> slots) const;
  void require_shape(std::size_t slot, const Shape& wanted) const;

  bool has_attribute(std::string_view name) const { return node_.attributes.find(name) != nullptr; }
  std::int64_t integer(std::string_view name) const { return node_.attributes.at(name).integer(); }
  std::int64_t integer(std::string_view name, std::int64_t fallback) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
  double real(std::string_view name, float fallback) const;
  Integers integers(std::string_view name, const Integers& fallback) const;
  // The first choice is the default.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  // The attribute `axis` as an axis of the first operand.
  int axis(std::int64_t fallback) const;

  // Integers that are an attribute in older opsets and an operand in newer ones. Nothing if they are not known yet.
  bool has_list(std::size_t slot, std::string_view name) const { return has(slot) || has_attribute(name); }
  std::optional<Integers> list(std::size_t slot, std::string_view name = {}) const;
  std::int64_t length(std::size_t slot) const;  // of such an operand; throws UnknownRank if that is open
  // An operand of sizes, which are not negative. Those that are not known yet are open.
  Shape sizes(std::size_t slot) const;
  std::int64_t size(std::size_t slot) const;
  // The elements of an operand of integers, with a mark for each that is not known yet.
  Integers marked(std::size_t slot) const;
  Scalar scalar(std::size_t slot) const;

  // These serve kernels only.
  const TensorType& result(std::size_t slot = 0) const { return results_.at(slot); }
  void set_results(Types results) { results_ = std::move(results); }
  Parallel& parallel() const { return call_ != nullptr ? call_->parallel() : Parallel::serial(); }
  void note_terms(std::int64_t terms) const;

 private:
  const Node& node_;
  std::vector<Fact> operands_;
  Call* call_;
  Types results_;
};

// From 0. Each throws BadInput for one out of range, or repeated.
int axis_in(std::int64_t axis, std::size_t rank);
Integers axes_in(Integers axes, std::size_t rank);
Integers axis_range(int first, int end);
bool contains(const Integers& list, std::int64_t value);

// Arithmetic on sizes. An open one gives an open result, and overflow throws.
std::int64_t plus(std::int64_t size, std::int64_t more);
std::int64_t times(std::int64_t a, std::int64_t b);
std::int64_t product(const Shape& shape, int first, int end);
std::int64_t product(const Shape& shape);
// The size that both must be. Throws BadInput if they are known to differ.
std::int64_t agreed(std::int64_t a, std::int64_t b);
bool may_equal(const Shape& a, const Shape& b);

Shape broadcast_shapes(const Shape& a, const Shape& b);
void require_broadcasts_to(const Shape& from, const Shape& to);
Shape part_of(const Shape& shape, int first, int end);
Shape joined(Shape first, const Shape& second, const Shape& third = {});
Shape with_size(Shape shape, int axis, std::int64_t size);

}  // namespace circlet::onnx
