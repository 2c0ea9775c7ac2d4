// A check command is a black box: its status does not say why it fails. So it is also given innocent models, cut and
// renamed as the search's are, and has to pass those. Both functions throw an `Error` that says why it cannot be used.
#pragma once

#include "search/search.h"

namespace biopsy {

/// Before the search. False where the command refuses any model without nodes, so that there is no closing control.
bool run_opening_control(Search& search);

/// After it: the inputs that the best case has come to must not be what the command fails on.
void run_closing_control(Search& search);

}  // namespace biopsy
