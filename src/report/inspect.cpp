#include "biopsy/inspect.h"

#include <fmt/ranges.h>

#include "base/text.h"
#include "graph/cache_ports.h"
#include "report/common.h"
#include "report/render.h"

namespace biopsy {
namespace {

std::vector<std::string> lines_of(const std::vector<ModelReport::Value>& values) {
  std::vector<std::string> lines;
  lines.reserve(values.size());
  for (const auto& value : values)
    lines.push_back(value.type.empty() ? "(omitted)" : value.name + ": " + value.description);
  return lines;
}

std::vector<std::string> folded_lines_of(const std::vector<ModelReport::Value>& ports) {
  std::vector<std::string> names;
  std::vector<std::string> types;
  for (const auto& port : ports) {
    names.push_back(port.name);
    types.push_back(port.description);
  }
  std::vector<std::string> lines;
  for (const auto& [name, members] : group_cache_ports(names, types)) {
    lines.push_back(fmt::format("{}: {}{}", name, members.size() > 1 ? fmt::format("{} x ", members.size()) : "",
                                types[members[0]]));
  }
  return lines;
}

std::string to_text(const ModelReport::Node& node) {
  std::string text = printable(trim(fmt::format("{} {} {}", node.index, node.op, node.name))) + "\n";
  const auto add = [&](std::string_view kind, const std::string& line) {
    text += fmt::format("    {:<4}{}\n", kind, printable(line));
  };
  for (const std::string& line : lines_of(node.inputs)) add("in", line);
  for (const std::string& line : lines_of(node.outputs)) add("out", line);
  for (const auto& [name, value] : node.attributes) add("", fmt::format("{} = {}", name, value));
  for (const auto& [name, value] : node.derived) add("", fmt::format("resolved {}: {}", name, value));
  return text;
}

struct ListedQuantization {
  std::vector<double> scales;
  std::vector<int64_t> zero_points;
};

Record record_of(const ListedQuantization& listed) {
  return {"Quantization(Row)", {{"scales", listed.scales}, {"zero_points", listed.zero_points}}};
}

/// One that is omitted keeps its place.
std::vector<std::optional<ModelReport::Value>> listed_operands(const std::vector<ModelReport::Value>& values) {
  std::vector<std::optional<ModelReport::Value>> operands;
  operands.reserve(values.size());
  for (const auto& value : values) operands.push_back(null_unless(!value.type.empty(), value));
  return operands;
}

}  // namespace

std::string to_text(const ModelReport& report) {
  if (report.tensor && report.nodes.empty()) return to_text(*report.tensor);
  std::string text = fmt::format("{} model, {}, {}\n", report.format, format_bytes(report.file_bytes),
                                 count_of(report.node_count, "node"));
  for (const auto& [name, value] : report.properties) text += indented(fmt::format("{}: {}", name, value));
  text += section("Inputs", folded_lines_of(report.inputs)) + section("Outputs", folded_lines_of(report.outputs)) +
          section("Signatures", report.signatures);

  std::vector<std::string> lines;
  lines.reserve(report.regions.size());
  for (const auto& region : report.regions) {
    lines.push_back(
        fmt::format("{} {}: {}, {}", lines.size(), quote(region.name), region.role, count_of(region.nodes, "node")));
  }
  if (lines.size() > 1) text += section("Regions", lines);
  lines.clear();
  for (const auto& [op, count] : report.operators) lines.push_back(fmt::format("{:>6} {}", count, op));
  text += section("Operators", lines);
  lines.clear();
  for (const auto& weights : report.weights) {
    lines.push_back(fmt::format("{}: {} in {}, {}", weights.type, count_of(weights.parameters, "parameter"),
                                count_of(weights.tensors, "tensor"), format_bytes(weights.bytes)));
  }
  text += section("Weights", lines);
  for (int region = -1; const auto& node : report.nodes) {
    if (std::exchange(region, node.region) != node.region) text += fmt::format("Nodes of region {}:\n", region);
    text += "  " + to_text(node);
  }
  return report.tensor ? text + to_text(*report.tensor) : text;
}

Record record_of(const ModelReport::Value& value) {
  return {"Value",
          {{"name", value.name},
           {"type", value.type},
           {"constant", value.constant},
           {"quantization", only_if(!value.scales.empty(), ListedQuantization{value.scales, value.zero_points})}}};
}

Record record_of(const ModelReport::Node& node) {
  return {"Node",
          {{"region", node.region},
           {"index", node.index},
           {"op", node.op},
           {"name", node.name},
           {"inputs", listed_operands(node.inputs)},
           {"outputs", listed_operands(node.outputs)},
           {"attributes", node.attributes},
           {"derived", node.derived}}};
}

Record record_of(const ModelReport::Region& region) {
  return {"Region", {{"name", region.name}, {"role", region.role}, {"nodes", region.nodes}}};
}

Record record_of(const ModelReport::Weights& weights) {
  return {"Weights",
          {{"type", weights.type},
           {"tensors", weights.tensors},
           {"parameters", weights.parameters},
           {"bytes", weights.bytes}}};
}

Record record_of(const ModelReport& report) {
  return {"Inspection",
          {{"version", kJsonVersion},
           {"format", report.format},
           {"file_bytes", report.file_bytes},
           {"properties", report.properties},
           {"inputs", report.inputs},
           {"outputs", report.outputs},
           {"signatures", report.signatures},
           {"node_count", report.node_count},
           {"operators", report.operators},
           {"regions", report.regions},
           {"weights", report.weights},
           {"nodes", unless_empty(report.nodes)},
           {"tensor", Omissible{report.tensor}}}};
}

}  // namespace biopsy
