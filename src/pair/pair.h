// A converted model and its original, ready for experiments.
#pragma once

#include <expected>
#include <span>

#include "exec/series.h"
#include "pair/families.h"
#include "pair/paired_samples.h"
#include "search/checker.h"

namespace biopsy::conversion {

/// Two float32 kernels of one runtime agree to some 120 dB, and 16-bit integers reach 90.
constexpr double kExactDb = 100;
/// Two runtimes fit their curves and order their sums differently.
constexpr double kExactAcrossFormatsDb = 80;
/// Below this a result says little of where it belongs.
constexpr double kAlikeDb = 3;
/// Values that are this close belong together, whatever the graphs say.
constexpr double kSureDb = 20;

/// Throws an `Error` for two models whose insides cannot be compared. The cases name their files.
void check_pair(const Case& converted, const Case& original, const Ports& ports);

/// The model with every activation of one run among its values, and with the types that those show.
std::expected<Case, Failure> with_activations(Checker& checker, Case model, const Recording& inputs,
                                              double timeout_seconds);

/// Throws the `Error` for two models that have nothing to do with each other.
[[noreturn]] void fail_as_unrelated(const Case& converted, const Case& original, std::string_view evidence);

class Pair {
 public:
  struct Member {
    /// `values` holds every activation on one sample, and the graph has the types that those show.
    Case model;
    Dataflow flow;

    explicit Member(Case recorded) : model(std::move(recorded)), flow(model.graph) {}
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;
    const Graph& graph() const { return model.graph; }
    const Value& value(ValueId id) const { return model.graph.values[id]; }
    /// Null unless the value was recorded as a tensor.
    const Tensor* first_tensor(ValueId id) const;
    /// Whether it was recorded, is computed from the inputs, and holds some plain numbers. `id` may be kNone.
    bool is_varying(ValueId id) const;
    /// The same for real numbers.
    bool is_activation(ValueId id) const { return is_varying(id) && declared_coding(value(id)); }
    Coding coding(ValueId id) const { return declared_coding(value(id)).value_or(Coding{value(id).type.dtype}); }
    /// The one operand whose elements a reshape, a transposition or a copy has passed on to this value; else kNone.
    ValueId moved_operand(ValueId id) const;
    bool only_moves(ValueId id) const { return moved_operand(id) != kNone; }
    ValueId before_moves(ValueId id) const;
  };

  /// Records both models on the sample by which they are to be matched.
  Pair(Checker& checker, const Case& converted, const Case& original, const PairedSamples& samples, size_t sample,
       double timeout_seconds);

  const Ports& ports() const { return samples.ports; }
  /// Of a value of the converted model. Integers are taken as they are.
  Coding coding_of(ValueId member) const { return families.coding(member).value_or(converted.coding(member)); }
  /// Above this a result has no error.
  double exact_db() const { return ports().is_foreign() ? kExactAcrossFormatsDb : kExactDb; }
  /// An SQNR below this is more than the arithmetic of these nodes, and of the runners, explains.
  double rounding_db(const std::vector<NodeId>& of_converted, const std::vector<NodeId>& of_original) const;

  /// Runs a graph on the runner of one side, as one check.
  std::optional<Failure> run(const Member& side, Graph graph, const Series& series) const;
  /// Every activation of the original, for each of these samples.
  std::vector<Recording> record_original(std::span<const size_t> chosen) const;

  Checker& checker;
  const PairedSamples& samples;
  const size_t first_sample;
  const double timeout_seconds;
  const Member converted;
  const Member original;
  const Families families;  ///< Of the converted model.

 private:
  Pair(Checker& checker, std::array<Case, 2> recorded, const PairedSamples& samples, size_t sample,
       double timeout_seconds);
};

/// Throws the `Error` for a model that has to run, and does not.
[[noreturn]] void fail_to_run(const Case& model, const Failure& failure, std::string_view how = "");

}  // namespace biopsy::conversion
