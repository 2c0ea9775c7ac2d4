#pragma once

#include <concepts>
#include <limits>
#include <nlohmann/json.hpp>
#include <string>

#include "biopsy/common.h"

namespace biopsy {

template <typename T, typename = void>
struct JsonConversion : nlohmann::adl_serializer<T> {};

/// The library would cast 1e99 to an integer, which is undefined.
template <std::integral T>
struct JsonConversion<T> : nlohmann::adl_serializer<T> {
  template <typename J>
  static void from_json(const J& json, T& value) {
    if (const auto* number = json.template get_ptr<const double*>()) {
      using Range = std::numeric_limits<T>;
      if (*number < static_cast<double>(Range::min()) || *number >= static_cast<double>(Range::max())) {
        throw J::out_of_range::create(406, "a number is out of range", &json);
      }
    }
    nlohmann::adl_serializer<T>::from_json(json, value);
  }
};

/// Keeps keys in the order written. Looking one up is linear, so large tables are arrays.
using Json = nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool, int64_t, uint64_t, double,
                                  std::allocator, JsonConversion>;

/// The `version` of every document that we print or store.
constexpr int kJsonVersion = 1;

/// Indented, with a final newline. Text may hold any bytes; see base/lossless_json.h.
std::string dump(const Json& json);
std::string dump_line(const Json& json);

/// `source` names the text in the error message.
Json parse_json(const std::string& text, const Path& source);

}  // namespace biopsy
