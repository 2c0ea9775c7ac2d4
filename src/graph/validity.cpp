#include "graph/validity.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/text.h"
#include "graph/cut.h"
#include "graph/format.h"
#include "graph/print.h"

namespace biopsy {
namespace {

/// Needs no `Dataflow`, which `inspect` has no other use for.
class DefectFinder {
 public:
  explicit DefectFinder(const Graph& graph)
      : graph_(graph), writers_(graph.values.size(), kNone), is_defined_(graph.values.size()) {
    for (const Region& region : graph.regions) {
      for (const ValueId id : definitions_in(region)) is_defined_[id] = true;
    }
  }

  std::vector<Defect> run() && {
    for (RegionId region = 0; region < std::ssize(graph_.regions); ++region) {
      note_writers(region, /*are_in_scope=*/true);
      const size_t before = defects_.size();
      find_names_defined_twice(region);
      // A reader of the first definition is taken for one of the last, which can look like a cycle.
      if (defects_.size() == before) find_cycle(region);
      find_undefined_names(region);
      note_writers(region, /*are_in_scope=*/false);
    }
    return std::move(defects_);
  }

 private:
  std::vector<ValueId> definitions_in(const Region& region) const {
    std::vector<ValueId> ids = region.inputs;
    ids.append_range(region.locals);
    for (const NodeId node : region.nodes) ids.append_range(graph_.nodes[node].outputs);
    std::erase(ids, kNone);
    return ids;
  }

  void note_writers(RegionId region, bool are_in_scope) {
    for (const NodeId node : graph_.regions[region].nodes) {
      for (const ValueId id : graph_.nodes[node].outputs) {
        if (id != kNone) writers_[id] = are_in_scope ? node : kNone;
      }
    }
  }

  void find_names_defined_twice(RegionId region) {
    const std::vector<ValueId> ids = definitions_in(graph_.regions[region]);
    std::unordered_map<std::string_view, ValueId> first_of_name(ids.size());
    std::map<ValueId, std::vector<ValueId>> later_ones;
    for (const ValueId id : ids) {
      const std::string& name = graph_.values[id].name;
      // An input with a default is listed twice, but is one value.
      const ValueId first = first_of_name.try_emplace(name, id).first->second;
      if (first != id && !name.empty()) later_ones[first].push_back(id);
    }
    for (const auto& [first, later] : later_ones) {
      Defect defect = {Defect::Kind::kDefinedTwice, region, {first}};
      defect.values.append_range(later);
      for (const ValueId id : defect.values) {
        if (writers_[id] != kNone) defect.nodes.push_back(writers_[id]);
      }
      defects_.push_back(std::move(defect));
    }
  }

  void find_undefined_names(RegionId region) {
    const auto note = [&](ValueId id, NodeId reader) {
      if (id == kNone || is_defined_[id]) return;
      is_defined_[id] = true;  // So that it is listed once.
      defects_.push_back({Defect::Kind::kNeverDefined, region, {id}});
      if (reader != kNone) defects_.back().nodes = {reader};
    };
    for (const NodeId node : graph_.regions[region].nodes) {
      for_each_operand(graph_.nodes[node], [&](ValueId id) { note(id, node); });
    }
    for (const ValueId id : graph_.regions[region].outputs) note(id, kNone);
  }

  /// Depth first along the operands, until a node is met that is on the path already.
  void find_cycle(RegionId region) {
    struct Step {
      NodeId node = kNone;
      size_t next_operand = 0;
    };
    visits_.resize(graph_.nodes.size());
    std::vector<Step> path;
    const auto enter = [&](NodeId node) {
      if (node == kNone || visits_[node] != Visit::kNotYet) return;
      visits_[node] = Visit::kOnPath;
      path.push_back({node});
    };
    for (const NodeId start : graph_.regions[region].nodes) {
      enter(start);
      while (!path.empty()) {
        const std::vector<ValueId>& operands = graph_.nodes[path.back().node].inputs;
        if (path.back().next_operand == operands.size()) {
          visits_[path.back().node] = Visit::kDone;
          path.pop_back();
          continue;
        }
        const ValueId operand = operands[path.back().next_operand++];
        const NodeId writer = operand == kNone ? kNone : writers_[operand];
        if (writer == kNone || visits_[writer] != Visit::kOnPath) {
          enter(writer);
          continue;
        }
        Defect& cycle = defects_.emplace_back(Defect::Kind::kCycle, region);
        for (auto step = std::ranges::find(path, writer, &Step::node); step != path.end(); ++step) {
          cycle.nodes.push_back(step->node);
        }
        std::ranges::sort(cycle.nodes, {}, [&](NodeId id) { return graph_.nodes[id].index; });
        return;
      }
    }
  }

  enum class Visit : uint8_t { kNotYet, kOnPath, kDone };

  const Graph& graph_;
  std::vector<NodeId> writers_;  // By value, for the region at hand.
  std::vector<bool> is_defined_;
  std::vector<Visit> visits_;
  std::vector<Defect> defects_;
};

bool is_fed_value(const Graph& graph, ValueId id) { return std::ranges::contains(graph.main().inputs, id); }

/// The values of `part` that are the defect's. One that the cut has turned into an input is another definition.
std::vector<ValueId> values_kept_of(const Graph& source, const Defect& defect, const Graph& part) {
  std::vector<ValueId> kept;
  for (const ValueId old : defect.values) {
    const auto found = std::ranges::find(part.values, source.values[old].key, &Value::key);
    if (found == part.values.end()) continue;
    const auto id = static_cast<ValueId>(found - part.values.begin());
    if (defect.kind == Defect::Kind::kNeverDefined || is_fed_value(part, id) == is_fed_value(source, old)) {
      kept.push_back(id);
    }
  }
  return kept;
}

}  // namespace

std::vector<Defect> find_defects(const Graph& graph) {
  if (dynamic_cast<const LinkedByName*>(graph.format) == nullptr) return {};
  return DefectFinder(graph).run();
}

std::optional<Defect> defect_behind_failure(const Graph& graph, const std::function<bool(Graph)>& fails_too) {
  const std::vector<Defect> defects = find_defects(graph);
  if (defects.empty()) return std::nullopt;
  Graph repaired = compact(graph);
  const bool takes_the_same = repaired.required_inputs().size() == graph.required_inputs().size();
  if (takes_the_same && find_defects(repaired).empty() && fails_too(std::move(repaired))) return std::nullopt;
  return defects.front();
}

void restore_defects(const Graph& source, Graph& part) {
  for (const Defect& defect : find_defects(source)) {
    const std::vector<ValueId> kept = values_kept_of(source, defect, part);
    if (defect.kind == Defect::Kind::kNeverDefined && !kept.empty()) std::erase(part.main().inputs, kept[0]);
    // A cut leaves the names of inner regions as they are.
    if (defect.kind != Defect::Kind::kDefinedTwice || defect.region != kMainRegion || kept.size() < 2) continue;
    for (const ValueId id : kept) {
      part.values[id].name = source.values[defect.values[0]].name;
      if (id != kept.back()) std::erase(part.main().outputs, id);  // The name means its last definition.
    }
  }
}

std::string describe(const Graph& graph, const Defect& defect) {
  std::vector<std::string> nodes;
  nodes.reserve(defect.nodes.size());
  for (const NodeId id : defect.nodes) nodes.push_back(describe(graph, graph.nodes[id]));
  const std::string place = defect.region == kMainRegion ? "" : fmt::format(" in region {}", defect.region);
  if (defect.kind == Defect::Kind::kCycle) return fmt::format("nodes{} form a cycle: {}", place, list_of(nodes));
  const std::string name = quote(graph.values[defect.values[0]].name);
  if (defect.kind == Defect::Kind::kNeverDefined) {
    return fmt::format("nothing defines the name {}, which {}{}", name,
                       nodes.empty() ? "is an output" : nodes[0] + " reads", place);
  }
  std::vector<std::string> definitions;
  definitions.reserve(defect.values.size());
  for (size_t i = 0; i < defect.values.size() - nodes.size(); ++i) {
    definitions.emplace_back(graph.values[defect.values[i]].data ? "a constant" : "an input");
  }
  definitions.append_range(nodes);
  return fmt::format("the name {} is defined more than once{}, by {}", name, place, list_of(definitions));
}

std::string describe(Defect::Kind kind) {
  switch (kind) {
    case Defect::Kind::kDefinedTwice: return "a name is defined more than once";
    case Defect::Kind::kNeverDefined: return "a name is used that nothing defines";
    case Defect::Kind::kCycle: return "its nodes form a cycle";
  }
  std::unreachable();
}

}  // namespace biopsy
