// Real values of a graph.
#pragma once

#include <optional>

#include "exec/executor.h"
#include "graph/dataflow.h"

namespace biopsy {

/// How to record; without an executor, nothing is. Exposing values can cure a fusion bug, so the runner is a reference.
struct Recorder {
  Executor* executor = nullptr;
  Side runner;
  uint64_t seed = 0;
  double timeout_seconds = kDefaultTimeoutSeconds;
  Cutoff cutoff;
  std::stop_token stop;
  bool must_load = false;  ///< As in `RunLimits`.

  bool can_run() const { return executor != nullptr; }
};

struct Recorded {
  Recording values;                ///< The inputs, and each result that could be had.
  std::optional<Failure> failure;  ///< Why the whole graph did not run. The longest prefix that does was recorded.
};

enum class Wanted : uint8_t {
  kEveryValue,
  kExposedOutputs,  ///< The model's own outputs, from a run that gives every value.
  kOutputs,
};

/// Runs the main region with every value made an output, unless only the outputs are wanted. Where values or weights
/// are large, it runs a window of nodes at a time.
Recorded record(const Graph& graph, const Recording& inputs, const Recorder& recorder,
                Wanted wanted = Wanted::kEveryValue);

/// The main region with every value an output, those that were outputs before among them.
Graph with_values_exposed(const Graph& graph);

/// Records the case's values afresh, and gives them the types that they have. Fixed sizes follow from fixed inputs,
/// but a model with free sizes keeps them, as the bug may need that.
void refresh(Case& subject, const Recorder& recorder);

/// Gives values the types and shapes that they had. With `pin`, sizes that were free become fixed.
void apply_types(Graph& graph, const Recording& recording, bool pin);

/// What the inputs of `hoisted`, a region as a model of its own, hold on the first run by its first caller.
Recording entry_values(const Dataflow& flow, RegionId region, const Graph& hoisted, const Recording& outer);

}  // namespace biopsy
