#pragma once

#include <optional>

#include "biopsy/common.h"

namespace biopsy {

/// Select by values, by `nodes`, or by `around`. With none of them, the whole region is taken.
struct ExtractOptions {
  Path model;
  Path output;
  std::vector<std::string> from;  ///< Values that become inputs.
  std::vector<std::string> to;    ///< Values that become outputs.
  std::string nodes;              ///< Indices, such as "10-20,33".
  std::string around;             ///< A node's name or index.
  int radius = 1;
  std::optional<int> region;  ///< By default the one that holds the named values or node, else the main one.
  bool record = false;        ///< Takes types from a real run, and writes its values beside the output.
  std::string runner;         ///< Records; the format's reference if empty.
  InputOptions inputs;
  uint64_t seed = 0;
  bool force = false;
  std::vector<std::string> types;  ///< "NAME=float32[1,3]", for values whose type nothing can infer.
  std::string via;                 ///< A command, such as "ssh HOST", through which the runner's workers are started.
};

struct ExtractReport {
  uint64_t nodes = 0;
  uint64_t weight_bytes = 0;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Path> files;
  std::vector<std::string> warnings;
};

/// Writes part of a model as a model of its own, in the same format.
ExtractReport extract(const ExtractOptions& options);

}  // namespace biopsy
