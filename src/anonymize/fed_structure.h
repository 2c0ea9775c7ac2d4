// A repro's inputs that decide shapes, bounds or conditions. They were fed in, so they are data, but not any numbers
// will do in their place.
#pragma once

#include "anonymize/traits.h"
#include "anonymize/windows.h"

namespace biopsy {

class FedStructure {
 public:
  /// `inputs` holds the tensors of one run.
  FedStructure(const Dataflow& flow, const GraphReadings& readings, std::map<ValueId, Tensor> inputs,
               const Traits& traits);

  bool covers(ValueId input) const { return inputs_.contains(input); }
  /// Keeps the numbers that the shapes of inputs and constants show anyway, and the length of each window.
  Tensor stand_in(ValueId input, uint64_t seed) const;

 private:
  bool is_size_of_a_value(int64_t number) const;
  bool is_nothing_but_structure(ValueId input) const;

  const Dataflow& flow_;
  const GraphReadings& readings_;
  const Traits& traits_;
  std::map<ValueId, Tensor> inputs_;
  ShownSizes given_sizes_;
  Elements moved_;
};

}  // namespace biopsy
