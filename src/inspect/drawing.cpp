#include "inspect/drawing.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/error.h"
#include "base/process.h"
#include "base/scratch.h"
#include "base/text.h"
#include "graph/cache_ports.h"
#include "graph/dataflow.h"
#include "graph/print.h"
#include "inspect/scopes.h"

namespace biopsy {
namespace {

// Graphviz lays these out in a few seconds. Scopes have more edges each.
constexpr size_t kMostBoxes = 400;
constexpr size_t kMostScopes = 200;
constexpr size_t kMostBends = 2500;

/// Graphviz places a hidden node wherever an edge passes a row, so a value that every layer reads costs it dearly.
size_t count_bends(const Graph& graph) {
  const Dataflow flow(graph);
  std::vector<size_t> rows(graph.values.size());
  size_t bends = 0;
  for (RegionId region = 0; region < std::ssize(graph.regions); ++region) {
    for (const NodeId id : flow.topological_order(region)) {
      size_t row = 0;
      for (const ValueId value : flow.reads(id)) row = std::max(row, rows[value]);
      for (const ValueId value : flow.reads(id)) {
        // What only this node reads is drawn next to it.
        if (!graph.values[value].data && flow.readers(value).size() > 1) bends += row - rows[value];
      }
      for (const ValueId value : graph.nodes[id].outputs) {
        if (value != kNone) rows[value] = row + 1;
      }
    }
  }
  return bends;
}

/// Graphviz gives a meaning to backslashes and to HTML entities, even inside quotes.
std::string escaped(std::string_view text) {
  return replace_all(replace_all(replace_all(printable(text), "\\", "\\\\"), "\"", "\\\""), "&", "&amp;");
}

class DotWriter {
 public:
  DotWriter(const Graph& graph, bool folds) : graph_(graph), folds_(folds) {}

  std::string run() && {
    text_ =
        "digraph model {\nnode [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=10];\n"
        "edge [fontname=Helvetica, fontsize=8, color=gray40];\n";
    // Edges that pass many layers, as a mask's do, take the layout minutes unless its effort is bounded.
    if (is_too_large_to_draw(graph_)) text_ += "nslimit=2; nslimit1=2; mclimit=0.2; splines=line;\n";
    for (RegionId id = 0; id < std::ssize(graph_.regions); ++id) {
      const std::string title = escaped(graph_.regions[id].name);
      if (id != kMainRegion) text_ += fmt::format("subgraph cluster{0} {{\nlabel=\"region {0} {1}\";\n", id, title);
      add_region(id);
      if (id != kMainRegion) text_ += "}\n";
    }
    std::set<std::pair<std::string, std::string>> drawn;
    for (const auto& [id, to] : edges_) {
      const Value& value = graph_.values[id];
      if (value.data || !source_of_.contains(id)) continue;
      const std::string& from = source_of_.at(id);
      if (folds_ && (from == to || !drawn.emplace(from, to).second)) continue;
      const bool is_labelled = !folds_ && value.type.kind != Type::Kind::kUnknown;
      text_ += fmt::format("{} -> {}{};\n", from, to,
                           is_labelled ? fmt::format(" [label=\" {}\"]", escaped(to_string(value.type))) : "");
    }
    return text_ + "}\n";
  }

 private:
  /// Returns the box of each port.
  std::vector<std::string> add_ports(const std::vector<ValueId>& ports, const std::string& prefix) {
    std::vector<std::string> names;
    std::vector<std::string> types;
    for (const ValueId id : ports) {
      names.push_back(label(graph_, id));
      types.push_back(folds_ ? "" : std::to_string(id));  // Only ports of one type are grouped.
    }
    std::vector<std::string> boxes(ports.size());
    for (const PortGroup& group : group_cache_ports(names, types)) {
      const std::string box = fmt::format("{}{}", prefix, ports[group.members[0]]);
      text_ += fmt::format("{} [label=\"{}\", shape=ellipse, fillcolor=\"#f3f4f6\"];\n", box, escaped(group.name));
      for (const size_t member : group.members) boxes[member] = box;
    }
    return boxes;
  }

  void connect(NodeId id, const std::string& box) {
    for_each_operand(graph_.nodes[id], [&](ValueId value) { edges_.emplace_back(value, box); });
    for (const ValueId value : graph_.nodes[id].outputs) source_of_[value] = box;
  }

  void add_scope(const Scope& scope) {
    const std::string box = fmt::format("s{}", scope.nodes[0]);
    std::string lines = escaped(scope.name) + "\\n" + count_of(scope.nodes.size(), "node");
    lines += fmt::format(", from index {}", graph_.nodes[scope.nodes[0]].index);
    for (const NodeId id : scope.nodes) connect(id, box);
    text_ += fmt::format("{} [label=\"{}\", shape=box3d, style=filled, fillcolor=\"#bfdbfe\"];\n", box, lines);
  }

  void add_node(NodeId id) {
    const Node& node = graph_.nodes[id];
    std::string lines = fmt::format("{} {}", node.index, escaped(graph_.op_of(node)));
    if (!node.name.empty()) lines += "\\n" + escaped(node.name);
    for_each_operand(node, [&](ValueId value) {
      if (graph_.values[value].data) lines += "\\n" + escaped(describe_type(graph_.values[value]));
    });
    connect(id, fmt::format("n{}", id));
    for_each_region(node, [&](RegionId region) { lines += fmt::format("\\nruns region {}", region); });
    text_ += fmt::format("n{} [label=\"{}\", fillcolor=\"#dbeafe\"];\n", id, lines);
  }

  void add_region(RegionId id) {
    const Region& region = graph_.regions[id];
    std::vector<ValueId> inputs = region.inputs;
    std::erase_if(inputs, [&](ValueId input) { return graph_.values[input].data.has_value(); });
    for (const auto& [input, box] : std::views::zip(inputs, add_ports(inputs, "i"))) source_of_[input] = box;
    if (folds_) {
      const size_t share = kMostScopes * region.nodes.size() / graph_.nodes.size();
      for (const Scope& scope : fold_by_scope(graph_, id, share)) {
        scope.nodes.size() == 1 ? add_node(scope.nodes[0]) : add_scope(scope);
      }
    } else {
      for (const NodeId node : region.nodes) {
        if (!graph_.is_constant(graph_.nodes[node])) add_node(node);
      }
    }
    edges_.append_range(std::views::zip(region.outputs, add_ports(region.outputs, fmt::format("o{}_", id))));
  }

  const Graph& graph_;
  bool folds_;
  std::string text_;
  std::map<ValueId, std::string> source_of_;            ///< The box that each value comes out of.
  std::vector<std::pair<ValueId, std::string>> edges_;  ///< Each value with a box that it goes into.
};

}  // namespace

bool is_too_large_to_draw(const Graph& graph) {
  return graph.node_count() > kMostBoxes || count_bends(graph) > kMostBends;
}

void draw(const Graph& graph, bool folds, const Path& path) {
  if (path.extension() == ".dot") return write_file(path, Bytes(DotWriter(graph, folds).run()));
  if (path.extension() != ".svg") fail("{}: a drawing is a .dot or an .svg file.", path.filename().string());
  const ScratchFolder scratch;
  write_file(scratch.path() / "model.dot", Bytes(DotWriter(graph, folds).run()));
  constexpr double kPatienceSeconds = 300;
  ExitStatus status;
  try {
    status = Process({"dot", "-Tsvg", "-o" + path.string(), scratch.path() / "model.dot"}, scratch.path() / "log")
                 .wait(kPatienceSeconds);
  } catch (const Error&) {
    fail("an .svg drawing needs Graphviz's `dot` on the path. Install Graphviz, or ask for a .dot file.");
  }
  if (status.timed_out || status.code != 0 || status.signal != 0) {
    fail("Graphviz could not draw the model. Draw a part, with --around or --from and --to.\n{}",
         read_file(scratch.path() / "log"));
  }
  // It exits with 0 even if it could not write.
  if (!read_file(path).contains("</svg>")) {
    fail("{}: Graphviz wrote only part of it. Check that the disk is not full.", path.filename().string());
  }
}

}  // namespace biopsy
