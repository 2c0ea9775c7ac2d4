#pragma once

#include "pair/pair.h"

namespace biopsy::conversion {

/// Where names and types leave ports or their layouts open, takes the pairing under which most of the two models'
/// values agree. Returns a warning that says what it chose, and throws an `Error` if the data does not tell.
std::vector<std::string> settle_ports(Checker& checker, const Case& converted, const Case& original,
                                      PairedSamples& samples, double timeout_seconds);

}  // namespace biopsy::conversion
