#pragma once

#include <string>

#include "biopsy/common.h"

namespace biopsy {

/// The user's own file that a runner specification names, which is an input like the model. Empty if there is none.
inline Path runner_script(const std::string& spec) {
  if (const size_t end = spec.find(".py:"); end != std::string::npos) return spec.substr(0, end) + ".py";
  return spec.ends_with(".py") ? spec : "";
}

}  // namespace biopsy
