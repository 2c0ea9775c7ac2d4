// Finds the original's values in a model of another format, where names, layouts and operators are all different.
//
// The walk goes through the converted model, and links each value to the one that it resembles most. Behind a fault
// nothing resembles anything. There it has `bridge` find the link past which the models agree again, and runs what
// follows on the original's values.
#pragma once

#include "pair/cones.h"

namespace biopsy::conversion {

/// The inputs come first.
Links match_by_data(const Pair& pair);

}  // namespace biopsy::conversion
