#pragma once

#include "formats/pt2/weights.h"

namespace biopsy::pt2 {

struct Program {
  struct Input {
    ValueId value = kNone;
    std::string weight_name;  ///< Empty for an input of the user's.
  };
  Document json;
  std::vector<Input> inputs;  ///< In the order of its graph's.
  WeightWriter weights;
};

/// Its arguments and results are flat, and it has neither guards nor example inputs. An output that a later node
/// overwrites gets a `clone`, and an overwritten input that is an output gets an `alias`.
Program build_program(const Graph& graph);

void write_program(const Graph& graph, const Path& path);

/// "2.13.0", without the suffix of a build, which can name a company.
std::string public_torch_version(const Source& source);

}  // namespace biopsy::pt2
