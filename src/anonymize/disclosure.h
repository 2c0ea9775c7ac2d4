// A disclosure as it is printed, and as a repro folder stores it.
#pragma once

#include "base/json.h"

namespace biopsy {

std::string to_text(const Disclosure& disclosure);
Json json_of(const Disclosure& disclosure);

}  // namespace biopsy
