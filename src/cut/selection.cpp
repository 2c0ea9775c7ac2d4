#include "cut/selection.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/error.h"
#include "base/text.h"
#include "graph/print.h"

namespace biopsy {
namespace {

std::vector<ValueId> outputs_reached_from(const Dataflow& flow, const std::vector<ValueId>& from) {
  const Graph& graph = flow.graph();
  std::unordered_set<ValueId> reached(from.begin(), from.end());
  for (const NodeId id : flow.topological_order(kMainRegion)) {
    if (std::ranges::none_of(flow.reads(id), [&](ValueId value) { return reached.contains(value); })) continue;
    reached.insert(graph.nodes[id].outputs.begin(), graph.nodes[id].outputs.end());
  }
  std::vector<ValueId> outputs = graph.main().outputs;
  if (!from.empty()) std::erase_if(outputs, [&](ValueId value) { return !reached.contains(value); });
  if (outputs.empty()) fail("no output depends on the values given with --from. Say where to stop with --to");
  return outputs;
}

}  // namespace

Selection select_between(const Dataflow& flow, const std::vector<ValueId>& from, std::vector<ValueId> to) {
  const Graph& graph = flow.graph();
  if (to.empty()) to = outputs_reached_from(flow, from);
  Selection selection = {.outputs = to, .inputs = from};
  std::unordered_set<NodeId> seen;
  for (const ValueId value : to) {
    const NodeId id = flow.producer(value);
    if (id != kNone && !std::ranges::contains(from, value) && seen.insert(id).second) selection.nodes.push_back(id);
  }
  add_helpers(flow, selection, [&](ValueId value) { return !std::ranges::contains(from, value); });

  std::set<ValueId> needed(to.begin(), to.end());
  for (const NodeId id : selection.nodes) {
    needed.insert(flow.reads(id).begin(), flow.reads(id).end());
    for (const ValueId output : graph.nodes[id].outputs) {
      if (!std::ranges::contains(from, output) || graph.values[output].data) continue;
      fail(
          "{} cannot be an input, since the cut also needs {}, which computes it. Add that node's other results to "
          "--from",
          quote(label(graph, output)), describe(graph, graph.nodes[id]));
    }
  }
  std::vector<std::string> missing;
  for (const ValueId value : needed) {
    const bool is_open = flow.producer(value) == kNone && !flow.is_local(value);
    if (is_open && !from.empty() && !std::ranges::contains(from, value)) missing.push_back(quote(label(graph, value)));
  }
  if (!missing.empty())
    fail("the cut also needs {}. Add to --from whatever is listed here", list_of(missing, missing.size()));
  return selection;
}

std::vector<NodeId> neighbourhood(const Dataflow& flow, NodeId centre, int radius) {
  const Graph& graph = flow.graph();
  std::vector<NodeId> nodes = {centre};
  std::unordered_set<NodeId> seen = {centre};
  const auto add = [&](NodeId id) {
    if (id == kNone || flow.region_of(id) != kMainRegion || graph.is_constant(graph.nodes[id])) return;
    if (seen.insert(id).second) nodes.push_back(id);
  };
  size_t next = 0;
  for (int step = 0; step < radius && next < nodes.size(); ++step) {
    for (const size_t end = nodes.size(); next < end; ++next) {
      const NodeId id = nodes[next];
      for (const ValueId value : flow.reads(id)) add(flow.producer(value));
      for (const ValueId value : graph.nodes[id].outputs) {
        if (value != kNone) std::ranges::for_each(flow.readers(value), add);
      }
    }
  }
  return nodes;
}

std::vector<NodeId> nodes_in_ranges(const Graph& graph, RegionId region, const std::string& ranges) {
  const std::vector<NodeId>& all = graph.regions[region].nodes;
  std::set<NodeId> chosen;
  for (const std::string& range : split(ranges, ",")) {
    const size_t dash = range.find('-');
    const auto first = parse_number<size_t>(range.substr(0, dash));
    const auto last = dash == std::string::npos ? first : parse_number<size_t>(range.substr(dash + 1));
    if (!first || !last || *first > *last) fail("{} is not a list of node indices such as 10-20,33", quote(ranges));
    if (*last >= all.size())
      fail("it has no node {}: region {} has {}, counted from 0", *last, region, count_of(all.size(), "node"));
    for (size_t index = *first; index <= *last; ++index) chosen.insert(all[index]);
  }
  return {chosen.begin(), chosen.end()};
}

Selection select_nodes(const Dataflow& flow, std::vector<NodeId> nodes) {
  const Graph& graph = flow.graph();
  std::ranges::sort(nodes, {}, [&](NodeId id) { return flow.position(id); });
  const std::unordered_set<NodeId> selected(nodes.begin(), nodes.end());
  const auto is_outside = [&](NodeId id) { return flow.region_of(id) == kMainRegion && !selected.contains(id); };
  std::vector<ValueId> outputs;
  for (const NodeId id : nodes) {
    if (graph.is_constant(graph.nodes[id]) && nodes.size() > 1) continue;
    for (const ValueId value : graph.nodes[id].outputs) {
      if (value == kNone) continue;
      const Type::Kind kind = graph.values[value].type.kind;
      if (kind == Type::Kind::kHandle || kind == Type::Kind::kToken) continue;
      const std::vector<NodeId>& readers = flow.readers(value);
      if (readers.empty() || flow.output_position(value) != kNone || std::ranges::any_of(readers, is_outside))
        outputs.push_back(value);
    }
  }
  Selection selection = {.nodes = std::move(nodes), .outputs = std::move(outputs)};
  add_helpers(flow, selection, [&](ValueId value) { return flow.stage(value) == Stage::kConstant; });
  return selection;
}

}  // namespace biopsy
