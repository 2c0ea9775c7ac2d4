#include "formats/mindir/operators.h"

#include <algorithm>
#include <array>

#include "formats/mindir/calls.h"
#include "formats/mindir/source.h"
#include "formats/operator_table.h"

namespace biopsy::mindir_io {
namespace {

using enum Role;
using enum OperatorTable::Trait;

/// Roles go by MindSpore's operands, so all the elements of a tuple have the same.
const OperatorTable& table() {
  static const OperatorTable operators = {
      {"Identity TensorMove Contiguous Clone Cast Flatten FlattenExt Concat Stack StackExt Unstack Load StopGradient",
       {kForwarded}},
      {"MakeTuple MakeList Pack", {kForwarded}, kVariadic},
      {"Depend", {kForwarded, kShapeOnly}, kVariadic},
      {"UpdateState Shape TensorShape Size Rank DType ZerosLike OnesLike ZerosLikeExt OnesLikeExt",
       {kShapeOnly},
       kVariadic},
      {"Reshape View Transpose TransposeView TransposeExtView ExpandDims ExpandDimsView Squeeze Tile BroadcastTo Split "
       "SplitTensor SplitWithSize Chunk Slice SliceExt StridedSlice Narrow Pad MirrorPad Tril Triu ReverseV2 Roll "
       "TupleGetItem ListGetItem ResizeBilinearV2 ResizeNearestNeighbor ResizeNearestNeighborV2 TupleToTensor "
       "ScalarToTensor TensorToScalar TensorToTuple ScalarCast",
       {kForwarded, kStructure},
       kVariadic},
      {"PadV3", {kForwarded, kStructure, kAddend}},
      {"ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceAll ReduceAny SumExt MeanExt CumSum CumProd",
       {kData, kStructure},
       kVariadic},
      {"Range Arange Zeros Ones Eye ScalarAdd ScalarSub ScalarMul ScalarDiv ScalarFloorDiv", {kStructure}, kVariadic},
      {"FillV2", {kStructure, kForwarded}},
      {"OneHot OneHotExt", {kIndex, kStructure, kAddend, kAddend, kStructure}},
      {"TopK TopkExt", {kData, kStructure}, kDecides},
      {"Argmax Argmin ArgMaxExt ArgMaxWithValue ArgMinWithValue NonZero IsNan IsInf Unique Sort", {}, kDecides},
      {"Equal NotEqual Less LessEqual Greater GreaterEqual LessScalar LessEqualScalar GreaterScalar GreaterEqualScalar",
       {kAddend, kAddend},
       kDecides},
      {"Maximum", {kLowerBound, kLowerBound}},
      {"Minimum", {kUpperBound, kUpperBound}},
      {"FillScalar", {kStructure, kForwarded}},
      {"InplaceFillScalar", {kShapeOnly, kForwarded}},
      {"Gather GatherNd EmbeddingLookup", {kForwarded, kIndex, kStructure}},
      {"GatherD IndexSelect", {kForwarded, kStructure, kIndex}},
      {"Embedding", {kIndex, kForwarded, kIndex}},
      {"ScatterNd", {kIndex, kForwarded, kStructure}},
      {"ScatterUpdate ScatterAdd ScatterNdUpdate TensorScatterUpdate TensorScatterAdd TensorScatterElements",
       {kForwarded, kIndex, kForwarded}},
      {"UnsortedSegmentSum", {kData, kIndex, kStructure}},
      {"SparseSoftmaxCrossEntropyWithLogits NLLLoss", {kData, kIndex, kPositive}},
      {"Select", {kMask, kForwarded, kForwarded}},
      {"MaskedFill", {kForwarded, kMask, kAddend}},
      {"Switch", {kStructure, kForwarded, kForwarded}},
      {"Add AddExt AddScalar AddN TensorAdd AssignAdd", {kAddend, kAddend}},
      {"Sub SubExt SubScalar AssignSub", {kAddend, kAddend}, kSubtracts},
      {"Assign", {kData, kData}},
      {"Mul Muls", {kFactor, kFactor}},
      {"Div Divs RealDiv DivNoNan FloorDiv", {kFactor, kNonZero}},
      {"FloorMod Mod", {kFactor, kNonZero}, kWraps},
      {"Reciprocal Inv", {kNonZero}},
      {"Pow PowTensorScalar", {kData, kStructure}},
      {"Sqrt Rsqrt Log Log1p Acosh", {kPositive}},
      {"Asin ACos Atanh", {kUnitRange}},
      {"ClampScalar ClampTensor", {kData, kLowerBound, kUpperBound}, kRectifies},
      {"ReLU ReLU6 GeLU GeluExt FastGeLU HSwish SiLU Mish LeakyReLUExt", {}, kRectifies},
      {"PReLU", {kData, kBias}, kRectifies},
      {"Conv2D Conv3D Conv2DExt Conv3DExt Convolution DepthwiseConv2dNative MatMul MatMulExt BatchMatMul "
       "BatchMatMulExt Dense Conv3DTranspose",
       {kData, kKernel}},
      {"Conv2DTranspose Conv2DBackpropInput", {kData, kKernel, kStructure}},
      {"BiasAdd", {kData, kBias}},
      {"BatchNorm BatchNormExt InstanceNorm", {kData, kGain, kBias, kBias, kPositive}},
      {"LayerNorm RmsNorm", {kData, kGain, kBias}},
      {"LayerNormExt GroupNorm", {kData, kStructure, kGain, kBias}},
      {"LSTM", {kData, kAddend, kAddend, kKernel}},
      {"Dropout DropoutExt Dropout2D Dropout3D", {kForwarded}, kRandom},
      {"StandardNormal UniformReal UniformInt DropoutGenMask RandExt Randn", {kStructure}, kVariadic | kRandom},
      {"Multinomial Bernoulli", {kPositive, kStructure}, kRandom},
      {"MaxPool AvgPool MaxPool3D AvgPool3D Softmax LogSoftmax Sigmoid Tanh Abs Neg Exp Erf Square Print", {kData}},
  };
  return operators;
}

bool is_tensor(const Value& value) {
  const Form form = origin_of(value).form;
  return form == Form::kTensor || form == Form::kParameter;
}

/// The facts by MindSpore's operands, of which there are `count`.
Facts listed_facts(const std::string& op, size_t count) {
  return table().facts({.op = op, .inputs = std::vector<ValueId>(count)});
}

/// Whether the node's setting of this name is on. From version 2 on, it is the operand at `position`.
bool is_set(const Graph& graph, const Node& node, std::string_view name, size_t position) {
  if (node.input(position) == kNone) return node.get<int64_t>(name, 0) != 0;
  const auto& data = graph.values[node.inputs[position]].data;
  return data && data->number_count() == 1 && data->numbers()[0] != 0;
}

int64_t gather_axis(const Graph& graph, const Node& node, size_t position) {
  if (node.input(position) == kNone) return 0;
  const auto& data = graph.values[node.inputs[position]].data;
  return data && data->number_count() == 1 ? data->integers()[0] : 0;
}

void add_extents(const Graph& graph, const Node& node, Facts& facts) {
  const ValueId first = node.input(0);
  const ValueId second = node.input(1);
  if (is_one_of(node.op, "MatMul BatchMatMul MatMulExt BatchMatMulExt")) {
    set_extent(facts, 1, size_along(graph, second, is_set(graph, node, "transpose_b", 3) ? -1 : -2));
  } else if (node.op.starts_with("Conv") || node.op == "Dense") {
    set_extent(facts, 1, size_without(graph, second, 0));
  } else if (node.op == "LSTM") {
    set_extent(facts, 3, node.get<int64_t>("hidden_size", 0));
  } else if (node.op == "Gather") {
    set_extent(facts, 1, size_along(graph, first, gather_axis(graph, node, 2)));
  } else if (is_one_of(node.op, "GatherD IndexSelect")) {
    set_extent(facts, 2, size_along(graph, first, gather_axis(graph, node, 1)));
  } else if (node.op == "Embedding") {
    set_extent(facts, 0, size_along(graph, second, 0));
    set_extent(facts, 2, size_along(graph, second, 0));
  } else if (is_one_of(node.op, "EmbeddingLookup ScatterUpdate ScatterAdd")) {
    set_extent(facts, 1, size_along(graph, first, 0));
  } else if (is_one_of(node.op, "SparseSoftmaxCrossEntropyWithLogits NLLLoss")) {
    set_extent(facts, 1, size_along(graph, first, -1));
  }
}

/// For a number that is no tensor, and that the table says nothing about. Integers are sizes, axes and enumerations.
Role role_of_setting(const Node& node, const Value& setting) {
  const bool scales_a_shape = node.op.contains("Upsample") || node.op.contains("Resize");
  return is_float(setting.type.dtype) && !scales_a_shape ? kFraction : kStructure;
}

/// Nothing where MindSpore's operand is put together from several values.
Slot slot_of(const Node& node, size_t operand) {
  const std::vector<Layout>& operands = origin_of(node).operands;
  const bool is_one_value = operand < operands.size() && operands[operand].kind == Layout::Kind::kValue;
  return {is_one_value ? operands[operand].slot : kNone};
}

/// A file does not say which primitives are MindSpore's, except for those that it generates from their definitions.
bool is_custom(const Node& node) {
  const PrimitiveProto* primitive = origin_of(node).primitive;
  if (primitive != nullptr && primitive->prim_type() == PrimitiveProto::PRIMITIVE_FUNCTION) return false;
  return node.op != kClassType && !table().knows(node.op);
}

/// The attributes whose strings are MindSpore's own words.
constexpr std::string_view kKeywordAttributes =
    "format data_format pad_mode padding mode reduction reduce equation input_names output_names activation "
    "activation_type round_mode rounding_mode coordinate_transformation_mode interpolation_mode padding_mode "
    "direction cell_type gate_order approximate method primitive_target";
/// Strings that mean the same to any operator.
constexpr std::string_view kKeywords =
    "NCHW NHWC NCDHW NDHWC ND same valid pad SAME VALID PAD none mean sum constant reflect edge circular nearest "
    "bilinear linear zeros border tanh floor trunc left right CPU GPU Ascend tuple list shape dtype __bool__";

bool is_public_word(const std::string& word) { return is_one_of(word, kKeywords) || word.starts_with("mindspore."); }

/// The role that the most private part of the value calls for.
AttributeRole role_of_content(const AttributeValue& value, AttributeRole of_integers) {
  if (std::holds_alternative<Bytes>(value)) return AttributeRole::kOpaque;
  if (const auto* tensor = std::get_if<Tensor>(&value)) {
    return tensor->dtype == DType::kUnknown ? AttributeRole::kOpaque : AttributeRole::kLearned;
  }
  if (const auto* word = std::get_if<std::string>(&value)) {
    return is_public_word(*word) ? AttributeRole::kKeep : AttributeRole::kName;
  }
  if (const auto* words = std::get_if<std::vector<std::string>>(&value)) {
    return std::ranges::all_of(*words, is_public_word) ? AttributeRole::kKeep : AttributeRole::kVocabulary;
  }
  if (std::holds_alternative<std::vector<double>>(value)) return AttributeRole::kLearned;
  if (std::holds_alternative<double>(value)) return AttributeRole::kTunable;
  if (std::holds_alternative<int64_t>(value) || std::holds_alternative<Shape>(value)) return of_integers;
  AttributeRole role = AttributeRole::kKeep;
  bool has_names = false;
  if (const auto* items = std::get_if<std::vector<Attribute>>(&value)) {
    for (const Attribute& item : *items) {
      // A single name is renamed wherever it is nested, and must not shield what lies beside it.
      const AttributeRole inner = role_of_content(item.value, of_integers);
      if (inner != AttributeRole::kName) role = more_private(role, inner);
      has_names |= inner == AttributeRole::kName;
    }
  }
  return role == AttributeRole::kKeep && has_names ? AttributeRole::kName : role;
}

}  // namespace

Facts facts(const Graph& graph, const Node& node) {
  if (node.callee != kNone || is_computed_call(node)) return call_facts(graph, node);
  const std::vector<Layout>& operands = origin_of(node).operands;
  Facts facts = listed_facts(node.op, operands.size());
  const std::vector<Use> listed = std::exchange(facts.operands, std::vector<Use>(node.inputs.size()));
  for (size_t i = 0; i < operands.size(); ++i) {
    for_each_leaf(operands[i], [&](const Layout& leaf) {
      if (leaf.kind != Layout::Kind::kValue || node.inputs[leaf.slot] == kNone) return;
      // Numbers that are no tensor are settings, unless the table says what else they are.
      const Value& value = graph.values[node.inputs[leaf.slot]];
      const bool is_setting = listed[i].role == kData && !is_tensor(value);
      facts.operands[leaf.slot].role = is_setting ? role_of_setting(node, value) : listed[i].role;
    });
  }
  add_extents(graph, node, facts);
  add_helper_bindings(graph, node, facts);
  facts.custom = is_custom(node);
  facts.glue = is_one_of(node.op, "Load UpdateState Depend MakeTuple MakeList TupleGetItem ListGetItem Partial Pack");
  return facts;
}

std::vector<Window> windows(const Graph& graph, const Node& node) {
  if (node.callee != kNone || is_computed_call(node)) return {};
  const auto slot = [&](size_t operand) { return slot_of(node, operand); };
  const auto number = [&](const Slot& of) {
    const std::vector<int64_t> integers = integers_in(graph, node, of).value_or(Shape{});
    return integers.empty() ? 0 : integers[0];
  };
  if (is_one_of(node.op, "Range Arange")) return {{.start = slot(0), .end = slot(1), .step = slot(2)}};
  if (node.op == "Slice") return windows_of_lengths(graph, node, slot(1), slot(2));
  if (node.op == "StridedSlice") {
    // From version 2 on, the masks follow the strides as operands.
    constexpr std::array<std::string_view, 4> kMasks = {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask"};
    return strided_windows(graph, node, slot(1), slot(2), [&](const char* name) {
      return node.get<int64_t>(name, number(slot(4 + std::ranges::find(kMasks, name) - kMasks.begin())));
    });
  }
  if (!is_one_of(node.op, "SliceExt SliceExtView Narrow NarrowView SelectExt SelectExtView")) return {};
  Window window = window_along(graph, node, number(slot(1)), slot(2));
  if (node.op.starts_with("Slice")) window.end = slot(3);
  if (node.op.starts_with("Narrow")) window.length = bounded(number(slot(3)), 1);
  return {window};
}

AttributeRole attribute_role(const Node& node, const Attribute& attribute) {
  if (is_one_of(attribute.name, "out_channel input_size hidden_size")) {
    if (std::holds_alternative<int64_t>(attribute.value)) return AttributeRole::kExtent;
  }
  if (std::holds_alternative<int64_t>(attribute.value)) {
    if (is_one_of(attribute.name, "padding_idx ignore_index blank")) return AttributeRole::kIndex;
    if (is_one_of(attribute.name, "seed seed0 seed1 seed2 Seed0 Seed1")) return AttributeRole::kPositive;
  }
  const bool is_text = std::holds_alternative<std::string>(attribute.value) ||
                       std::holds_alternative<std::vector<std::string>>(attribute.value);
  // These operators carry the user's own code, and names for its operands.
  const bool is_users = is_one_of(node.op, "Custom PyFunc PyExecute");
  if (is_text && !is_users && is_one_of(attribute.name, kKeywordAttributes)) return AttributeRole::kKeep;
  return role_of_content(attribute.value, is_custom(node) ? AttributeRole::kTunable : AttributeRole::kKeep);
}

}  // namespace biopsy::mindir_io
