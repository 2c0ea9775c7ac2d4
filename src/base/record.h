// A result's one description. Its JSON and its class in python/biopsy/results.py both come from its `record_of`.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json.h"

namespace biopsy {

/// A value whose key may be left out of the JSON.
template <typename T>
struct Omissible {
  std::optional<T> value;
};

/// Named fields, each with its value and its type.
///
/// A `record_of(const T&)` returns one list and does not branch, since the class is that of a default `T`. What varies
/// goes into a value, with `null_unless` or `only_if`.
class Record {
 public:
  /// Gives a type as Python spells it, and adds the records that it names to `used`.
  using Annotator = std::string (*)(std::vector<Record>& used);

  struct Field {
    std::string_view key;
    std::optional<Json> value;  ///< Nothing if the key is left out.
    Annotator annotation = nullptr;
    bool is_omissible = false;
    std::string_view doc;  ///< For Python.
  };

  /// A key and its value, or a record whose fields are taken over.
  struct Entry {
    template <typename T>
    Entry(std::string_view key, const T& value, std::string_view doc = {});
    template <typename T>
    Entry(std::string_view key, const Omissible<T>& value, std::string_view doc = {});
    Entry(Record inner) : fields(std::move(inner.fields)) {}
    template <typename T>
    Entry(const Omissible<T>& inner);

    mutable std::vector<Field> fields;  ///< So that a large value can be moved out of an initialiser list.
  };

  /// `python_class` may name a base from python/biopsy/_result.py, as in "OutputRow(Row)".
  Record(std::string_view python_class, std::initializer_list<Entry> entries);

  Json json() &&;

  std::string_view python_class;
  std::vector<Field> fields;
};

/// How a type is written in JSON, and what Python calls it. Any that is not listed below needs a `record_of`.
template <typename T>
struct FieldType {
  static Json json(const T& value) { return record_of(value).json(); }
  static std::string annotation(std::vector<Record>& used) {
    const std::string_view python_class = used.emplace_back(record_of(T{})).python_class;
    return std::string(python_class.substr(0, python_class.find('(')));
  }
};

template <typename T>
  requires std::is_arithmetic_v<T> || std::is_convertible_v<T, std::string_view> || std::same_as<T, Path>
struct FieldType<T> {
  static Json json(const T& value) { return value; }
  static std::string annotation(std::vector<Record>& /*used*/) {
    if (std::same_as<T, bool>) return "bool";
    if (std::integral<T>) return "int";
    if (std::floating_point<T>) return "float";
    return std::same_as<T, Path> ? "Path" : "str";
  }
};

template <typename T>
struct FieldType<std::optional<T>> {
  static Json json(const std::optional<T>& value) { return value ? FieldType<T>::json(*value) : Json(); }
  static std::string annotation(std::vector<Record>& used) { return FieldType<T>::annotation(used) + " | None"; }
};

template <typename T>
struct FieldType<std::vector<T>> {
  static Json json(const std::vector<T>& items) {
    Json list = Json::array();
    for (const T& item : items) list.push_back(FieldType<T>::json(item));
    return list;
  }
  static std::string annotation(std::vector<Record>& used) { return "list[" + FieldType<T>::annotation(used) + "]"; }
};

template <typename T>
struct FieldType<std::vector<std::pair<std::string, T>>> {
  static Json json(const std::vector<std::pair<std::string, T>>& pairs) {
    Json object = Json::object();
    for (const auto& [name, value] : pairs) object[name] = FieldType<T>::json(value);
    return object;
  }
  static std::string annotation(std::vector<Record>& used) {
    return "dict[str, " + FieldType<T>::annotation(used) + "]";
  }
};

template <typename T>
Json json_of(const T& value) {
  return FieldType<T>::json(value);
}

template <typename T>
std::optional<T> null_unless(bool condition, const T& value) {
  return condition ? std::optional(value) : std::nullopt;
}

/// Leaves the key out otherwise. Python then has None, or an empty list.
template <typename T>
Omissible<T> only_if(bool condition, const T& value) {
  return {condition ? std::optional<T>(std::in_place, value) : std::nullopt};
}

template <typename T>
Omissible<std::vector<T>> unless_empty(const std::vector<T>& items) {
  return only_if(!items.empty(), items);
}

/// For a figure that may be infinite or NaN, and a path that may be empty. Python has None for those.
template <typename T>
std::optional<T> may_be_none(const T& value) {
  return value;
}

template <typename T>
Record::Entry::Entry(std::string_view key, const T& value, std::string_view doc) {
  fields.push_back({key, json_of(value), FieldType<T>::annotation, false, doc});
}

template <typename T>
Record::Entry::Entry(std::string_view key, const Omissible<T>& value, std::string_view doc) {
  fields.push_back({key, value.value.transform(json_of<T>), FieldType<T>::annotation, true, doc});
}

template <typename T>
Record::Entry::Entry(const Omissible<T>& inner) : Entry(record_of(inner.value.value_or(T{}))) {
  for (Field& field : fields) {
    field.is_omissible = true;
    if (!inner.value) field.value.reset();
  }
}

}  // namespace biopsy
