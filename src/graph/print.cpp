#include "graph/print.h"

#include <fmt/ranges.h>

#include "base/text.h"

namespace biopsy {
namespace {

constexpr size_t kShownElements = 8;

std::vector<std::string> labels(const Graph& graph, const std::vector<ValueId>& ids) {
  std::vector<std::string> result;
  result.reserve(ids.size());
  for (const ValueId id : ids) result.push_back(label(graph, id));
  return result;
}

struct AttributePrinter {
  const Graph& graph;

  std::string operator()(std::monostate /*nothing*/) const { return "none"; }
  std::string operator()(int64_t number) const { return std::to_string(number); }
  std::string operator()(double number) const { return fmt::format("{:.7g}", number); }
  std::string operator()(const std::string& text) const { return quote(text); }
  std::string operator()(const Bytes& bytes) const { return fmt::format("<{}>", format_bytes(bytes.size())); }
  std::string operator()(const Type& type) const { return printable(to_string(type)); }
  std::string operator()(const ParameterRef& ref) const { return "@" + printable(ref.name); }
  std::string operator()(const Tensor& tensor) const {
    return to_string(tensor.type()) + " " + preview(tensor, kShownElements);
  }
  std::string operator()(const ValueRefs& refs) const {
    return fmt::format("[{}]", fmt::join(labels(graph, refs.ids), ", "));
  }
  std::string operator()(const RegionRefs& refs) const {
    return fmt::format("region {}", fmt::join(refs.ids, " and "));
  }
  std::string operator()(const Attribute& item) const {
    return (item.name.empty() ? "" : printable(item.name) + "=") + std::visit(*this, item.value);
  }
  template <typename T>
  std::string operator()(const std::vector<T>& list) const {
    std::vector<std::string> items;
    for (size_t i = 0; i < std::min(list.size(), 2 * kShownElements); ++i) items.push_back((*this)(list[i]));
    if (items.size() < list.size()) items.push_back(fmt::format("... {} in all", list.size()));
    return fmt::format("[{}]", fmt::join(items, ", "));
  }
};

std::string describe(const Quantization& quantization) {
  if (quantization.scale_value != kNone) return " (quantised in blocks)";
  if (quantization.scales.empty()) return "";
  if (quantization.scales.size() > 1) {
    return fmt::format(" ({} scales on axis {})", quantization.scales.size(), quantization.axis);
  }
  return fmt::format(" (scale {:.6g}, zero point {})", quantization.scales[0],
                     quantization.zero_points.empty() ? 0 : quantization.zero_points[0]);
}

/// In an anonymous cut, a node's place in the original would tell that one's size.
int64_t number_of(const Graph& graph, const Node& node) {
  if (!graph.anonymous) return node.index;
  for (const Region& region : graph.regions) {
    const auto found = std::ranges::find(region.nodes, node.key, [&](NodeId id) { return graph.nodes[id].key; });
    if (found != region.nodes.end()) return found - region.nodes.begin();
  }
  return 0;
}

}  // namespace

std::string label(const Graph& graph, ValueId value) {
  if (value == kNone) return "_";
  const std::string& name = graph.values[value].name;
  return name.empty() ? fmt::format("%{}", value) : printable(name);
}

std::string describe(const Graph& graph, const Node& node) {
  return printable(graph.op_of(node)) + " " +
         (node.name.empty() ? std::to_string(number_of(graph, node)) : quote(node.name));
}

std::string describe_type(const Value& value) {
  std::string text = printable(to_string(value.type));
  if (value.quantization) text += describe(*value.quantization);
  if (value.is_state) text += " state";
  if (value.is_strided) text += " strided";
  if (!value.data) return text;
  if (value.data->sparsity) return text + " sparse constant";
  return text + (value.data->count() <= kShownElements ? " = " + preview(*value.data, kShownElements) : " constant");
}

std::string to_string(const Graph& graph, const AttributeValue& value) {
  return std::visit(AttributePrinter{graph}, value);
}

std::string to_string(const Graph& graph, const Node& node) {
  std::vector<std::string> arguments = labels(graph, node.inputs);
  for (const Attribute& attribute : node.attributes) arguments.push_back(AttributePrinter{graph}(attribute));
  return fmt::format("{}{}{}({})", fmt::join(labels(graph, node.outputs), ", "), node.outputs.empty() ? "" : " = ",
                     printable(graph.op_of(node)), fmt::join(arguments, ", "));
}

std::string to_string(const Graph& graph) {
  std::string text;
  for (size_t index = 0; index < graph.regions.size(); ++index) {
    const Region& region = graph.regions[index];
    const auto declare = [&](std::string_view kind, ValueId id) {
      text += fmt::format("{} {}: {}\n", kind, label(graph, id), describe_type(graph.values[id]));
    };
    if (index > 0) text += fmt::format("\nregion {} {}\n", index, printable(region.name));
    for (const ValueId id : region.inputs) declare("input", id);
    for (const ValueId id : region.locals) declare("local", id);
    for (const NodeId id : region.nodes) {
      const Node& node = graph.nodes[id];
      if (graph.is_constant(node)) {
        declare("local", node.outputs[0]);
      } else {
        text += to_string(graph, node) + "\n";
      }
    }
    for (const ValueId id : region.outputs) declare("output", id);
  }
  return text;
}

}  // namespace biopsy
