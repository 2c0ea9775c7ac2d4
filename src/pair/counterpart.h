// Lines up the inputs and outputs of two models.
#pragma once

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

 private:
  const Graph& first_;
  const Graph& second_;
  std::vector<Recording> samples_;
  std::vector<std::string> warnings_;
  bool suit_first_ = true;
};

/// What `from` holds, in the precision and quantisation of `to`. Unchanged where either holds no real numbers.
Datum converted(const Datum& datum, const Value& from, const Value& to);

}  // namespace biopsy
