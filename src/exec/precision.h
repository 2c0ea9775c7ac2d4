#pragma once

#include <optional>
#include <string_view>

#include "base/record.h"
#include "biopsy/precision.h"

namespace biopsy {

constexpr double kLargestFloat16 = 65504;
constexpr double kLeastNormalFloat16 = 0x1p-14;

/// "f32", "tf32", "f16", "bf16", or several of them joined by "+". Nothing for any other text.
std::optional<Precision> precision_named(std::string_view names);

/// What covers both. Its statement is the first's.
Precision coarser(Precision first, const Precision& second);

/// One of those names, or int8. Throws an `Error` for any other.
Precision precision_of_converter(const std::string& name);

Record record_of(const Precision& precision);

}  // namespace biopsy
