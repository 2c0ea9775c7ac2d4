#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace biopsy {

/// How much of a model was held against something that could have shown it wrong.
struct Coverage {
  struct Gap {
    std::string reason;  ///< What was not judged, such as "nodes that are random". It is shown with its count.
    size_t count = 0;
  };

  size_t nodes = 0;
  size_t nodes_judged = 0;  ///< Alone, in a group, or by an output that depends on them.
  size_t outputs = 0;
  size_t outputs_judged = 0;
  size_t samples = 0;
  size_t samples_judged = 0;
  std::vector<Gap> unjudged;

  struct Operator {
    std::string op;
    size_t count = 0;
  };
  size_t nodes_witnessed = 0;         ///< Held alone against a witness that can give a verdict.
  std::vector<Operator> unwitnessed;  ///< Nodes that have run, but that no independent witness could judge.
  std::string witness_command;        ///< Adds one for those.
};

}  // namespace biopsy
