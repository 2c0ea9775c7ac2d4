// Small graphs for unit tests, in ONNX's text syntax.
#pragma once

#include <onnx/defs/parser.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include "formats/onnx/onnx.h"

namespace biopsy::onnx_text {

/// `text` is a graph, and any functions of the domain `local`.
inline Graph text_graph(const std::string& text) {
  const std::string whole = R"(<ir_version: 10, opset_import: ["": 21, "local": 1]>)" + text;
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, whole.c_str());
  if (!status.IsOK()) throw std::logic_error(status.ErrorMessage());
  Graph graph = onnx_format().read("text.onnx", Bytes(model.SerializeAsString()));
  graph.format = &onnx_format();
  graph.format->infer_types(graph);
  return graph;
}

inline ValueId value_named(const Graph& graph, const std::string& name) {
  const auto found = std::ranges::find(graph.values, name, &Value::name);
  if (found == graph.values.end()) throw std::logic_error("no value is named " + name);
  return static_cast<ValueId>(found - graph.values.begin());
}

inline std::vector<std::string> names_of(const Graph& graph, const std::vector<ValueId>& values) {
  std::vector<std::string> names(values.size());
  std::ranges::transform(values, names.begin(), [&](ValueId id) { return graph.values[id].name; });
  return names;
}

inline std::vector<std::string> ops_of(const Graph& graph, const std::vector<NodeId>& nodes) {
  std::vector<std::string> ops(nodes.size());
  std::ranges::transform(nodes, ops.begin(), [&](NodeId id) { return graph.op_of(graph.nodes[id]); });
  return ops;
}

}  // namespace biopsy::onnx_text
