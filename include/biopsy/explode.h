#pragma once

#include "biopsy/common.h"

namespace biopsy {

struct ExplodeOptions {
  enum class Weights : uint8_t {
    kKeep,
    kRandom,
    kStrip,  ///< Learned data becomes inputs; shapes and axes stay.
  };
  std::vector<Path> models;
  Path output;
  std::vector<std::string> ops;  ///< Only these operator types; all if empty.
  bool unique = false;
  Weights weights = Weights::kKeep;
  bool record = false;
  std::string runner;  ///< Records; the format's reference if empty.
  InputOptions inputs;
  uint64_t seed = 0;
  size_t jobs = 0;  ///< 0 for all cores.
  bool force = false;
  ProgressListener progress;
  std::string via;  ///< A command, such as "ssh HOST", through which the runner's workers are started.
};

struct ExplodeReport {
  struct Origin {
    std::string model;  ///< Its file name.
    std::string op;
    std::string node;
    int region = 0;
    int index = 0;
    std::vector<std::string> fused;  ///< Only in the pieces of `bench`: the nodes of the kernel `op`, this one last.
  };
  struct Piece {
    Path file;                    ///< Like `inputs` and `outputs`, relative to the output folder.
    std::vector<Origin> origins;  ///< One, or with `unique` all the nodes that it stands for.
    Path inputs;                  ///< Empty where nothing was recorded.
    Path outputs;
  };
  struct Skipped {
    Origin origin;
    std::string reason;
  };
  bool unique = false;
  std::string recorded_with;
  std::vector<Piece> pieces;
  std::vector<Skipped> skipped;
  std::vector<std::string> warnings;
};

/// Writes each node as a model of its own, and `manifest.json`.
ExplodeReport explode(const ExplodeOptions& options);

}  // namespace biopsy
