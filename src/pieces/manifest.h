#pragma once

#include <string>

#include "biopsy/explode.h"

namespace biopsy {

/// The content of `manifest.json`.
std::string manifest_of(const ExplodeReport& report);

}  // namespace biopsy
