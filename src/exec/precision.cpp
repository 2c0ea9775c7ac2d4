#include "exec/precision.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"

namespace biopsy {

std::optional<Precision> precision_named(std::string_view names) {
  static const std::map<std::string, Precision> types = {
      {"f32", {}}, {"tf32", {10, false}}, {"f16", {10, true}}, {"bf16", {7, false}}};
  std::optional<Precision> result;
  for (const std::string& name : split(names, "+")) {
    if (!types.contains(name)) return std::nullopt;
    result = coarser(result.value_or(Precision{}), types.at(name));
  }
  return result;
}

Precision precision_of_converter(const std::string& name) {
  std::optional<Precision> precision = name == "int8" ? Precision{.bits = 7, .quantizes = true} : precision_named(name);
  if (!precision) fail("a converter states the precision {}. That has to be f32, f16, bf16 or int8.", quote(name));
  if (precision->is_reduced()) precision->statement = "A converter rounds to " + name + " by design.";
  return *precision;
}

Precision coarser(Precision first, const Precision& second) {
  first.bits = std::min(first.bits, second.bits);
  first.has_float16_range |= second.has_float16_range;
  first.rounds_sums |= second.rounds_sums;
  first.quantizes |= second.quantizes;
  return first;
}

Record record_of(const Precision& precision) {
  return {"Precision",
          {{"bits", precision.bits, "Behind the point: 23 for float32, 10 for TF32 and float16, 7 for bfloat16."},
           {"has_float16_range", precision.has_float16_range},
           {"rounds_sums", precision.rounds_sums},
           {"statement", precision.statement}}};
}

}  // namespace biopsy
