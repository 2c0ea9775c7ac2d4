// The file or folder in which users hand over a model's inputs, or the outputs that they expect.
#pragma once

#include "data/input_constraints.h"
#include "data/ports.h"

namespace biopsy {

struct GivenSample {
  Path source;    ///< The file or folder that holds it.
  Arrays arrays;  ///< One without a name stands for the port at its position.
};

struct GivenSamples {
  std::vector<GivenSample> samples;
  std::vector<std::string> warnings;
  std::vector<std::string> passed_over;  ///< Sentences that name what a folder holds besides samples.
};

/// `constraints` settle the shapes of raw files. Errors name the file.
GivenSamples read_input_file(const Path& path, const Graph& graph, Ports side, const InputConstraints& constraints);

}  // namespace biopsy
