#include "formats/glow/operators.h"

#include "formats/glow/dialect.h"
#include "formats/onnx/operators.h"
#include "formats/operator_table.h"

namespace biopsy::glow {
namespace {

using enum Role;

/// By kind, which is the operator without its prefix. Lengths and offsets have to add up, so they are structure.
const OperatorTable& table() {
  static const OperatorTable rows = {
      {"Convolution Convolution3D ConvTranspose FullyConnected Gemm", {kData, kKernel, kBias}},
      {"ChannelwiseQuantizedConvolution", {kData, kKernel, kBias, kScale, kZeroPoint, kScale, kZeroPoint}},
      {"RowwiseQuantizedFullyConnected", {kData, kKernel, kScale, kZeroPoint, kBias}},
      {"MatMul BatchMatMul", {kData, kKernel}},
      {"BatchNormalization", {kData, kGain, kBias, kBias, kPositive}},
      {"LayerNormalization InstanceNormalization", {kData, kGain, kBias}},
      {"Add Sub BatchedAdd", {kAddend, kAddend}},
      {"Mul BatchedMul", {kFactor, kFactor}},
      {"Div FloorDiv Fmod", {kData, kNonZero}},
      {"Reciprocal", {kNonZero}},
      {"Log Sqrt Rsqrt", {kPositive}},
      {"Acos Asin", {kUnitRange}},
      {"Relu", {kData}, OperatorTable::kRectifies},
      {"CmpEQ CmpNEQ CmpLT CmpLTE ArgMax ArgMin IsNaN", {kData}, OperatorTable::kDecides},
      {"Select", {kMask, kForwarded, kForwarded}},
      {"Reshape Transpose Slice Tile Broadcast Flip Pad Concat InsertTensor ConvertTo Quantize Dequantize "
       "RescaleQuantized",
       {kForwarded},
       OperatorTable::kVariadic},
      {"Gather", {kForwarded, kIndex}},
      {"GatherND GatherElements GatherRanges", {kForwarded, kStructure}},
      {"ScatterData", {kForwarded, kStructure, kForwarded}},
      {"LengthsSum", {kData, kStructure}},
      {"LengthsToRanges LengthsRangeFill", {kStructure}},
      {"SparseLengthsSum FusedRowwiseQuantizedSparseLengthsSum", {kData, kIndex, kStructure}},
      {"SparseLengthsWeightedSum FusedRowwiseQuantizedSparseLengthsWeightedSum EmbeddingBag "
       "EmbeddingBagByteRowwiseOffsets",
       {kData, kFactor, kIndex, kStructure}},
      {"RowwiseQuantizedSparseLengthsWeightedSum", {kData, kScale, kBias, kFactor, kIndex, kStructure}},
      {"Embedding", {kForwarded, kIndex}},
  };
  return rows;
}

int64_t fan_in(const Graph& graph, std::string_view kind, ValueId kernel) {
  if (is_one_of(kind, "FullyConnected MatMul BatchMatMul")) return size_along(graph, kernel, -2);
  return kind == "Gemm" ? 0 : size_without(graph, kernel, 0);
}

}  // namespace

Facts facts(const Graph& graph, const Node& node) {
  if (!node.op.starts_with(kOperatorPrefix)) {
    Facts result = onnx_io::facts(graph, node);
    result.glue = node.op == "Identity";  // It stands for Glow's Save, which only hands a result out.
    return result;
  }
  const std::string kind = node.op.substr(kOperatorPrefix.size());
  Facts result = table().facts({.op = kind, .inputs = node.inputs});
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    Use& use = result.operands[i];
    if (use.role == kKernel) use.extent = fan_in(graph, kind, node.inputs[i]);
    if (use.role == kIndex) use.extent = size_along(graph, node.input(0), node.get<int64_t>("BatchDims", 0));
  }
  for_each_region(node, [&](RegionId region) { result.bindings.push_back({.region = region}); });
  return result;
}

AttributeRole attribute_role(const Graph& graph, const Node& node, const Attribute& attribute) {
  const std::string& name = attribute.name;
  if (name == kPartitionAttribute && std::holds_alternative<std::string>(attribute.value)) return AttributeRole::kName;
  if (name.starts_with(kNodeOptionPrefix)) return AttributeRole::kText;
  if (node.op.starts_with(kOperatorPrefix)) {
    if (is_one_of(name, "Layout FusedActivation FusedActivationArgs LengthsMode Mode Scale")) {
      return AttributeRole::kKeep;
    }
    if (node.op == "Glow_Bucketize" && name == "Boundaries") return AttributeRole::kAscending;
    if (node.op == "Glow_Splat" && name == "Value") return AttributeRole::kLearned;
  }
  return onnx_io::attribute_role(graph, node, attribute);
}

}  // namespace biopsy::glow
