// Lines up the inputs and outputs of two models.
#pragma once

#include <functional>

#include "data/larger_sizes.h"
#include "exec/recording.h"

namespace biopsy {

/// For each of `ports`, the one among `other_ports` that goes with it. `kind` is "input" or "output".
/// Equal names always go together. The rest go by their types where those leave no choice, and else by position,
/// unless a name has shown that the two models differ in order. Throws an `Error` where that leaves a guess.
std::vector<ValueId> counterparts(const Graph& graph, const std::vector<ValueId>& ports, const Graph& other,
                                  const std::vector<ValueId>& other_ports, std::string_view kind);

/// The same inputs for `other`, converted where it takes another precision or quantisation.
Recording inputs_for(const Graph& other, const Graph& graph, const Recording& inputs);

/// The inputs of two models. The user's may have the names and types of either. The graphs must outlive it.
class PairedSamples {
 public:
  PairedSamples(const Graph& first, const Graph& second, const InputOptions& options, uint64_t seed);

  size_t size() const { return samples_.size(); }
  const std::vector<std::string>& warnings() const { return warnings_; }
  Recording for_first(size_t sample) const;
  Recording for_second(size_t sample) const;

  /// Whether the second model runs on these inputs.
  using Acceptance = std::function<bool(const Recording&)>;
  /// Where all inputs are generated, adds a sample with free sizes above 1 and with padding in its masks, if there is
  /// one that the second model `accepts`. Returns a warning that says what is fed; none for the user's own data.
  std::vector<std::string> add_larger_sample(const Acceptance& accepts);
  /// The same, but that sample takes the place of the first.
  std::vector<std::string> enlarge_sample(const Acceptance& accepts);

 private:
  struct Larger {
    Recording inputs;
    std::vector<std::string> padded;  ///< The masks' names.
  };

  const Graph& owner() const { return suit_first_ ? first_ : second_; }
  Larger generate_larger(GrowingAxes growing) const;
  std::optional<Larger> find_larger(const Acceptance& accepts) const;
  std::string describe_generated(const std::optional<Larger>& larger) const;

  const Graph& first_;
  const Graph& second_;
  InputOptions options_;
  uint64_t seed_;
  std::vector<Recording> samples_;
  std::vector<std::string> warnings_;
  bool suit_first_ = true;
};

/// What `from` holds, in the precision and quantisation of `to`. Unchanged where either holds no real numbers.
Datum converted(const Datum& datum, const Value& from, const Value& to);

}  // namespace biopsy
