#include "pair/walk.h"

#include "pair/probes.h"

namespace biopsy::conversion {
namespace {

/// The results of a node that gives `value` stay as they are, since each may get a link of its own.
void mark_inner_values(const Pair::Member& side, const Cone& cone, ValueId value, std::vector<bool>& marks) {
  marks[value] = true;
  for (const NodeId node : cone.nodes) {
    if (node == side.flow.producer(value)) continue;
    for (const ValueId result : side.graph().nodes[node].outputs) {
      if (result != kNone) marks[result] = true;
    }
  }
}

}  // namespace

Walk::Walk(const Pair& pair)
    : pair(pair),
      links(pair),
      likeness(pair.original),
      is_closed_(pair.converted.graph().values.size()),
      is_taken_(pair.original.graph().values.size()),
      is_kept_(is_taken_.size()) {
  const Pair::Member& converted = pair.converted;
  for (const NodeId node : converted.flow.topological_order(kMainRegion)) {
    for (const ValueId id : converted.graph().nodes[node].outputs) {
      if (id == kNone || pair.families.root(id) != id || !converted.is_varying(pair.families.face(id))) continue;
      places[id] = roots.size();
      roots.push_back(id);
    }
  }
  for (const PortLink& input : pair.ports().inputs) {
    links.add({.original = input.original, .root = input.converted, .order = order_at(pair, input)});
  }
  for (const PortLink& output : pair.ports().outputs) {
    const ValueId root = pair.families.root(output.converted);
    if (!places.contains(root) || !pair.original.is_varying(output.original) || is_kept_[output.original]) continue;
    if (outputs.emplace(root, &output).second) is_kept_[output.original] = true;
  }
}

void Walk::link(const Link& link) {
  const Cone of_converted = converted_cone(pair, links, {&link.root, 1}, Follow::kNumbers);
  const Cone of_original = original_cone(pair, links, {&link.original, 1}, Follow::kNumbers);
  mark_inner_values(pair.converted, of_converted, link.root, is_closed_);
  mark_inner_values(pair.original, of_original, link.original, is_taken_);
  links.add(link);
}

bool Walk::computes(ValueId root) const { return pair.families.coding(root) && !pair.converted.only_moves(root); }

std::vector<ValueId> Walk::open_roots(size_t first, size_t count) const {
  std::vector<ValueId> open;
  for (size_t place = first; place < roots.size() && open.size() < count; ++place) {
    if (is_open(roots[place])) open.push_back(roots[place]);
  }
  return open;
}

Glimpses Walk::run(const Links& from, std::span<const ValueId> wanted) const {
  if (wanted.empty()) return {};
  const Probe probe = probe_of(pair, from, wanted);
  const Recording results = run_probes(pair, {&probe, 1}, {&pair.original.model.values, 1}).results[0];
  Glimpses glimpses;
  for (const auto [root, face] : std::views::zip(wanted, probe.faces)) {
    const auto found = results.find(pair.converted.value(face).key);
    if (found != results.end()) glimpses[root] = glimpse_of(found->second.tensor, pair.coding_of(face));
  }
  return glimpses;
}

Resemblance Walk::closest(const Glimpse& glimpse) {
  return likeness.closest(glimpse, [&](ValueId original) { return is_unlinked(original); });
}

Reordering order_at(const Pair& pair, const PortLink& port) {
  const Tensor* from = pair.original.first_tensor(port.original);
  const Tensor* to = pair.converted.first_tensor(port.converted);
  if (from == nullptr || to == nullptr) return {};
  const Shape view = port.axes.empty() ? from->shape : in_rank(*from, port.axes.size()).shape;
  const bool fits = view.size() >= port.axes.size() && squeezed(permuted(view, port.axes)) == squeezed(to->shape);
  return fits ? Reordering{from->shape, view, port.axes, to->shape} : Reordering();
}

}  // namespace biopsy::conversion
