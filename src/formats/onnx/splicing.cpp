#include "formats/onnx/splicing.h"

#include <fmt/format.h>
#include <onnx/defs/schema.h>

#include <algorithm>

#include "base/text.h"
#include "formats/onnx/source.h"
#include "formats/onnx/types.h"
#include "graph/dataflow.h"

namespace biopsy::onnx_io {
namespace {

using onnx::OpSchema;

constexpr int64_t kFirstOpsetWith16BitQuantization = 21;

std::optional<int64_t> opset_of(const Graph& graph, const std::string& domain) {
  for (const Import& import : graph.imports) {
    if (import.domain == domain || (is_default_domain(import.domain) && is_default_domain(domain))) {
      return import.version;
    }
  }
  return std::nullopt;
}

/// Most new versions of an operator only admit more types, or add an option whose default is the old behaviour.
bool means_the_same(const Node& node, const OpSchema& from, const OpSchema& to) {
  if (from.since_version() == to.since_version()) return true;
  // These changed in a way that their schemas do not show.
  if (is_one_of(node.op, "Split RoiAlign GroupNormalization Resize Upsample Scan DFT")) return false;
  if (std::ssize(node.inputs) < to.min_input() || std::ssize(node.inputs) > to.max_input()) return false;
  if (std::ssize(node.outputs) > to.max_output()) return false;
  for (const Attribute& attribute : node.attributes) {
    if (!to.attributes().contains(attribute.name)) return false;
  }
  return std::ranges::all_of(to.attributes(), [&](const auto& entry) {
    const auto& [name, attribute] = entry;
    const auto old = from.attributes().find(name);
    if (old == from.attributes().end()) return !attribute.required;
    return old->second.default_value.SerializeAsString() == attribute.default_value.SerializeAsString();
  });
}

std::vector<NodeId> float_layers_on_dequantized_input(const Graph& graph) {
  const Dataflow flow(graph);
  const auto is_dequantized = [&](ValueId id) {
    return id != kNone && flow.producer(id) != kNone && graph.nodes[flow.producer(id)].op == "DequantizeLinear";
  };
  std::vector<NodeId> layers = graph.main().nodes;
  std::erase_if(layers, [&](NodeId id) {
    const Node& node = graph.nodes[id];
    if (!is_one_of(node.op, "Conv ConvTranspose Gemm MatMul") || node.input(1) == kNone) return true;
    return !is_dequantized(node.input(0)) || is_dequantized(node.input(1)) ||
           flow.stage(node.input(1)) != Stage::kConstant;
  });
  return layers;
}

class OnnxSplicing final : public Splicing {
 public:
  Node recoding_node(const Graph& graph, const Recoding& recoding) const override {
    const DType from = graph.values[recoding.from].type.dtype;
    const DType to = graph.values[recoding.to].type.dtype;
    Node node = {.op = "Cast", .inputs = {recoding.from}, .outputs = {recoding.to}};
    if (recoding.scale == kNone) {
      node.attributes.push_back({"to", int64_t{encode_dtype(to)}});
    } else {
      node.op = is_integer(to) ? "QuantizeLinear" : "DequantizeLinear";
      node.inputs.push_back(recoding.scale);
      if (recoding.zero_point != kNone) node.inputs.push_back(recoding.zero_point);
      const bool is_wide = bit_width(is_integer(to) ? to : from) == 16;
      if (is_wide && opset_of(graph, "") < kFirstOpsetWith16BitQuantization) node.domain = "com.microsoft";
    }
    node.name = graph.values[recoding.to].name + "_" + node.op;
    return node;
  }

  std::optional<std::string> obstacle(const Graph& donor, const Node& node, const Graph& host) const override {
    const std::optional<int64_t> from = opset_of(donor, node.domain);
    const std::optional<int64_t> to = opset_of(host, node.domain);
    if (!from || !to || from == to) return std::nullopt;
    const std::string domain = is_default_domain(node.domain) ? "" : node.domain;
    const OpSchema* before = onnx::OpSchemaRegistry::Schema(node.op, static_cast<int>(*from), domain);
    const OpSchema* after = onnx::OpSchemaRegistry::Schema(node.op, static_cast<int>(*to), domain);
    if (before != nullptr && after != nullptr && means_the_same(node, *before, *after)) return std::nullopt;
    return fmt::format(
        "{} is not the same in opset {} of the original and opset {} of the converted model; bring the original to "
        "opset {} with onnx.version_converter",
        quote(donor.op_of(node)), *from, *to, *to);
  }

  /// onnxruntime quantises the float weights of a layer that lies between DequantizeLinear and QuantizeLinear. A Sum
  /// of one operand changes no number, and unlike an Identity it is not removed first.
  void shield_floats(Graph& graph) const override {
    const std::vector<NodeId> exposed = float_layers_on_dequantized_input(graph);
    for (const NodeId id : exposed) {
      const ValueId input = graph.nodes[id].inputs[0];
      const std::string name = graph.values[graph.nodes[id].outputs[0]].name + "_float_input";
      const ValueId shielded = graph.add(Value{.name = name, .type = graph.values[input].type});
      const NodeId sum = graph.add(Node{.op = "Sum", .inputs = {input}, .outputs = {shielded}});
      graph.nodes[id].inputs[0] = shielded;
      std::vector<NodeId>& order = graph.main().nodes;
      order.insert(std::ranges::find(order, id), sum);
    }
  }

  std::string_view exclude_option(bool is_float16) const override {
    return is_float16 ? "node_block_list" : "nodes_to_exclude";
  }

  std::optional<size_t> channel_axis(const Node& node, size_t rank) const override {
    if (node.op == "Conv" || (node.op == "Gemm" && node.get<int64_t>("transB", 0) != 0)) return 0;
    if (is_one_of(node.op, "ConvTranspose Gemm")) return 1;
    return node.op == "MatMul" ? std::optional(rank - 1) : std::nullopt;
  }

  std::string_view per_channel_setting() const override { return "per_channel=True"; }

  std::optional<std::string> name_for_converter(const Node& node, std::string name,
                                                const Graph& converted) const override {
    if (node.name.empty()) return std::nullopt;
    // Dynamic quantisation turns a Gemm into a MatMul before it looks at the list.
    const std::string product = name + "_MatMul";
    const auto derives = [&](const Node& other) { return other.name.starts_with(product); };
    return node.op == "Gemm" && std::ranges::any_of(converted.nodes, derives) ? product : name;
  }
};

}  // namespace

const Splicing& splicing() {
  static const OnnxSplicing instance;
  return instance;
}

}  // namespace biopsy::onnx_io
