#pragma once

#include <vector>

#include "run/recording.h"

namespace biopsy {

/// One recording per sample, each with every input of the main region: the user's data, checked against the model,
/// or generated to suit its readers.
std::vector<Recording> make_inputs(const Graph& graph, const InputOptions& options, uint64_t seed);

/// For commands that can take only one sample: the first, with a warning if there are more.
Recording first_sample(std::vector<Recording> samples, std::vector<std::string>& warnings);

/// Generates the required inputs that `values` lacks. False if the type of one is not known.
bool complete_inputs(const Graph& graph, Recording& values, uint64_t seed);

}  // namespace biopsy
