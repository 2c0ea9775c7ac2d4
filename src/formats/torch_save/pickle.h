// Reads a Python pickle as data. A call is only noted, with its arguments; nothing is imported or run.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace biopsy::torch_save {

/// A position in a pickle's table. Objects may be shared, and may hold themselves.
using ObjectId = uint32_t;

struct Object {
  enum class Kind : uint8_t {
    kNone,
    kBool,
    kInteger,
    kHugeInteger,  ///< Of more than 64 bits. Its value is not kept.
    kFloat,
    kText,
    kTuple,
    kList,
    kDict,        ///< Ordered or not. Its `items` are keys and values in turn.
    kGlobal,      ///< A class or function; `text` is "module.name".
    kCall,        ///< Its `items` are a global and a tuple of arguments.
    kPersistent,  ///< Refers to something outside the pickle, by its one item.
  };

  Kind kind = Kind::kNone;
  int64_t integer = 0;
  double number = 0;
  std::string text;
  std::vector<ObjectId> items;
};

struct Pickle {
  std::vector<Object> objects;
  ObjectId root = 0;

  /// Throws `Error` if there is no such item.
  const Object& item(const Object& holder, size_t position) const;
  /// The same, also if it is of another kind.
  const Object& item(const Object& holder, size_t position, Object::Kind kind) const;
};

/// Sees each global's name as soon as it is met, and throws to refuse it.
using GlobalCheck = std::function<void(const std::string& name)>;

/// Reads one pickle of protocol 1 to 5 off the front of `bytes`.
Pickle take_pickle(std::string_view& bytes, const GlobalCheck& check);

[[noreturn]] void damaged(std::string_view what);

}  // namespace biopsy::torch_save
