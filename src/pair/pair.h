// A converted model and its original, ready for experiments.
#pragma once

#include <span>

#include "exec/series.h"
#include "pair/counterpart.h"
#include "pair/families.h"
#include "search/checker.h"

namespace biopsy::conversion {

/// Throws an `Error` for two models whose insides cannot be compared. The cases name their files.
void check_pair(const Case& converted, const Case& original);

/// Throws the `Error` for two models that have nothing to do with each other.
[[noreturn]] void fail_as_unrelated(const Case& converted, const Case& original, std::string_view evidence);

class Pair {
 public:
  struct Member {
    /// `values` holds every activation on the first sample, and the graph has the types that those show.
    Case model;
    Dataflow flow;

    explicit Member(Case recorded) : model(std::move(recorded)), flow(model.graph) {}
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;
    const Graph& graph() const { return model.graph; }
    const Value& value(ValueId id) const { return model.graph.values[id]; }
    /// Null unless the value was recorded as a tensor.
    const Tensor* first_tensor(ValueId id) const;
  };

  /// Records both models. The samples' first model is the converted one.
  Pair(Checker& checker, const Case& converted, const Case& original, const PairedSamples& samples,
       double timeout_seconds);

  /// Runs a graph on the runner of one side, as one check.
  std::optional<Failure> run(const Member& side, Graph graph, const Series& series) const;
  /// Every activation of the original, for each of these samples.
  std::vector<Recording> record_original(std::span<const size_t> chosen) const;

  Checker& checker;
  const PairedSamples& samples;
  const double timeout_seconds;
  const Member converted;
  const Member original;
  const Families families;  ///< Of the converted model.
  /// For each output of the converted model, the original's.
  const std::vector<ValueId> original_outputs;
};

/// Throws the `Error` for a model that has to run, and does not.
[[noreturn]] void fail_to_run(const Case& model, const Failure& failure, std::string_view how = "");

}  // namespace biopsy::conversion
