#pragma once

#include <optional>
#include <utility>

#include "biopsy/common.h"

namespace biopsy {

struct InspectOptions {
  Path model;
  bool nodes = false;
  std::string tensor;  ///< The name of a constant to summarise.
  Path drawing;        ///< A .dot file, or an .svg file, which needs Graphviz.
  bool force = false;
  PartOptions part;       ///< What is drawn.
  bool unfolded = false;  ///< Draws every node, however long that takes.
};

struct ModelReport {
  using Pairs = std::vector<std::pair<std::string, std::string>>;
  struct Value {
    std::string name;  ///< Empty, as is `type`, for an omitted operand.
    std::string type;
    bool constant = false;
    std::vector<double> scales;
    std::vector<int64_t> zero_points;
    std::string description;  ///< The type, with quantisation and a short constant's content.
  };
  struct Node {
    int region = 0;
    int index = 0;
    std::string op;
    std::string name;
    std::vector<Value> inputs;
    std::vector<Value> outputs;
    Pairs attributes;
    Pairs derived;  ///< What follows from attributes and shapes, such as resolved padding.
  };
  struct Region {
    std::string name;
    std::string role;  ///< "main", "function", "entry point", or the node that runs it.
    uint64_t nodes = 0;
  };
  struct Weights {
    std::string type;
    uint64_t tensors = 0;
    uint64_t parameters = 0;
    uint64_t bytes = 0;
  };

  std::string format;
  uint64_t file_bytes = 0;
  Pairs properties;
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  std::vector<std::string> signatures;
  std::vector<Region> regions;
  uint64_t node_count = 0;                                  ///< Over all regions. Constant nodes count as weights.
  std::vector<std::pair<std::string, uint64_t>> operators;  ///< The most frequent first.
  std::vector<Weights> weights;
  std::vector<Node> nodes;  ///< If asked for.
  std::optional<TensorSummary> tensor;
  std::vector<std::string> warnings;
};

/// Describes a model without reading its weights.
ModelReport inspect(const InspectOptions& options);

}  // namespace biopsy
