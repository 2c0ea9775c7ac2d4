// The parts that several reports share.
#pragma once

#include <string>
#include <vector>

#include "anonymize/disclosure.h"
#include "base/json.h"
#include "base/text.h"
#include "exec/failure.h"

namespace biopsy {

std::string to_text(const TensorSummary& summary);
Json json_of(const TensorSummary& summary);

}  // namespace biopsy
