#include "graph/dataflow.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "base/error.h"
#include "base/limits.h"
#include "graph/format.h"

namespace biopsy {
namespace {

/// Removes repeats, keeping the first of each.
void remove_repeats(std::vector<ValueId>& ids) {
  constexpr size_t kShort = 16;
  if (ids.size() > kShort) {
    std::unordered_set<ValueId> seen;
    std::erase_if(ids, [&](ValueId id) { return !seen.insert(id).second; });
    return;
  }
  for (size_t i = 1; i < ids.size(); ++i) {
    ids.erase(std::remove(ids.begin() + static_cast<ptrdiff_t>(i), ids.end(), ValueId{ids[i - 1]}), ids.end());
  }
}

}  // namespace

Dataflow::Dataflow(const Graph& graph)
    : graph_(graph), nodes_(graph.nodes.size()), values_(graph.values.size()), regions_(graph.regions.size()) {
  const auto count = static_cast<RegionId>(graph.regions.size());
  for (RegionId region = 0; region < count; ++region) find_definitions(region);
  for (RegionId region = 0; region < count; ++region) find_reads(region, 0);
  for (RegionId region = 0; region < count; ++region) {
    find_state_dependencies(region);
    for (const NodeId id : graph.regions[region].nodes) find_views_written_through(id);
    join_brackets(region);
    sort(region);
  }
  std::vector<bool> done(count);
  for (const RegionId region : entry_points()) find_stages(region, done);
  for (RegionId region = 0; region < count; ++region) find_stages(region, done);
}

std::vector<RegionId> Dataflow::entry_points() const {
  std::vector<RegionId> entries = {kMainRegion};
  for (RegionId region = 1; region < std::ssize(regions_); ++region) {
    if (caller(region) == kNone && !graph_.regions[region].is_function) entries.push_back(region);
  }
  return entries;
}

void Dataflow::find_definitions(RegionId region) {
  const Region& body = graph_.regions[region];
  for (int32_t i = 0; i < std::ssize(body.inputs); ++i) {
    values_[body.inputs[i]].owner = region;
    values_[body.inputs[i]].input_position = i;
  }
  for (const ValueId local : body.locals) {
    values_[local].owner = region;
    values_[local].local = true;
    if (graph_.values[local].data) values_[local].stage = Stage::kConstant;
  }
  for (int32_t i = 0; i < std::ssize(body.nodes); ++i) {
    const NodeId id = body.nodes[i];
    const Node& node = graph_.nodes[id];
    nodes_[id] = {.facts = graph_.format->facts(graph_, node), .region = region, .position = i};
    for (const ValueId output : node.outputs) {
      if (output == kNone) continue;
      values_[output].owner = region;
      values_[output].producer = id;
    }
    for_each_region(node, [&](RegionId inner) {
      if (regions_[inner].caller == kNone) regions_[inner].caller = id;
    });
  }
  for (int32_t i = 0; i < std::ssize(body.outputs); ++i) {
    ValueInfo& output = values_[body.outputs[i]];
    if (output.owner == region && output.output_position == kNone) output.output_position = i;
  }
}

void Dataflow::find_reads(RegionId region, int depth) {
  RegionInfo& info = regions_[region];
  if (std::exchange(info.visited, true)) return;
  if (depth > limits::kRegionNesting) fail("its regions nest deeper than the limit of {}", limits::kRegionNesting);
  std::vector<ValueId> captures;
  const auto capture_if_outer = [&](ValueId value) {
    if (owner(value) != region && owner(value) != kNone) captures.push_back(value);
  };
  for (const NodeId id : graph_.regions[region].nodes) {
    std::vector<ValueId>& reads = nodes_[id].reads;
    for_each_operand(graph_.nodes[id], [&](ValueId value) { reads.push_back(value); });
    for_each_region(graph_.nodes[id], [&](RegionId inner) {
      find_reads(inner, depth + 1);
      reads.insert(reads.end(), regions_[inner].captures.begin(), regions_[inner].captures.end());
      info.uses_resources |= regions_[inner].uses_resources;
    });
    info.uses_resources |= !facts(id).resource.empty();
    remove_repeats(reads);
    for (const ValueId value : reads) {
      values_[value].readers.push_back(id);
      capture_if_outer(value);
    }
  }
  std::ranges::for_each(graph_.regions[region].outputs, capture_if_outer);
  remove_repeats(captures);
  info.captures = std::move(captures);
}

std::vector<NodeId> Dataflow::initialisers_for(RegionId region) const {
  for (int depth = 0; caller(region) != kNone && depth < limits::kRegionNesting; ++depth) {
    if (facts(caller(region)).initialises) return {};
    region = region_of(caller(region));
  }
  std::vector<NodeId> initialisers = graph_.regions[region].nodes;
  std::erase_if(initialisers, [&](NodeId id) { return !facts(id).initialises; });
  return initialisers;
}

void Dataflow::find_state_dependencies(RegionId region) {
  if (!regions_[region].uses_resources) return;
  const std::vector<NodeId>& nodes = graph_.regions[region].nodes;
  const std::vector<NodeId> initialisers = initialisers_for(region);
  std::map<std::string, NodeId> last_writers;
  for (const NodeId id : nodes) {
    if (facts(id).initialises) continue;
    std::vector<NodeId>& dependencies = nodes_[id].state_dependencies;
    bool touches_any = false;
    for_each_region(graph_.nodes[id], [&](RegionId inner) { touches_any |= regions_[inner].uses_resources; });
    if (touches_any) {
      dependencies = initialisers;
      for (const auto& [resource, writer] : last_writers) dependencies.push_back(writer);
    }
    for (const ValueId value : reads(id)) {
      if (producer(value) == kNone || facts(producer(value)).resource.empty()) continue;
      const std::string& resource = facts(producer(value)).resource;
      if (facts(id).writes_state) {
        last_writers[resource] = id;
        continue;
      }
      dependencies.insert(dependencies.end(), initialisers.begin(), initialisers.end());
      if (last_writers.contains(resource)) dependencies.push_back(last_writers[resource]);
    }
  }
}

/// Two values share memory only by way of the nodes that derive them from a common one.
void Dataflow::find_views_written_through(NodeId node) {
  const std::vector<ValueId>& overwritten = facts(node).overwritten;
  if (overwritten.size() < 2) return;
  // By the position of their producers, the latest last, so that two chains meet before either is followed too far.
  std::set<std::pair<int32_t, ValueId>> ends;
  const auto add_end = [&](ValueId id) { ends.emplace(producer(id) == kNone ? kNone : position(producer(id)), id); };
  std::ranges::for_each(overwritten, add_end);
  std::unordered_set<ValueId> followed;
  while (ends.size() > 1) {
    const ValueId latest = ends.extract(std::prev(ends.end())).value().second;
    if (producer(latest) == kNone || !followed.insert(latest).second) continue;
    for (const Alias& alias : facts(producer(latest)).aliases) {
      if (alias.result != latest) continue;
      nodes_[node].state_dependencies.push_back(producer(latest));
      add_end(alias.operand);
    }
  }
}

/// The nodes of a bracket form a ring, so that any of them brings all the others.
void Dataflow::join_brackets(RegionId region) {
  int depth = 0;
  NodeId first = kNone;
  NodeId previous = kNone;
  for (const NodeId id : graph_.regions[region].nodes) {
    if (depth > 0) nodes_[id].state_dependencies.push_back(previous);
    previous = id;
    if (facts(id).bracket == Bracket::kOpens) {
      if (depth == 0) first = id;
      ++depth;
    } else if (facts(id).bracket == Bracket::kCloses && depth > 0) {
      --depth;
      if (depth == 0) nodes_[first].state_dependencies.push_back(id);
    }
  }
}

void Dataflow::sort(RegionId region) {
  const std::vector<NodeId>& nodes = graph_.regions[region].nodes;
  std::vector<bool> entered(nodes.size());
  std::vector<std::pair<NodeId, size_t>> stack;  // A node, and how many of its reads have been followed.
  const auto enter = [&](NodeId id) {
    if (id == kNone || region_of(id) != region || entered[position(id)]) return;
    entered[position(id)] = true;
    stack.emplace_back(id, 0);
  };
  const auto walk_from = [&](NodeId root) {
    enter(root);
    while (!stack.empty()) {
      const NodeId id = stack.back().first;
      const size_t next = stack.back().second++;
      if (next < reads(id).size()) {
        enter(producer(reads(id)[next]));
      } else {
        regions_[region].order.push_back(id);
        stack.pop_back();
      }
    }
  };
  const auto is_read = [&](ValueId value) { return value != kNone && !readers(value).empty(); };
  for (const NodeId id : nodes) {
    if (std::ranges::none_of(graph_.nodes[id].outputs, is_read)) walk_from(id);
  }
  std::ranges::for_each(nodes, walk_from);  // Only a cycle leaves any.
}

void Dataflow::find_stages(RegionId region, std::vector<bool>& done) {
  if (done[region]) return;
  done[region] = true;
  for (const NodeId id : topological_order(region)) {
    const Node& node = graph_.nodes[id];
    const Facts& known = facts(id);
    const bool is_source = known.random || !known.resource.empty() || (known.custom && reads(id).empty());
    Stage result = is_source ? Stage::kData : Stage::kConstant;
    const auto only_shape_of = [&](ValueId value) {
      return node.input(0) == value && known.operands[0].role == Role::kShapeOnly;
    };
    for (const ValueId value : reads(id)) {
      result = std::max(result, only_shape_of(value) ? std::min(stage(value), Stage::kShape) : stage(value));
    }
    for_each_region(node, [&](RegionId inner) {
      find_stages(inner, done);
      if (regions_[inner].uses_resources) result = Stage::kData;
    });
    for (const ValueId output : node.outputs) {
      if (output != kNone) values_[output].stage = result;
    }
  }
}

}  // namespace biopsy
