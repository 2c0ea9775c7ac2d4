// A disclosure as it is printed, and as a repro folder stores it.
#pragma once

#include "base/record.h"

namespace biopsy {

std::string to_text(const Disclosure& disclosure);
Record record_of(const Disclosure& disclosure);

}  // namespace biopsy
