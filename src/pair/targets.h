// The figures that a user demands of a converted model.
#pragma once

#include "biopsy/conversion.h"

namespace biopsy::conversion {

/// Throws an `Error` for one that no figure can have.
void check_targets(const Targets& targets);

/// One for each target, at the output that is worst for it.
std::vector<Gate> gates_for(const Targets& targets, const std::vector<OutputFigures>& figures);
bool are_met(const std::vector<Gate>& gates);

/// About the SQNR that meeting them all takes.
double equivalent_db(const Targets& targets);

}  // namespace biopsy::conversion
