#include "pair/cones.h"

#include <algorithm>
#include <unordered_set>

namespace biopsy::conversion {
namespace {

Cone walk_back(const Dataflow& flow, std::vector<ValueId> open, Follow follow,
               const std::function<bool(ValueId)>& is_border) {
  Cone cone;
  std::unordered_set<ValueId> seen(open.begin(), open.end());
  std::unordered_set<NodeId> taken;
  while (!open.empty()) {
    const NodeId node = flow.producer(open.back());
    open.pop_back();
    if (node == kNone || flow.graph().is_constant(flow.graph().nodes[node]) || !taken.insert(node).second) continue;
    cone.nodes.push_back(node);
    for (const ValueId read : flow.reads(node)) {
      if (follow == Follow::kNumbers && flow.stage(read) != Stage::kData) continue;
      if (!seen.insert(read).second) continue;
      if (is_border(read)) {
        cone.border.push_back(read);
      } else {
        open.push_back(read);
      }
    }
  }
  std::ranges::sort(cone.nodes, {}, [&](NodeId node) { return flow.position(node); });
  std::ranges::sort(cone.border);
  return cone;
}

}  // namespace

Links::Links(const Pair& pair)
    : places_(pair.converted.graph().values.size(), kNone), is_linked_(pair.original.graph().values.size()) {}

void Links::add(const Link& link) {
  if (places_[link.root] == kNone) {
    places_[link.root] = static_cast<int32_t>(all_.size());
    all_.emplace_back();
  } else {
    is_linked_[original_of(link.root)] = false;
  }
  all_[places_[link.root]] = link;
  is_linked_[link.original] = true;
}

Cone original_cone(const Pair& pair, const Links& links, std::span<const ValueId> values, Follow follow) {
  const auto is_border = [&](ValueId value) { return links.has_original(value); };
  return walk_back(pair.original.flow, {values.begin(), values.end()}, follow, is_border);
}

Cone converted_cone(const Pair& pair, const Links& links, std::span<const ValueId> roots, Follow follow) {
  std::vector<ValueId> faces;
  for (const ValueId root : roots) faces.push_back(pair.families.face(root));
  const auto is_border = [&](ValueId value) {
    const ValueId root = pair.families.root(value);
    const ValueId original = links.original_of(root);
    if (original == kNone || std::ranges::contains(roots, root)) return false;
    return pair.families.is_entry(value, pair.original.value(original).type.dtype);
  };
  return walk_back(pair.converted.flow, faces, follow, is_border);
}

}  // namespace biopsy::conversion
