#pragma once

#include "run/region_view.h"

namespace biopsy {

/// A model that might show the failure, with its inputs and whatever else is known of its values.
struct Candidate {
  Graph graph;
  Recording values;
  /// An edit has changed what the nodes compute, so only the inputs in `values` still hold.
  bool stale = false;
  bool fully_recorded = false;
};

/// Takes from `values` what the graph has a use for, and generates the inputs that are missing. Nothing if that fails.
std::optional<Candidate> make_candidate(Graph graph, const Recording& values, uint64_t seed);

/// Records the candidate's values afresh, and gives them the types that they have. Fixed sizes follow from fixed
/// inputs, but a model with free sizes keeps them, as the bug may need that.
void refresh(Candidate& candidate, const Recorder& recorder);

/// Changes with anything that a check could see.
uint64_t fingerprint(const Candidate& candidate);

/// Writes `model.<ext>` and `inputs.npz`, and returns the path of the first.
Path write_candidate(const Candidate& candidate, const Path& folder);

/// Writes `inputs_file(folder)`, and beside it the same in the format's own form, if it has one.
void write_inputs(const Candidate& candidate, const Path& folder);

inline Path inputs_file(const Path& folder) { return folder / "inputs.npz"; }

}  // namespace biopsy
