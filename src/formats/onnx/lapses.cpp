#include "formats/onnx/lapses.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "formats/onnx/source.h"
#include "graph/dataflow.h"

namespace biopsy::onnx_io {

std::string find_lapse(const Graph& graph) {
  const Dataflow flow(graph);
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    const RegionId region = flow.region_of(id);
    const auto comes_later = [&](ValueId read) {
      const NodeId producer = flow.producer(read);
      return producer != kNone && flow.region_of(producer) == region && flow.position(producer) > flow.position(id);
    };
    if (std::ranges::any_of(flow.reads(id), comes_later)) {
      return "its nodes are not in topological order, which `model.graph.sort()` of onnx_ir mends";
    }
    const auto covers = [&](const Import& import) {
      return import.domain == node.domain || (is_default_domain(import.domain) && is_default_domain(node.domain));
    };
    if (region == kMainRegion && node.callee == kNone && std::ranges::none_of(graph.imports, covers)) {
      return fmt::format("it lacks an entry in opset_import for the domain {}", quote(node.domain));
    }
  }
  return "";
}

}  // namespace biopsy::onnx_io
