#include "cut/piece.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.h"
#include "cut/selection.h"
#include "graph/print.h"

namespace biopsy {

std::optional<std::string> obstacle_to_piece(const Dataflow& flow, NodeId node) {
  const Facts& facts = flow.facts(node);
  if (!facts.resource.empty()) return "it only makes a handle, and is part of each piece that uses it";
  if (facts.initialises) return "it only initialises state, and is part of each piece that uses that";
  if (facts.glue) return "it only packs, unpacks or orders values";
  const auto is_typed = [&](ValueId value) {
    return flow.graph().values[value].data || flow.graph().values[value].type.is_data();
  };
  if (std::ranges::all_of(flow.reads(node), is_typed) && flow.state_dependencies(node).empty()) return std::nullopt;
  return untyped_inputs(cut_piece(flow, node));
}

Graph cut_piece(const Dataflow& flow, NodeId node) { return cut(flow, select_nodes(flow, {node})); }

bool has_unranked_port(const Graph& piece) {
  const auto is_unranked = [&](ValueId id) {
    const Type& type = piece.values[id].type;
    return type.kind == Type::Kind::kUnknown || (type.kind == Type::Kind::kTensor && !type.dims);
  };
  return std::ranges::any_of(piece.main().inputs, is_unranked) ||
         std::ranges::any_of(piece.main().outputs, is_unranked);
}

std::optional<std::string> untyped_inputs(const Graph& piece) {
  std::vector<std::string> unknown;
  std::vector<std::string> handles;
  for (const ValueId id : piece.required_inputs()) {
    const Type& type = piece.values[id].type;
    if (type.is_data() || type.newer_dtype != 0) continue;
    const bool is_handle =
        type.kind == Type::Kind::kHandle || type.kind == Type::Kind::kToken || type.kind == Type::Kind::kTuple;
    (is_handle ? handles : unknown).push_back(quote(label(piece, id)));
  }
  if (!handles.empty())
    return fmt::format("{} would be an input, but is no data that can be fed", list_of(handles, handles.size()));
  if (unknown.empty()) return std::nullopt;
  return fmt::format("the type of {} is not known; --record takes it from a real run, and extract's --type from you",
                     list_of(unknown, unknown.size()));
}

}  // namespace biopsy
