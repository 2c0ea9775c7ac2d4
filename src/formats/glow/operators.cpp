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
      {"Convolution Convolution3D ConvTranspose FullyConnected DynamicQuantizedFullyConnected Gemm",
       {kData, kKernel, kBias}},
      {"ChannelwiseQuantizedConvolution", {kData, kKernel, kBias, kScale, kZeroPoint, kScale, kZeroPoint}},
      {"RowwiseQuantizedFullyConnected", {kData, kKernel, kScale, kZeroPoint, kBias}},
      {"DynamicRowwiseQuantizedFullyConnected", {kData, kKernel, kBias, kScale, kZeroPoint}},
      {"MatMul BatchMatMul", {kData, kKernel}},
      {"BatchNormalization", {kData, kGain, kBias, kBias, kPositive}},
      {"LayerNormalization InstanceNormalization", {kData, kGain, kBias}},
      {"MeanVarNormalization", {kData, kBias, kPositive}},
      {"BatchBoxCox", {kPositive, kPositive, kPositive}},
      {"Add BatchedAdd", {kAddend, kAddend}},
      {"Sub", {kAddend, kAddend}, OperatorTable::kSubtracts},
      {"Max", {kLowerBound, kLowerBound}},
      {"Min", {kUpperBound, kUpperBound}},
      {"PRelu", {kData, kBias}, OperatorTable::kRectifies},
      {"Mul BatchedMul", {kFactor, kFactor}},
      {"Div FloorDiv", {kData, kNonZero}},
      {"Fmod", {kData, kNonZero}, OperatorTable::kWraps},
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
      {"GatherND GatherElements", {kForwarded, kIndex}},
      {"GatherRanges", {kForwarded, kStructure}},
      {"ScatterData", {kForwarded, kIndex, kForwarded}},
      {"LengthsSum", {kData, kStructure}},
      {"LengthsToRanges LengthsRangeFill", {kStructure}},
      {"SparseLengthsSum FusedRowwiseQuantizedSparseLengthsSum", {kData, kIndex, kStructure}},
      {"SparseLengthsWeightedSum FusedRowwiseQuantizedSparseLengthsWeightedSum EmbeddingBag "
       "EmbeddingBagByteRowwiseOffsets",
       {kData, kFactor, kIndex, kStructure}},
      {"RowwiseQuantizedSparseLengthsWeightedSum", {kData, kScale, kBias, kFactor, kIndex, kStructure}},
      {"Embedding", {kForwarded, kIndex}},
      {"PermutePooledEmbeddings", {kForwarded, kStructure}, OperatorTable::kVariadic},
      {"SparseToDense", {kIndex, kData}},
      {"SparseToDenseMask", {kData, kData, kData, kStructure}},
      {"BatchOneHot", {kData, kStructure, kData}},
      {"SoftMax LogSoftMax CrossEntropyLoss", {kData, kIndex}},
      {"ROIAlign", {kData, kPositive, kIndex}},
      {"BBoxTransform", {kIndex, kBias, kPositive}},  // A box starts with the number of its image.
      {"AudioSpectrogram", {kData, kGain, kUnitRange, kStructure, kUnitRange}},
      {"MFCC", {kPositive, kPositive, kStructure, kKernel}},
      // Any numbers suit these.
      {"And Or Xor BitwiseAnd BitwiseOr BitwiseXor Pow Regression SigmoidCrossEntropyWithLogits IntLookupTable "
       "LSTMUnit NonMaxSuppression QuantizationProfile SGD",
       {}},
  };
  return rows;
}

int64_t fan_in(const Graph& graph, std::string_view kind, ValueId kernel) {
  if (is_one_of(kind, "FullyConnected MatMul BatchMatMul")) return size_along(graph, kernel, -2);
  return kind == "Gemm" ? 0 : size_without(graph, kernel, 0);
}

int64_t index_bound(const Graph& graph, const Node& node, std::string_view kind) {
  if (kind == "BBoxTransform") return 0;
  const bool by_class = is_one_of(kind, "SoftMax LogSoftMax CrossEntropyLoss");
  return size_along(graph, node.input(0), by_class ? -1 : node.get<int64_t>("BatchDims", 0));
}

/// Lengths and offsets are the last operand, and divide the one before them.
void add_tally(const Graph& graph, const Node& node, std::string_view kind, Facts& facts) {
  const bool has_offsets = kind.starts_with("EmbeddingBag");
  if (node.inputs.empty() || !(has_offsets || kind.contains("Lengths"))) return;
  const size_t last = node.inputs.size() - 1;
  const int64_t total = last > 0 ? size_along(graph, node.inputs[last - 1], 0) : 0;
  set_tally(node, facts, {last, has_offsets ? Tally::Kind::kOffsets : Tally::Kind::kLengths, total});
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
    if (use.role == kIndex) use.extent = index_bound(graph, node, kind);
  }
  add_tally(graph, node, kind, result);
  result.fixes_scales = is_one_of(kind, "SoftMax Sigmoid Tanh");
  if (kind == "Pow") set_power_roles(graph, node, result);
  for_each_region(node, [&](RegionId region) { result.bindings.push_back({.region = region}); });
  return result;
}

std::vector<Window> windows(const Graph& graph, const Node& node) {
  if (node.op == "Glow_Slice") return windows_like(graph, node, {.attribute = "Start"}, node.output(0));
  if (node.op == "Glow_InsertTensor" && node.get<int64_t>("Count", 1) == 1)
    return windows_like(graph, node, {.attribute = "Start"}, node.input(1));
  return onnx_io::windows(graph, node);
}

AttributeRole attribute_role(const Graph& graph, const Node& node, const Attribute& attribute) {
  const std::string& name = attribute.name;
  if (name == kPartitionAttribute && std::holds_alternative<std::string>(attribute.value)) return AttributeRole::kName;
  // On a Save between two partitions.
  if (name == "isIntermediateOutputForDAG" && std::holds_alternative<int64_t>(attribute.value))
    return AttributeRole::kKeep;
  if (name.starts_with(kNodeOptionPrefix)) return AttributeRole::kText;
  if (node.op.starts_with(kOperatorPrefix)) {
    if (is_one_of(name, "Layout FusedActivation LengthsMode Mode")) return AttributeRole::kKeep;
    if (node.op.starts_with("Glow_Resize") && name == "Scale") return AttributeRole::kKeep;
    if (name == "FusedActivationArgs" && holds_fractions(attribute.value)) return AttributeRole::kTunable;
    if (node.op == "Glow_Clip" && name == "Min") return AttributeRole::kLowerBound;
    if (node.op == "Glow_Clip" && name == "Max") return AttributeRole::kUpperBound;
    if (node.op == "Glow_SparseToDenseMask" && name == "Mask") return AttributeRole::kVocabulary;
    if (node.op == "Glow_Bucketize" && name == "Boundaries") return AttributeRole::kAscending;
    if (name == "PadIdx") return AttributeRole::kIndex;
    if (is_one_of(name, "Seed Value") && !holds_fractions(attribute.value)) return AttributeRole::kLearned;
    if (name.ends_with("Threshold")) return AttributeRole::kPositive;
    // All other integers among Glow's members are sizes, axes and enumerations.
    if (is_short_list_of_integers(attribute.value)) return AttributeRole::kKeep;
  }
  return onnx_io::attribute_role(graph, node, attribute);
}

}  // namespace biopsy::glow
