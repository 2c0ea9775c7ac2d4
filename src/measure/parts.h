// Runs some nodes of a graph by themselves, on the values that the reference gave the whole.
#pragma once

#include <optional>
#include <string>

#include "measure/deviation.h"

namespace biopsy {

/// Two runners, and how they are compared.
struct Comparison {
  const Runner& runner;
  const Runner& reference;
  std::optional<double> rtol;
  std::optional<double> atol;
  double timeout_seconds = kDefaultTimeoutSeconds;
  uint64_t seed = 0;
  size_t jobs = 0;
  ProgressListener progress;
  /// The runner fails on the whole model, so a failure is sought instead of wrong numbers.
  bool seeks_failure = false;

  Tolerance tolerance_for(const Graph& graph) const { return choose_tolerance(graph, rtol, atol); }
  bool is_sought(const std::optional<Failure>& failure, const std::optional<Deviation>& deviation) const {
    return seeks_failure ? failure.has_value() : is_wrong(deviation);
  }
};

struct PartResult {
  std::optional<Failure> failure;      ///< The runner's, where the reference has none.
  std::optional<Deviation> deviation;  ///< Of the worst result.
  Recording outputs;                   ///< The runner's.
  std::string note;                    ///< Why nothing could be concluded.
};

/// The main region's nodes without constants: in the file's order, unless that is not one in which they can run.
std::vector<NodeId> running_order(const Dataflow& flow);

/// The results that something reads. Runtimes may leave the others unset.
std::vector<ValueId> used_results(const Dataflow& flow, NodeId node);

/// Such a node comes with every cut that reads it. Delegates fold it away, and may give zeros if it is exposed.
bool only_prepares_constants(const Dataflow& flow, NodeId node);

/// The nodes as a model whose outputs are what other nodes read. Exposing more could cure a fusion bug.
Graph cut_part(const Dataflow& flow, std::vector<NodeId> nodes);

/// `recorded` feeds the part, and holds what it should give.
PartResult try_part(const Graph& part, const Recording& recorded, const Tolerance& tolerance,
                    const Comparison& comparison);

/// Whether a node of any region gives other results on each run.
bool has_random_node(const Dataflow& flow);

}  // namespace biopsy
