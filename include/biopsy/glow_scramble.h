#pragma once

#include "biopsy/common.h"

namespace biopsy {

/// The fields down to `method` are the flags of Glow's scrambler.
struct GlowScrambleOptions {
  Path input_model;
  Path output_model;
  Path input_deferred_weights;
  Path output_deferred_weights;
  std::string inputs_pattern;  ///< A path with `{}` for the number. Each file is rewritten to `<file>.2`.
  std::string outputs_pattern;
  uint64_t seq_start = 0;
  uint64_t seq_len = 1;
  uint64_t method = 0;  ///< 1 pads numbers to the old length, 2 redraws capitals, and any other numbers the names.
  Path map;             ///< OUTPUT_MODEL.private.json if empty.
  uint64_t seed = 0;
  bool force = false;
};

struct GlowScrambleReport {
  std::vector<Path> files;  ///< The model, the deferred weights, then inputs and outputs.
  Path map;
  Disclosure disclosure;
};

/// Renames all that a Glow bug report names, and drops its other text. Weights and recorded data stay as they are.
GlowScrambleReport glow_scramble(const GlowScrambleOptions& options);

}  // namespace biopsy
