#include "cut/piece.h"

#include <algorithm>

#include "cut/region_view.h"
#include "cut/selection.h"
#include "graph/edit.h"
#include "graph/roles.h"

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

void strip(Graph& piece, const std::unordered_set<Key>& learned, Recording& values) {
  std::vector<ValueId> stripped;
  {
    const Dataflow flow(piece);
    const std::vector<Use> uses = find_uses(flow);
    for (ValueId id = 0; id < std::ssize(piece.values); ++id) {
      const Value& value = piece.values[id];
      if (!value.data || !learned.contains(value.key) || flow.owner(id) != kMainRegion) continue;
      const bool is_parameter = uses[id].role == Role::kScale || uses[id].role == Role::kZeroPoint;
      if (!value.data->sparsity && bit_width(value.data->dtype) >= 8 && !is_parameter) stripped.push_back(id);
    }
  }
  for (const ValueId id : stripped) {
    values[piece.values[id].key] = {.tensor = piece.values[id].data.value_or(Tensor{})};
    thaw(piece, id);
  }
  make_names_unique(piece);
}

}  // namespace biopsy
