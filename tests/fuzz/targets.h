#pragma once

#include <string_view>
#include <vector>

#include "mutators.h"

namespace biopsy::fuzz {

/// One reader, with what the commands go on to do with its result. It may throw `Error`, and nothing else.
struct Target {
  std::string_view name;
  std::function<void(const std::string& data)> read;
  Mutator mutate = mutate_bytes;
};

const std::vector<Target>& all_targets();

}  // namespace biopsy::fuzz
