// Runs cones of the converted model on the original's values, so that no error comes from further up. Those that do
// not touch run side by side as one model.
#pragma once

#include <span>
#include <vector>

#include "pair/cones.h"

namespace biopsy::conversion {

struct Probe {
  struct Feed {
    ValueId entry = kNone;  ///< Of the converted model.
    ValueId original = kNone;
    Reordering order;

    bool operator==(const Feed&) const = default;
  };
  std::vector<NodeId> nodes;
  std::vector<Feed> feeds;
  std::vector<ValueId> faces;  ///< Its results.
};

Probe probe_of(const Pair& pair, const Links& links, std::span<const ValueId> roots);

struct Probed {
  std::vector<Recording> results;                ///< For each recording, the faces of all probes that ran.
  std::vector<std::optional<Failure>> failures;  ///< For each probe.
};

/// `recordings` are the original's.
Probed run_probes(const Pair& pair, std::span<const Probe> probes, std::span<const Recording> recordings);

/// The probe by itself, with its inputs.
Case case_of(const Pair& pair, const Probe& probe, const Recording& recording);

}  // namespace biopsy::conversion
