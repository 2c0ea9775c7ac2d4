#include "inspect/drawing.h"

#include "base/error.h"
#include "base/process.h"
#include "base/staging.h"
#include "base/text.h"
#include "graph/dataflow.h"
#include "graph/print.h"

namespace biopsy {
namespace {

/// Graphviz gives a meaning to backslashes and to HTML entities, even inside quotes.
std::string escaped(std::string_view text) {
  return replace_all(replace_all(replace_all(printable(text), "\\", "\\\\"), "\"", "\\\""), "&", "&amp;");
}

class DotWriter {
 public:
  explicit DotWriter(const Graph& graph) : graph_(graph), flow_(graph) {}

  std::string run() && {
    text_ =
        "digraph model {\nnode [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=10];\n"
        "edge [fontname=Helvetica, fontsize=8, color=gray40];\n";
    for (RegionId id = 0; id < std::ssize(graph_.regions); ++id) {
      const std::string title = escaped(graph_.regions[id].name);
      if (id != kMainRegion) text_ += fmt::format("subgraph cluster{0} {{\nlabel=\"region {0} {1}\";\n", id, title);
      add_region(id);
      if (id != kMainRegion) text_ += "}\n";
    }
    return text_ + edges_ + "}\n";
  }

 private:
  void add_edge(ValueId id, const std::string& to) {
    const Value& value = graph_.values[id];
    const NodeId producer = flow_.producer(id);
    if (value.data || (producer == kNone && flow_.input_position(id) == kNone)) return;
    const std::string from = producer != kNone ? fmt::format("n{}", producer) : fmt::format("i{}", id);
    const std::string type = value.type.kind == Type::Kind::kUnknown ? "" : escaped(to_string(value.type));
    edges_ += fmt::format("{} -> {} [label=\" {}\"];\n", from, to, type);
  }

  void add_port(const std::string& id, ValueId value) {
    text_ +=
        fmt::format("{} [label=\"{}\", shape=ellipse, fillcolor=\"#f3f4f6\"];\n", id, escaped(label(graph_, value)));
  }

  void add_node(NodeId id) {
    const Node& node = graph_.nodes[id];
    std::string lines = fmt::format("{} {}", node.index, escaped(graph_.op_of(node)));
    if (!node.name.empty()) lines += "\\n" + escaped(node.name);
    for_each_operand(node, [&](ValueId value) {
      if (graph_.values[value].data) lines += "\\n" + escaped(describe_type(graph_.values[value]));
      add_edge(value, fmt::format("n{}", id));
    });
    for_each_region(node, [&](RegionId region) { lines += fmt::format("\\nruns region {}", region); });
    text_ += fmt::format("n{} [label=\"{}\", fillcolor=\"#dbeafe\"];\n", id, lines);
  }

  void add_region(RegionId id) {
    const Region& region = graph_.regions[id];
    for (const ValueId input : region.inputs) {
      if (!graph_.values[input].data) add_port(fmt::format("i{}", input), input);
    }
    for (const NodeId node : region.nodes) {
      if (!graph_.is_constant(graph_.nodes[node])) add_node(node);
    }
    for (const ValueId output : region.outputs) {
      add_port(fmt::format("o{}_{}", id, output), output);
      add_edge(output, fmt::format("o{}_{}", id, output));
    }
  }

  const Graph& graph_;
  Dataflow flow_;
  std::string text_;
  std::string edges_;
};

}  // namespace

void draw(const Graph& graph, const Path& path) {
  if (path.extension() == ".dot") return write_file(path, Bytes(DotWriter(graph).run()));
  if (path.extension() != ".svg") fail("{}: a drawing is a .dot or an .svg file.", path.filename().string());
  const ScratchFolder scratch;
  write_file(scratch.path() / "model.dot", Bytes(DotWriter(graph).run()));
  constexpr double kPatienceSeconds = 300;
  ExitStatus status;
  try {
    status = Process({"dot", "-Tsvg", "-o" + path.string(), scratch.path() / "model.dot"}, scratch.path() / "log")
                 .wait(kPatienceSeconds);
  } catch (const Error&) {
    fail("an .svg drawing needs Graphviz's `dot` on the path. Install Graphviz, or ask for a .dot file.");
  }
  if (status.timed_out || status.code != 0 || status.signal != 0) {
    fail("Graphviz could not draw the model. Extract a part and draw that.\n{}", read_file(scratch.path() / "log"));
  }
}

}  // namespace biopsy
