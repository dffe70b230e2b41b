#include "runtime/io/pt2/pickle.h"

#include <bit>
#include <map>

#include "runtime/core/error.h"

namespace circlet::pt2 {
namespace {

using Kind = Pickle::Kind;
using Id = Pickle::Id;

class Unpickler {
 public:
  explicit Unpickler(std::string_view bytes) : rest_(bytes) {}

  Pickle run() {
    for (auto opcode = take_unsigned(1); opcode != '.'; opcode = take_unsigned(1)) {
      if (!push_literal(opcode) && !build_container(opcode) && !use_memo(opcode)) build_object(opcode);
    }
    pickle_.root = pop();
    return std::move(pickle_);
  }

 private:
  bool push_literal(std::uint64_t opcode) {
    switch (opcode) {
      case 'N':
        return push({});
      case 0x88:  // NEWTRUE
      case 0x89:  // NEWFALSE
        return push({.kind = Kind::Bool, .integer = opcode == 0x88 ? 1 : 0});
      case 'K':  // BININT1
      case 'M':  // BININT2
        return push_integer(static_cast<std::int64_t>(take_unsigned(opcode == 'K' ? 1 : 2)));
      case 'J':  // BININT
        return push_integer(take_signed(4));
      case 0x8a:  // LONG1
        return push_integer(take_signed(take_unsigned(1)));
      case 'G':  // BINFLOAT
        return push({.kind = Kind::Real, .real = std::bit_cast<double>(__builtin_bswap64(take_unsigned(8)))});
      case 'X':  // BINUNICODE
      case 'B':  // BINBYTES
      case 'T':  // BINSTRING
        return push({.kind = Kind::String, .text = std::string(take(take_unsigned(4)))});
      case 0x8c:  // SHORT_BINUNICODE
      case 'C':   // SHORT_BINBYTES
      case 'U':   // SHORT_BINSTRING
        return push({.kind = Kind::String, .text = std::string(take(take_unsigned(1)))});
      default:
        return false;
    }
  }

  bool build_container(std::uint64_t opcode) {
    switch (opcode) {
      case '(':  // MARK
        marks_.push_back(stack_.size());
        return true;
      case ')':  // EMPTY_TUPLE
      case ']':  // EMPTY_LIST
        return push({.kind = Kind::Sequence});
      case '}':  // EMPTY_DICT
        return push({.kind = Kind::Dictionary});
      case 't':  // TUPLE
        return push({.kind = Kind::Sequence, .items = pop_to_mark()});
      case 0x85:  // TUPLE1
      case 0x86:  // TUPLE2
      case 0x87:  // TUPLE3
        return push({.kind = Kind::Sequence, .items = pop_many(opcode - 0x84)});
      case 'a':    // APPEND
      case 'e': {  // APPENDS
        const std::vector<Id> added = opcode == 'a' ? pop_many(1) : pop_to_mark();
        std::vector<Id>& list = top().kind == Kind::Sequence ? top().items : top().state;
        list.insert(list.end(), added.begin(), added.end());
        return true;
      }
      case 's':    // SETITEM
      case 'u': {  // SETITEMS
        const std::vector<Id> added = opcode == 's' ? pop_many(2) : pop_to_mark();
        expect(added.size() % 2 == 0);
        top().entries.insert(top().entries.end(), added.begin(), added.end());
        return true;
      }
      default:
        return false;
    }
  }

  bool use_memo(std::uint64_t opcode) {
    if (opcode == 'q' || opcode == 'r' || opcode == 0x94) {  // BINPUT, LONG_BINPUT, MEMOIZE
      const std::uint64_t key = opcode == 0x94 ? memo_.size() : take_unsigned(opcode == 'q' ? 1 : 4);
      expect(!stack_.empty());
      memo_[key] = stack_.back();
      return true;
    }
    if (opcode != 'h' && opcode != 'j') return false;  // BINGET, LONG_BINGET
    const auto found = memo_.find(take_unsigned(opcode == 'h' ? 1 : 4));
    expect(found != memo_.end());
    stack_.push_back(found->second);
    return true;
  }

  void build_object(std::uint64_t opcode) {
    if (opcode == 0x80 || opcode == 0x95) {  // PROTO, FRAME
      take(opcode == 0x80 ? 1 : 8);
    } else if (opcode == 'c') {  // GLOBAL
      const std::string_view module = take_line();
      push_global(module, take_line());
    } else if (opcode == 0x93) {  // STACK_GLOBAL
      const std::vector<Id> parts = pop_many(2);
      push_global(pickle_[parts[0]].text, pickle_[parts[1]].text);
    } else if (opcode == 'R' || opcode == 0x81) {  // REDUCE, NEWOBJ
      const std::vector<Id> parts = pop_many(2);
      const Pickle::Object& callable = pickle_[parts[0]];
      push({.kind = Kind::Call, .text = callable.kind == Kind::Global ? callable.text : "", .items = {parts[1]}});
    } else if (opcode == 'Q') {  // BINPERSID
      push({.kind = Kind::Persistent, .items = pop_many(1)});
    } else if (opcode == 'b') {  // BUILD
      const Id state = pop();
      top().state.push_back(state);
    } else {
      fail(ErrorKind::Unsupported, "a pickle holds the opcode 0x{:02x}, which tensors do not need", opcode);
    }
  }

  static void expect(bool holds) { require(holds, "a pickle in the archive is damaged"); }

  std::string_view take(std::uint64_t count) {
    expect(count <= rest_.size());
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view take_line() {
    const std::string_view line = take(rest_.find('\n'));
    take(1);
    return line;
  }

  std::uint64_t take_unsigned(std::uint64_t width) {
    expect(width <= 8);
    const std::string_view bytes = take(width);
    std::uint64_t value = 0;
    for (std::size_t i = width; i-- > 0;) value = value << 8U | static_cast<unsigned char>(bytes[i]);
    return value;
  }

  std::int64_t take_signed(std::uint64_t width) {
    const std::uint64_t value = take_unsigned(width), spare = 64 - 8 * width;
    return width == 0 ? 0 : static_cast<std::int64_t>(value << spare) >> spare;
  }

  bool push(Pickle::Object object) {
    stack_.push_back(pickle_.objects.size());
    pickle_.objects.push_back(std::move(object));
    return true;
  }
  bool push_integer(std::int64_t value) { return push({.kind = Kind::Integer, .integer = value}); }
  void push_global(std::string_view module, std::string_view name) {
    expect(module.size() + name.size() < 1024);  // each call copies the name
    push({.kind = Kind::Global, .text = fmt::format("{}.{}", module, name)});
  }

  std::vector<Id> pop_many(std::size_t count) {
    expect(count <= stack_.size());
    std::vector<Id> popped(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return popped;
  }
  Id pop() { return pop_many(1).front(); }
  std::vector<Id> pop_to_mark() {
    expect(!marks_.empty() && marks_.back() <= stack_.size());
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop_many(count);
  }
  Pickle::Object& top() {
    expect(!stack_.empty());
    return pickle_.objects[stack_.back()];
  }

  std::string_view rest_;
  Pickle pickle_;
  std::vector<Id> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::uint64_t, Id> memo_;
};

}  // namespace

Pickle parse_pickle(std::string_view bytes) { return Unpickler(bytes).run(); }

}  // namespace circlet::pt2
