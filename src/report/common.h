// The parts that several reports share.
#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "biopsy/reduce.h"

namespace biopsy {

/// A heading and its indented lines; nothing if there are none.
std::string section(std::string_view heading, const std::vector<std::string>& lines);

/// Makes each line printable, and indents it.
std::string indented(std::string_view text);

std::string to_text(const Disclosure& disclosure);
Json json_of(const Disclosure& disclosure);

std::string to_text(const TensorSummary& summary);
Json json_of(const TensorSummary& summary);

Json json_of(const Failure& failure);

/// Without paths and original names.
Json shareable_json(const ReduceReport& report);

}  // namespace biopsy
