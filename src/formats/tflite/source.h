// What the reader leaves for the writer in the graph's `origin` fields.
//
// Graph: shared_ptr<const Source>. Region, Value and Node: a pointer to their table.
#pragma once

#include <any>
#include <memory>

#include "biopsy/common.h"
#include "formats/origin.h"
#include "formats/tflite/table.h"
#include "graph/graph.h"

namespace biopsy::tflite {

/// The `domain` of an operator that goes by its `custom_code`.
constexpr std::string_view kCustomDomain = "custom";

/// Owns everything that origins point to.
struct Source {
  Bytes file;
  Table model;
  std::vector<Bytes> buffers;  ///< The content of each, inside the FlatBuffer or after it.
  bool has_outside_buffers = false;
};

inline const Source& source_of(const Graph& graph) {
  return *std::any_cast<const std::shared_ptr<const Source>&>(graph.origin);
}

}  // namespace biopsy::tflite
