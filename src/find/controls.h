// A failure is the model's only if an innocent model passes. Each function throws an `Error` that says why not.
#pragma once

#include "search/search.h"

namespace biopsy {

/// For a crash, an error or a hang of a runner, which `accused` seeks. The innocent models have other operators than
/// its case: common ones that come with biopsy, or else those of the user's `whole` model.
void control_runner(Checker& checker, const Question& accused, const Case& whole);

/// A check command's status does not say why it fails, so its innocent models have no nodes, but are cut and renamed
/// as the search's are. This comes before the search.
void control_command(Search& search);

/// After it: the inputs that the best case has come to must not be what the command fails on.
void control_command_again(Search& search);

}  // namespace biopsy
