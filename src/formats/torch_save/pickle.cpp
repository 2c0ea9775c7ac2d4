#include "formats/torch_save/pickle.h"

#include <bit>
#include <cstring>
#include <map>

#include "base/error.h"
#include "base/text.h"

namespace biopsy::torch_save {
namespace {

constexpr size_t kMostSteps = 1 << 20;  // A tensor takes about 35.
constexpr size_t kLongestName = 256;

/// Under the names that Python's pickletools gives them.
enum class Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinFloat = 'G',
  kInt = 'I',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kLong = 'L',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinPersId = 'Q',
  kReduce = 'R',
  kBinString = 'T',
  kShortBinString = 'U',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kShortBinUnicode = 0x8c,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
};

class Unpickler {
  using Kind = Object::Kind;

 public:
  Unpickler(std::string_view& bytes, const GlobalCheck& check) : bytes_(bytes), check_(check) {}

  Pickle run() && {
    for (size_t steps = 0; steps < kMostSteps; ++steps) {
      const auto opcode = take_number<Opcode>();
      if (opcode == Opcode::kStop) {
        pickle_.root = top();
        return std::move(pickle_);
      }
      step(opcode);
    }
    fail("its pickle is past the limit of {} instructions. Save only the model's inputs, as tensors", kMostSteps);
  }

 private:
  void step(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case kProto: take(1); break;
      case kFrame: take(sizeof(uint64_t)); break;
      case kMark: marks_.push_back(stack_.size()); break;

      case Opcode::kNone: push({}); break;
      case kNewFalse: push({.kind = Kind::kBool, .integer = 0}); break;
      case kNewTrue: push({.kind = Kind::kBool, .integer = 1}); break;
      case kBinInt1: push_integer(take_number<uint8_t>()); break;
      case kBinInt2: push_integer(take_number<uint16_t>()); break;
      case kBinInt: push_integer(take_number<int32_t>()); break;
      case kLong1: push_long(take(take_number<uint8_t>())); break;
      case kInt:
      case kLong: push_decimal(take_line()); break;
      case kBinFloat: push_big_endian_float(take_number<uint64_t>()); break;
      case kShortBinString:
      case kShortBinUnicode: push_text(take(take_number<uint8_t>())); break;
      case kBinString:
      case kBinUnicode: push_text(take(take_number<uint32_t>())); break;

      case kEmptyTuple: push({.kind = Kind::kTuple}); break;
      case kTuple1: push({.kind = Kind::kTuple, .items = pop(1)}); break;
      case kTuple2: push({.kind = Kind::kTuple, .items = pop(2)}); break;
      case kTuple3: push({.kind = Kind::kTuple, .items = pop(3)}); break;
      case kTuple: push({.kind = Kind::kTuple, .items = pop_to_mark()}); break;
      case kEmptyList: push({.kind = Kind::kList}); break;
      case kAppend: extend(Kind::kList, pop(1)); break;
      case kAppends: extend(Kind::kList, pop_to_mark()); break;
      case kEmptyDict: push({.kind = Kind::kDict}); break;
      case kSetItem: extend(Kind::kDict, pop(2)); break;
      case kSetItems: extend(Kind::kDict, pop_to_mark()); break;

      case kGlobal: take_global(); break;
      case kStackGlobal: pop_global(); break;
      case kReduce: push_call(pop(2)); break;
      case kBuild: pop(1); break;  // Attributes, such as the `_metadata` of a state dict.
      case kBinPersId: push({.kind = Kind::kPersistent, .items = pop(1)}); break;

      case kBinPut: remember(take_number<uint8_t>()); break;
      case kLongBinPut: remember(take_number<uint32_t>()); break;
      case kMemoize: remember(memo_.size()); break;
      case kBinGet: recall(take_number<uint8_t>()); break;
      case kLongBinGet: recall(take_number<uint32_t>()); break;
      default:
        fail(
            "its pickle has the instruction {:#04x}, which tensors do not need. Save only tensors, with the default "
            "pickle_protocol",
            std::to_underlying(opcode));
    }
  }

  std::string_view take(size_t size) {
    if (size > bytes_.size()) damaged("its pickle ends too soon");
    const std::string_view taken = bytes_.substr(0, size);
    bytes_.remove_prefix(size);
    return taken;
  }

  template <typename T>
  T take_number() {
    T number;
    take(sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
    return number;
  }

  std::string_view take_line() {
    const std::string_view line = take(bytes_.find('\n'));
    take(1);
    return line;
  }

  ObjectId top() const {
    if (stack_.empty()) damaged("its pickle uses an object that is not there");
    return stack_.back();
  }

  std::vector<ObjectId> pop(size_t count) {
    if (count > stack_.size()) damaged("its pickle uses an object that is not there");
    std::vector<ObjectId> popped(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return popped;
  }

  std::vector<ObjectId> pop_to_mark() {
    if (marks_.empty() || marks_.back() > stack_.size()) damaged("its pickle ends a list that it has not begun");
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop(count);
  }

  void push(Object object) {
    stack_.push_back(pickle_.objects.size());
    pickle_.objects.push_back(std::move(object));
  }

  void push_integer(int64_t integer) { push({.kind = Kind::kInteger, .integer = integer}); }

  void push_text(std::string_view text) { push({.kind = Kind::kText, .text = std::string(text)}); }

  void push_big_endian_float(uint64_t bits) {
    push({.kind = Kind::kFloat, .number = std::bit_cast<double>(std::byteswap(bits))});
  }

  /// From two's complement of any length.
  void push_long(std::string_view digits) {
    if (digits.size() > sizeof(int64_t)) return push({.kind = Kind::kHugeInteger});
    const bool is_negative = !digits.empty() && (digits.back() & 0x80) != 0;
    int64_t integer = is_negative ? -1 : 0;
    std::memcpy(&integer, digits.data(), digits.size());
    push_integer(integer);
  }

  /// Protocol 1 spells truth values and long integers out.
  void push_decimal(std::string_view line) {
    if (line == "00" || line == "01") return push({.kind = Kind::kBool, .integer = line == "01" ? 1 : 0});
    if (line.ends_with('L')) line.remove_suffix(1);
    const std::optional<int64_t> integer = parse_number<int64_t>(line);
    push({.kind = integer ? Kind::kInteger : Kind::kHugeInteger, .integer = integer.value_or(0)});
  }

  void extend(Kind kind, const std::vector<ObjectId>& items) {
    Object& holder = pickle_.objects[top()];
    if (holder.kind != kind || (kind == Kind::kDict && items.size() % 2 != 0)) {
      damaged("its pickle adds items to something that cannot hold them");
    }
    holder.items.append_range(items);
  }

  void push_global(std::string_view module, std::string_view name) {
    std::string whole = fmt::format("{}.{}", module.substr(0, kLongestName), name.substr(0, kLongestName));
    check_(whole);
    push({.kind = Kind::kGlobal, .text = std::move(whole)});
  }

  void take_global() {
    const std::string_view module = take_line();
    const std::string_view name = take_line();
    push_global(module, name);
  }

  void pop_global() {
    const std::vector<ObjectId> parts = pop(2);
    push_global(pickle_.objects[parts[0]].text, pickle_.objects[parts[1]].text);
  }

  void push_call(std::vector<ObjectId> function_and_arguments) {
    Object call = {.kind = Kind::kCall, .items = std::move(function_and_arguments)};
    const bool makes_dict = pickle_.item(call, 0, Kind::kGlobal).text == "collections.OrderedDict";
    const bool has_arguments = !pickle_.item(call, 1, Kind::kTuple).items.empty();
    push(makes_dict && !has_arguments ? Object{.kind = Kind::kDict} : std::move(call));
  }

  void remember(size_t key) { memo_[key] = top(); }

  void recall(size_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) damaged("its pickle uses an object that is not there");
    stack_.push_back(found->second);
  }

  std::string_view& bytes_;
  const GlobalCheck& check_;
  Pickle pickle_;
  std::vector<ObjectId> stack_;
  std::vector<size_t> marks_;
  std::map<size_t, ObjectId> memo_;
};

}  // namespace

const Object& Pickle::item(const Object& holder, size_t position) const {
  if (position >= holder.items.size()) damaged("its pickle lacks a part of a tensor");
  return objects[holder.items[position]];
}

const Object& Pickle::item(const Object& holder, size_t position, Object::Kind kind) const {
  const Object& found = item(holder, position);
  if (found.kind != kind) damaged("its pickle describes a tensor in an unknown way");
  return found;
}

Pickle take_pickle(std::string_view& bytes, const GlobalCheck& check) { return Unpickler(bytes, check).run(); }

void damaged(std::string_view what) { fail("it is truncated or damaged: {}. Save or copy it again", what); }

}  // namespace biopsy::torch_save
