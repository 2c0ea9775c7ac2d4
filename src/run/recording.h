// Real values of a graph, and running graphs on them.
#pragma once

#include <optional>
#include <unordered_map>

#include "graph/dataflow.h"
#include "run/runner.h"

namespace biopsy {

/// Values by key, so it stays valid for every cut of the graph. The data is on disk.
using Recording = std::unordered_map<Key, Datum>;

/// What the recording has for the main region's inputs, or outputs, under the names that a runner uses.
Arrays input_arrays(const Graph& graph, const Recording& recording);
Arrays output_arrays(const Graph& graph, const Recording& recording);

/// Enters a run's outputs under their values' keys.
void add_outputs(const Graph& graph, const Arrays& outputs, Recording& recording);

/// Writes the graph and its inputs to scratch files, and runs them. `request` supplies all but the paths.
RunResult run_graph(const Runner& runner, const Graph& graph, const Recording& inputs, RunRequest request = {});

struct Recorded {
  Recording values;                ///< The inputs, and each result that could be had.
  std::optional<Failure> failure;  ///< Why the whole graph did not run. The longest prefix that does was recorded.
};

/// Runs the main region with every value made an output. That can cure a fusion bug, so use the reference.
Recorded record(const Graph& graph, const Recording& inputs, const Runner& runner,
                double timeout_seconds = kDefaultTimeoutSeconds);

/// Gives values the types and shapes that they had. With `pin`, sizes that were free become fixed.
void apply_types(Graph& graph, const Recording& recording, bool pin);

/// What the inputs of `hoisted`, a region as a model of its own, hold on the first run by its first caller.
Recording entry_values(const Dataflow& flow, RegionId region, const Graph& hoisted, const Recording& outer);

}  // namespace biopsy
