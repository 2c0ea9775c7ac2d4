// The parts that several reports share.
#pragma once

#include <string>
#include <vector>

#include "anonymize/disclosure.h"
#include "base/json.h"
#include "base/text.h"
#include "biopsy/reduce.h"
#include "run/failure.h"

namespace biopsy {

std::string to_text(const TensorSummary& summary);
Json json_of(const TensorSummary& summary);

/// Without paths and original names.
Json shareable_json(const ReduceReport& report);

}  // namespace biopsy
