// The JSON in which Polygraphy saves inputs and outputs.
#pragma once

#include "base/json.h"
#include "data/ports.h"

namespace biopsy {

bool looks_like_json(const Bytes& file);

/// A list with one object per sample, or one such object.
std::vector<Arrays> read_json_samples(Json document, Ports ports);

}  // namespace biopsy
