#pragma once

#include <vector>

#include "exec/recording.h"

namespace biopsy {

struct Inputs {
  std::vector<Recording> samples;     ///< Each with every input of the main region.
  std::vector<std::string> warnings;  ///< What was done to the user's file to make it fit. They hold private names.
  bool are_guessed = false;           ///< Some were generated or resized, so the model may rightly reject them.
};

/// The user's data, checked against the model, or data that is generated to suit its readers.
Inputs make_inputs(const Graph& graph, const InputOptions& options, uint64_t seed);

/// For commands that can take only one sample: the first, with a warning if there are more.
Recording first_sample(Inputs inputs, std::vector<std::string>& warnings);

/// Generates the required inputs that `values` lacks. False if the type of one is not known.
bool complete_inputs(const Graph& graph, Recording& values, uint64_t seed);

}  // namespace biopsy
