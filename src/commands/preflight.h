#pragma once

#include "biopsy/reduce.h"
#include "bundle/session.h"
#include "exec/inputs.h"
#include "find/finders.h"

namespace biopsy {

/// Gives the two sides of the `setup` their precisions, where numbers are compared. Cases are made after that.
void learn_precisions(Search& search, Setup& setup, const Graph& model, ReduceReport& report);

/// Lets outputs that are held to be right choose the reference of the `setup`: those of --expected, or of a reference
/// that knows no part of the model. False, with the reason in the `report`, if none gives them.
bool settle_reference(Search& search, Setup& setup, const std::vector<Case>& samples, const ReduceOptions& options,
                      ReduceReport& report);

/// Looks for a failure, and aims the search at it. Without one, the `report` has the outcome and says what was judged.
std::optional<Fails> aim_at_failure(Search& search, const Inquiry& inquiry, const ReduceOptions& options,
                                    ReduceReport& report);

/// Makes the failing case, as biopsy writes it, the search's best. Gives the reason if it no longer fails then.
std::optional<Unknown> accept_as_rewritten(Search& search, const Fails& found);

/// For a search with a best case. If its outputs only drift, the `report` says so. Else `found` may gain suspects.
bool is_drift(Search& search, Fails& found, ReduceReport& report);

/// All of those steps, for a command that writes no folder. Without a failure, the `report` says why.
std::optional<Fails> find_first_failure(Search& search, Setup& setup, const ReduceOptions& asked, const Graph& graph,
                                        const Inputs& inputs, ReduceReport& report);

}  // namespace biopsy
