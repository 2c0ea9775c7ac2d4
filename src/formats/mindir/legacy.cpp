#include "formats/mindir/legacy.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace biopsy::mindir_io {
namespace {

/// Reads "Tuple[value1,List[value2,],]," and "shape1,".
class NestingParser {
 public:
  NestingParser(const AttributeProto& flat, std::string_view text) : flat_(flat), rest_(text) {}

  void parse(AttributeProto& out, int depth = 0) {
    if (depth > limits::kMessageNesting) damaged();
    const bool is_tuple = skip("Tuple[");
    if (is_tuple || skip("List[")) {
      out.set_type(is_tuple ? AttributeProto::TUPLE : AttributeProto::LIST);
      while (!skip("]")) parse(*out.add_values(), depth + 1);
    } else {
      const std::string_view word = rest_.substr(0, rest_.find_first_of(",]"));
      rest_.remove_prefix(word.size());
      word.starts_with("value") ? take_element(word, out) : take_tensor(word, out);
    }
    skip(",");
  }

 private:
  bool skip(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  [[noreturn]] void damaged() const {
    fail("it is damaged: the attribute {} does not hold what its description {} says", quote(flat_.name()),
         quote(flat_.ref_attr_name()));
  }

  void take_element(std::string_view word, AttributeProto& out) const {
    const int number = parse_number<int>(word.substr(std::string_view("value").size())).value_or(0);
    const auto element = [&](const auto& array) {
      if (number < 1 || number > array.size()) damaged();
      return array[number - 1];
    };
    out.set_type(flat_.type());
    switch (flat_.type()) {
      case AttributeProto::FLOAT: return out.add_floats(element(flat_.floats()));
      case AttributeProto::DOUBLE: return out.add_doubles(element(flat_.doubles()));
      case AttributeProto::STRING: return out.add_strings(element(flat_.strings()));
      default: return out.add_ints(element(flat_.ints()));
    }
  }

  /// A monad in a tuple's type has a word but no tensor.
  void take_tensor(std::string_view word, AttributeProto& out) const {
    if (word.empty()) damaged();
    const auto found = std::ranges::find(flat_.tensors(), word, [](const TensorProto& t) { return t.name(); });
    if (found == flat_.tensors().end()) return;
    out.set_type(AttributeProto::TENSORS);
    *out.add_tensors() = *found;
  }

  const AttributeProto& flat_;
  std::string_view rest_;
};

}  // namespace

const AttributeProto& upgraded(const AttributeProto& proto, google::protobuf::Arena& arena) {
  const std::string_view description = proto.ref_attr_name();
  if (description.empty()) return proto;
  AttributeProto& result = *google::protobuf::Arena::Create<AttributeProto>(&arena);
  const std::string_view nesting = description.substr(description.find(':') + 1);
  const bool is_nested = nesting.starts_with("Tuple[") || nesting.starts_with("List[");
  if (proto.values().empty() && (is_nested || description.starts_with("shape:"))) {
    result.set_name(proto.name());
    if (!nesting.empty()) NestingParser(proto, nesting).parse(result);
    return result;
  }
  result = proto;
  result.clear_ref_attr_name();
  if (description.starts_with("tensor") || description.starts_with("type")) result.set_type(AttributeProto::TENSORS);
  if (description.starts_with("none")) result.set_type(AttributeProto::NONE);
  if (description == "Monad:UMonad") result.set_type(AttributeProto::UMONAD);
  if (description == "Monad:IOMonad") result.set_type(AttributeProto::IOMONAD);
  return result;
}

bool is_result_type(const AttributeProto& proto) {
  return proto.ref_attr_name().empty() ? proto.name() == "shape" : proto.ref_attr_name().starts_with("shape:");
}

}  // namespace biopsy::mindir_io
